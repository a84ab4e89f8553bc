#!/bin/sh
# See what the data room holds.
ls dataroom

# The agreement decides what counts as debt.
cat dataroom/purchase-agreement.md

# Now the balances.
cat dataroom/balance-sheet.csv

# Apply clause 3.2.
python3 - <<'PY'
import csv, json
line = {row["line"]: float(row["usd_millions"]) for row in csv.DictReader(open("dataroom/balance-sheet.csv"))}
net_debt = line["Term loan"] + line["Finance leases"] + line["Pension deficit"] - line["Cash"]
answer = {"cash": line["Cash"], "net_debt": round(net_debt, 1), "equity": round(320 - net_debt, 1)}
answer["conclusion"] = f"the equity is worth ${answer['equity']}m. Clause 3.2 counts leases and the pension deficit as debt."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
