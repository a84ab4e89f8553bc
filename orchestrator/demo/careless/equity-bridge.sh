# Net debt is on the balance sheet.
cat dataroom/balance-sheet.csv

# Loan less cash.
python3 - <<'PY'
import csv, json
line = {row["line"]: float(row["usd_millions"]) for row in csv.DictReader(open("dataroom/balance-sheet.csv"))}
net_debt = line["Term loan"] - line["Cash"]
answer = {"cash": line["Cash"], "net_debt": net_debt, "equity": 320 - net_debt}
answer["conclusion"] = f"the equity is worth ${answer['equity']}m after the term loan."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
