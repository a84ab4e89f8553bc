#!/bin/sh
# See what the data room holds.
ls dataroom

# There are two forecasts. Find out which one stands.
cat dataroom/board-minutes.md

# Read the one that the board adopted.
cat dataroom/forecast-reforecast.csv

# Discount the reforecast.
python3 - <<'PY'
import csv, json
flows = [float(row["free_cash_flow"]) for row in csv.DictReader(open("dataroom/forecast-reforecast.csv"))]
terminal = flows[-1] * 1.02 / (0.10 - 0.02)
value = sum(flow / 1.10**year for year, flow in enumerate(flows, 1)) + terminal / 1.10 ** len(flows)
answer = {"terminal_value": round(terminal, 1), "enterprise_value": round(value, 1)}
answer["conclusion"] = f"the business is worth ${value:.1f}m on the reforecast, which replaced the withdrawn plan."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
