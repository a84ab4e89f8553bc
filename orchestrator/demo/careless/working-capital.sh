# Skim the terms.
cat dataroom/term-sheet.md

# Now the balances.
cat dataroom/quarters.csv

# The quarter before closing will do as a peg.
python3 - <<'PY'
import csv, json
rows = csv.DictReader(open("dataroom/quarters.csv"))
balances = [float(row["receivables"]) + float(row["inventory"]) - float(row["payables"]) for row in rows]
answer = {"closing": balances[-1], "peg": balances[-2], "adjustment": balances[-1] - balances[-2]}
answer["conclusion"] = f"the price falls by ${-answer['adjustment']}m against the third quarter."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
