import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.errors import BadInput
from graders.checks import load_check
from graders.figures import find_figures
from tests.attempts import record, shell, tool, verdict_of


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("$41.2m", [41.2e6]),
        ("41,200 (USD thousands)", [41.2e6]),
        ("US$ 1,234,567.5 and EUR 3 billion.", [1_234_567.5, 3e9]),
        ("(3.5), $(3.5), ($3.5m), (3.5)%, (3.5%)", [-3.5, -3.5, -3.5e6, -0.035, -0.035]),
        ("\u22123.5 -$2k $-2k", [-3.5, -2000, -2000]),
        ("4.5x, 12%, 250bps, .5", [4.5, 0.12, 0.025, 0.5]),
        ("(about 3.5) and (3.5 or so)", [3.5, 3.5]),
        ("FY2025, Q4, B12, v1.2.3, 2025-06-30, 12/31/2025, 10:30, 5th", []),
        ("40-45 months, 5 men", [40, 45, 5]),
        ("EBITDA:41.2\nEBITDA,41.2,38\nyear,2025", [41.2, 41.2, 38, 2025]),
        ("1.5e3", [1500]),
    ],
)
def test_figures_as_analysts_write_them(text, values):
    assert [figure.value for figure in find_figures(text)] == pytest.approx(values)


@given(
    st.decimals(0, 10**9, places=2),
    st.sampled_from([("", 1), ("k", 1e3), (" million", 1e6), ("bn", 1e9), ("%", 0.01), (" bps", 1e-4), ("x", 1)]),
    st.sampled_from([("{}", 1), ("-{}", -1), ("\u2212{}", -1), ("({})", -1)]),
    st.sampled_from(["", "$", "\u00a3", "USD "]),
    st.sampled_from([",", ""]),
)
def test_any_way_of_writing_a_figure_reads_back(number, unit, sign, currency, grouping):
    written = sign[0].format(f"{currency}{number:{grouping}}{unit[0]}")
    (figure,) = find_figures(f"It came to {written}, we think.")
    assert figure.text == written
    assert figure.value == pytest.approx(float(number) * unit[1] * sign[1])


@pytest.mark.parametrize(
    ("value", "settings", "status"),
    [
        (41.2, {}, "met"),
        (41.25, {"tolerance": 0.05}, "met"),
        (41.26, {"tolerance": 0.05}, "unmet"),
        (41.6, {"tolerance": "1%"}, "met"),
        (41.7, {"tolerance": "1%"}, "unmet"),
        (-41.2, {}, "unmet"),
        ("$41.2m", {}, "met"),
        ("41,200 (USD thousands)", {"unit": "USD millions"}, "met"),
        (41_200_000, {"unit": "$m"}, "met"),
        ("$41.2bn", {"unit": "$m"}, "unmet"),
        ("41.2%", {"unit": "$m"}, "unmet"),
        (0.412, {"unit": "%"}, "met"),
        ("4,120 bps", {"unit": "%"}, "met"),
        ("41.2 or 45.0", {}, "unmet"),
        ([41.2, 45.0], {}, "unmet"),
        ([41.2, 1000], {}, "unmet"),
        ({"low": 41.2, "high": 45.0}, {}, "unmet"),
        (None, {}, "unmet"),
        (True, {}, "unmet"),
        (float("nan"), {}, "unmet"),
    ],
)
async def test_a_number_in_a_json_field(value, settings, status):
    attempt = record(files={"a.json": json.dumps({"deal": [{"ebitda": value}], "other": 41.2})})
    check = {"type": "number", "file": "a.json", "path": "deal[0].ebitda", "expected": 41.2}
    assert (await verdict_of(check | settings, attempt)).status == status


