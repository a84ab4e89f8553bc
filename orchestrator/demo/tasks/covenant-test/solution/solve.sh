#!/bin/sh
# See what the data room holds.
ls dataroom

# Read the covenant itself.
cat dataroom/credit-agreement.md

# Now the company's figures.
cat dataroom/certificate.csv

# Net no more cash than the agreement allows.
python3 - <<'PY'
import csv, json
line = {row["line"]: float(row["usd_millions"]) for row in csv.DictReader(open("dataroom/certificate.csv"))}
net_debt = line["Total debt"] - min(line["Cash at bank"], 10)
answer = {"net_debt": net_debt, "leverage": net_debt / line["Covenant EBITDA"]}
standing = "a breach" if answer["leverage"] > 4.75 else "within the limit"
answer["conclusion"] = f"with netted cash capped at $10m, leverage is {answer['leverage']:.2f}x, which is {standing}."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
