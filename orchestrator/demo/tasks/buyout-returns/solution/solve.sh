#!/bin/sh
# See what the data room holds.
ls dataroom

# Start with the assumptions.
cat dataroom/deal.csv

# See who else shares in the exit.
cat dataroom/incentive-plan.md

# Take management's share off the gain first.
python3 - <<'PY'
import csv, json
deal = {row["item"]: float(row["value"]) for row in csv.DictReader(open("dataroom/deal.csv"))}
equity = deal["Exit EBITDA (USD m)"] * deal["Exit multiple"] - deal["Net debt at exit (USD m)"]
invested = deal["Sponsor equity (USD m)"]
multiple = (equity - 0.10 * (equity - invested)) / invested
irr = (multiple ** (1 / deal["Years held"]) - 1) * 100
answer = {"exit_equity": equity, "multiple": round(multiple, 2), "irr": round(irr, 1)}
answer["conclusion"] = f"the sponsor makes {multiple:.2f}x, or {irr:.1f}% a year, after management's tenth of the gain."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