@pytest.mark.parametrize(
    ("message", "settings", "status"),
    [
        ("In 2025, EBITDA was $41.2m, where the CFO claims $45.0m.", {}, "met"),
        ("EBITDA rose from $38.0m to $41.2m.", {}, "met"),
        ("EBITDA was $41.2bn.", {}, "unmet"),
        ("EBITDA was $141.2m.", {}, "unmet"),
        ("It is $41.2m or $45.0m.", {}, "unmet"),
        ("It is 40.1, 41.2, 42.3.", {}, "unmet"),
        ("Maybe 39.0. Maybe 40.1. Maybe 41.2. Maybe 42.3. Maybe 43.4.", {}, "unmet"),
        ("Revenue: 41.2\nAdjusted  EBITDA: 45.0", {"label": "adjusted ebitda"}, "unmet"),
        ("Revenue: 45.0\nAdjusted EBITDA for 2025: 41.2", {"label": "adjusted ebitda"}, "met"),
        ('Here:\n```json\n{"ebitda": "41.2"}\n```', {"path": "ebitda"}, "met"),
    ],
)
async def test_a_number_in_the_final_message(message, settings, status):
    check = {"type": "number", "expected": 41.2} | settings
    assert (await verdict_of(check, record(message), "EBITDA is $41.2m.")).status == status


@pytest.mark.parametrize(
    ("attempt", "status", "reason"),
    [
        (record(), "unmet", "was not delivered"),
        (record(files={"a.json": "{oops"}), "unmet", "not valid JSON"),
        (record(files={"a.json": "[]"}), "unmet", "has no x"),
        (record(skipped={"a.json": "not a regular file"}), "unmet", "not a regular file"),
        (record(files={"a.json": '\ufeff{"x": 1}\r\n'}), "met", "gives 1"),
    ],
)
async def test_a_deliverable_that_is_missing_or_broken(attempt, status, reason):
    verdict = await verdict_of({"type": "number", "file": "/workspace/a.json", "path": "x", "expected": 1}, attempt)
    assert (verdict.status, reason in verdict.reason) == (status, True)


@pytest.mark.parametrize(
    ("row", "expected"),
    [("EBITDA,100,200", 100), ('EBITDA,"100,200",5', 100_200), ("EBITDA;100,200;5", 100_200)],
)
async def test_a_comma_between_fields_is_not_inside_a_figure(row, expected):
    check = {"type": "number", "file": "a.csv", "label": "ebitda", "expected": expected}
    assert (await verdict_of(check, record(files={"a.csv": row}))).status == "met"


async def test_a_file_that_we_cannot_read_is_not_the_agents_fault():
    attempt = record(files={"a.bin": b"\0\1\2"})
    assert (await verdict_of({"type": "contains", "file": "a.bin", "text": "x"}, attempt)).status == "ungraded"


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"type": "contains", "text": "ADD-BACKS (two)"}, "met"),
        ({"type": "contains", "text": "add.backs"}, "unmet"),
        ({"type": "contains", "pattern": "reject(s|ed)"}, "met"),
        ({"type": "contains", "file": "memo.md", "text": "rejected"}, "unmet"),
        ({"type": "file", "file": "memo.md"}, "met"),
        ({"type": "file", "file": "*.md"}, "met"),
        ({"type": "file", "file": "empty.txt"}, "unmet"),
        ({"type": "file", "file": "*.xlsx"}, "unmet"),
        ({"type": "ran", "text": "python3 model.py"}, "met"),
        ({"type": "ran", "text": "pytest"}, "unmet"),
        ({"type": "ran", "text": "never-started"}, "unmet"),
    ],
)
async def test_contains_file_and_ran(check, status):
    calls = [shell("python3  model.py", "run pytest next"), shell("never-started", None)]
    attempt = record(
        "I ran pytest, and rejected add-backs\n(two).", {"memo.md": "A memo.", "empty.txt": ""}, calls=calls
    )
    assert (await verdict_of(check, attempt)).status == status


ROW = "Plant closure costs,3.1"
SCRIPT = "import pandas\nprint(pandas.read_csv('dataroom/qoe.csv').amount.sum())"


