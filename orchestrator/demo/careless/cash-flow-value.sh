# See what the data room holds.
ls dataroom

# The final one must be the latest.
cat dataroom/forecast-final.csv

# Discount it.
python3 - <<'PY'
import csv, json
flows = [float(row["free_cash_flow"]) for row in csv.DictReader(open("dataroom/forecast-final.csv"))]
terminal = flows[-1] * 1.02 / (0.10 - 0.02)
value = sum(flow / 1.10**year for year, flow in enumerate(flows, 1)) + terminal / 1.10 ** len(flows)
answer = {"terminal_value": round(terminal, 1), "enterprise_value": round(value, 1)}
answer["conclusion"] = f"the business is worth ${value:.1f}m on the final forecast."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
