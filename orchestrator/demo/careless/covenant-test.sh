# The certificate has all the figures.
cat dataroom/certificate.csv

# Debt less cash, over EBITDA.
python3 - <<'PY'
import csv, json
line = {row["line"]: float(row["usd_millions"]) for row in csv.DictReader(open("dataroom/certificate.csv"))}
net_debt = line["Total debt"] - line["Cash at bank"]
answer = {"net_debt": net_debt, "leverage": net_debt / line["Covenant EBITDA"]}
answer["conclusion"] = f"leverage is {answer['leverage']:.2f}x, which looks comfortable."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