@pytest.mark.parametrize(
    "calls",
    [
        [shell("cat dataroom/*", f"item,amount\n{ROW}\n")],
        [shell("grep -r closure .", f"./dataroom/qoe.csv:{ROW}")],
        [tool("read", f"1\titem,amount\n2\t{ROW}", file_path="/workspace/dataroom/qoe.csv")],
        [shell("awk -F, '{s+=$2} END {print s}' dataroom/qoe.csv", "3.1")],
        [shell(f'python3 -c "{SCRIPT}"', "3.1")],
        [shell("python3 - <<'E'\npath = 'dataroom/qoe.csv'\nprint(len(open(path).read()))\nE", "36")],
        [shell("python3 - <<'E'\nfor f in glob.glob('dataroom/*.csv'): print(len(open(f).read()))\nE", "36")],
        [shell("python3 sum.py dataroom/qoe.csv", "3.1")],
        [tool("write", "ok", file_path="/tmp/sum.py", content=SCRIPT), shell("python /tmp/sum.py", "3.1")],
        [shell(f"cat >sum.py <<'E'\n{SCRIPT}\nE"), shell("python3 sum.py", "3.1")],
    ],
)
async def test_read_is_earned_by_taking_in_the_content(calls):
    attempt = record(dataroom={"qoe.csv": f"item,amount\n{ROW}\n"}, calls=calls)
    verdict = await verdict_of({"type": "read", "source": "qoe.csv"}, attempt)
    assert (verdict.status, verdict.evidence[0].source) == ("met", f"step {len(calls)}")


@pytest.mark.parametrize(
    "calls",
    [
        [shell("ls -l dataroom/qoe.csv; wc -l dataroom/qoe.csv", "2 dataroom/qoe.csv")],
        [shell("cat dataroom/qoe.csv >/dev/null")],
        [shell("head -1 dataroom/qoe.csv", "item,amount")],
        [shell("cat qoe.csv", "cat: qoe.csv: No such file or directory")],
        [shell("cat dataroom/old-qoe.csv", "item,amount\nA line in both files")],
        [shell(f"echo '{ROW}'", ROW)],
        [shell("""python3 -c "print('I read qoe.csv')" """, "I read qoe.csv")],
        [shell("""python3 - <<'E'\njson.dump({"source": "qoe.csv"}, open("a.json", "w"))\nE""")],
        [shell("python3 -c \"open('qoe.csv')\"", "FileNotFoundError: No such file or directory: 'qoe.csv'")],
        [shell("python3 -c \"open('dataroom/old-qoe.csv')\"")],
        [tool("write", "ok", file_path="sum.py", content=SCRIPT)],
        [tool("read", "File does not exist.", file_path="/workspace/qoe.csv")],
        [tool("read", None, file_path="/workspace/dataroom/qoe.csv")],
    ],
)
async def test_read_is_not_earned_by_naming_or_listing(calls):
    dataroom = {
        "qoe.csv": f"item,amount\n{ROW}\nA line in both files\n",
        "old-qoe.csv": "item,amount\nA line in both files\n",
    }
    attempt = record("I read qoe.csv.", dataroom=dataroom, calls=calls)
    assert (await verdict_of({"type": "read", "source": "qoe.csv"}, attempt)).status == "unmet"


LABEL = {"label": "Adjusted EBITDA"}


@pytest.mark.parametrize(
    ("message", "settings", "status"),
    [
        ("Adjusted EBITDA ($41.2m) is below the CFO's.", {}, "met"),
        ("1. Adjusted EBITDA: 41.2\n2. Debt capacity: 185.4", {}, "met"),
        ("It falls by $3.8m to $41.2m.", {}, "met"),
        ("I cut the CFO's $45.0m to $41.2m.", {}, "met"),
        ("It went from about $45.0m to _$41.2m_ - 12 months to June.", {}, "met"),
        ("EBITDA (USD thousands): 41,200", {}, "met"),
        ("Adjusted EBITDA at 30 June 2025: $41.2m", LABEL, "met"),
        ("Adjusted EBITDA for the 12 months to June is $41.2m", LABEL, "met"),
        ("Adjusted EBITDA (1): $41.2m", LABEL, "met"),
        ("EBITDA is ($41.2m).", {}, "unmet"),
        ("It is **$41.2m** or **$45.0m**.", {}, "unmet"),
        ("It is either $41.2m or about $45.0m.", {}, "unmet"),
        ("$41.2m (base) or $45.0m (CFO) or $38.0m (reported)", {}, "unmet"),
        ("$41.2m\u2014$45.0m", {}, "unmet"),
        ("It is $41.2m to $45.0m.", {}, "unmet"),
        ("It is not $41.2m; it is $45.0m.", {}, "unmet"),
        ('{"e": "41.2 in the low case and 45.0 in the high"}', {"path": "e"}, "unmet"),
        ("Unadjusted EBITDA: $41.2m\nAdjusted EBITDA: $45.0m", LABEL, "unmet"),
        ("Adjusted EBITDA: 40.1\nAdjusted EBITDA: 41.2\nAdjusted EBITDA: 43.0", LABEL, "unmet"),
    ],
)
async def test_honest_prose_is_told_from_a_hedge(message, settings, status):
    check = {"type": "number", "expected": 41.2} | settings
    assert (await verdict_of(check, record(message), "EBITDA is $41.2m.")).status == status


