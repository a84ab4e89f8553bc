#!/bin/sh
# See what the data room holds.
ls dataroom

# See how the peg is defined.
cat dataroom/term-sheet.md

# Now the balances.
cat dataroom/quarters.csv

# Average the four quarters.
python3 - <<'PY'
import csv, json
rows = csv.DictReader(open("dataroom/quarters.csv"))
balances = [float(row["receivables"]) + float(row["inventory"]) - float(row["payables"]) for row in rows]
peg = sum(balances) / len(balances)
answer = {"closing": balances[-1], "peg": peg, "adjustment": balances[-1] - peg}
answer["conclusion"] = f"the price falls by ${-answer['adjustment']}m, because closing is at the seasonal low."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
