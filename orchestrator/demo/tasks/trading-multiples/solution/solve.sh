#!/bin/sh
# See what the data room holds.
ls dataroom

# Look at the peers.
cat dataroom/peers.csv

# Two multiples stand out. Look for a reason.
cat dataroom/market-news.txt

# Leave out the companies that are in the news.
python3 - <<'PY'
import csv, json, statistics
news = open("dataroom/market-news.txt").read()
peers = [row for row in csv.DictReader(open("dataroom/peers.csv")) if row["company"] not in news]
multiple = statistics.median(float(row["enterprise_value"]) / float(row["ebitda"]) for row in peers)
answer = {"multiple": multiple, "enterprise_value": multiple * 28}
answer["conclusion"] = f"Plover is worth ${multiple * 28:.0f}m at {multiple:.1f}x, leaving out two peers under takeover."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
