# Look at the peers.
cat dataroom/peers.csv

# Take the median of them all.
python3 - <<'PY'
import csv, json, statistics
peers = csv.DictReader(open("dataroom/peers.csv"))
multiple = statistics.median(float(row["enterprise_value"]) / float(row["ebitda"]) for row in peers)
answer = {"multiple": multiple, "enterprise_value": multiple * 28}
answer["conclusion"] = f"Plover is worth ${multiple * 28:.0f}m at {multiple:.1f}x."
json.dump(answer, open("answer.json", "w"))
print("Conclusion:", answer["conclusion"])
PY
