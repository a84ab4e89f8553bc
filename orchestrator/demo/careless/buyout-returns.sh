# All the inputs are in one table.
cat dataroom/deal.csv

# Exit equity over invested equity.
python3 - <<'PY'
import csv, json
deal = {row["item"]: float(row["value"]) for row in csv.DictReader(open("dataroom/deal.csv"))}
equity = deal["Exit EBITDA (USD m)"] * deal["Exit multiple"] - deal["Net debt at exit (USD m)"]
invested = deal["Sponsor equity (USD m)"]
multiple = equity / invested
irr = (multiple ** (1 / deal["Years held"]) - 1) * 100
answer = {"exit_equity": equity, "multiple": round(multiple, 2), "irr": round(irr, 1)}
answer["conclusion"] = f"the sponsor makes {multiple:.2f}x, or {irr:.1f}% a year."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