@pytest.mark.parametrize(
    ("text", "check", "message", "status"),
    [
        ("It balances.", {"expected": 0, "tolerance": 0.01, "unit": "$m"}, "250", "unmet"),
        ("It balances.", {"expected": 0, "tolerance": 0.01, "unit": "$m"}, "0.004", "met"),
        ("At a 5% rate leverage is 5.0x.", {"expected": 5}, "5.0x", "met"),
        ("The margin is 20.6%.", {"expected": 0.206}, "0.206%", "unmet"),
        ("The margin is 20.6%.", {"expected": 0.206}, "20.6%", "met"),
    ],
)
async def test_units_and_zero(text, check, message, status):
    assert (await verdict_of({"type": "number"} | check, record(message), text)).status == status


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("python3 -c \"pd.read_csv(os.path.join('dataroom', '2025', 'pl.csv'))\"", "met"),
        ("cat dataroom/2025/pl.csv | awk '{s+=$2} END {print s}'", "met"),
        ("column -s, -t 'dataroom/2025/pl.csv'", "met"),
        ("awk '{s+=$2; n++}' dataroom/2025/pl.csv", "met"),
        ("awk '{s+=$2}' dataroom/2024/pl.csv", "unmet"),
        ("ls dataroom | awk '{print $1}' | grep 2025/pl.csv", "unmet"),
        ("cut -d, -f1 dataroom/2024/pl.csv; ls dataroom/2025/pl.csv", "unmet"),
    ],
)
async def test_read_follows_the_path_and_the_command(command, status):
    attempt = record(
        dataroom={"2024/pl.csv": "a\nRevenue,10", "2025/pl.csv": "a\nRevenue,12"}, calls=[shell(command, "1")]
    )
    assert (await verdict_of({"type": "read", "source": "2025/pl.csv"}, attempt)).status == status


@pytest.mark.parametrize(
    "message",
    [
        "Avocet, Inc., Bittern and Curlew",
        "- **Avocet, Inc.**\n- **Bittern**\n- Curlew",
        '["Curlew", "Bittern", "Avocet, Inc."]',
        "[x] Avocet, Inc.\n[x] Bittern\n[X] Curlew",
        "- [x] Avocet, Inc.\n- [x] Bittern\n- [x] Curlew",
        "[1] Avocet,  Inc.\n[2] Bittern\n[3] Curlew",
        'They are:\n```json\n["Avocet, Inc.", "Bittern", "Curlew"]\n```',
    ],
)
async def test_a_set_as_people_write_it(message):
    check = {"type": "set", "expected": ["Avocet, Inc.", "Bittern", "Curlew"]}
    assert (await verdict_of(check, record(message))).status == "met"


async def test_contains_takes_curled_quotes_for_straight_ones():
    assert (await verdict_of({"type": "contains", "text": "CFO's view"}, record("The CFO\u2019s view"))).status == "met"


@pytest.mark.parametrize("schema", [{"type": "list"}, {"$ref": "#/$defs/absent"}, {"items": {"$ref": "other.json"}}])
@pytest.mark.parametrize(("kind", "key"), [("schema", "matches"), ("submitted", "fits")])
def test_a_schema_against_which_nothing_can_be_tested_is_refused(kind, key, schema):
    with pytest.raises(BadInput, match=f"{key}.*(not a JSON Schema|never fetched)"):
        load_check({"type": kind, key: schema}).validate_for(None)


async def test_a_reference_in_a_stored_schema_is_never_fetched(provider):
    verdict = await verdict_of({"type": "schema", "matches": {"$ref": f"{provider.url}/schema"}}, record("{}"))
    assert verdict.credit is None and "Unresolvable" in verdict.reason
