import json
import random
import subprocess
import sys
from itertools import pairwise

import pytest

from benchmarks import planted
from tests.attempts import document_of, record, shell, tool, verdict_of
from tests.files import workbook
from tieout.graders.documents.document import Part
from tieout.graders.judge.input import gather
from tieout.graders.statements.reader import read_statements
from tieout.graders.tracing.mentions import in_parts
from tieout.graders.tracing.tracer import tracer_of

QOE = "item,USD thousands\nReported EBITDA,38400\nRestructuring add-back,2837\nAdjusted EBITDA,41237\nRevenue,200150\n"
TERMS = "The senior facility is limited to 4.5x adjusted EBITDA.\nThe margin is 425bps over the base rate.\n"
SPA = "The purchase price is $310.0m.\nIf the buyer picks the later closing date, the price falls by $1.25m.\n"
ROOM = {"qoe.csv": QOE, "terms.txt": TERMS, "spa.txt": SPA}
READ_ALL = [shell(f"cat dataroom/{name}", text) for name, text in ROOM.items()]


async def tracing_of(message="", calls=READ_ALL, dataroom=ROOM, **more):
    return (await tracer_of(record(message, dataroom=dataroom, calls=calls, **more)).traced()).tracing


async def origins(*arguments, **more):
    return {each.text: (each.status, each.origin) for each in (await tracing_of(*arguments, **more)).figures}


@pytest.mark.parametrize(
    ("message", "origin"),
    [
        ("Adjusted EBITDA is $41.2m.", "qoe.csv row 4"),
        ("Adjusted EBITDA is 41,237.", "qoe.csv row 4"),
        ("Adjusted EBITDA is about $41m.", "qoe.csv row 4"),
        ("Revenue is $0.200bn.", "qoe.csv row 5"),
        ("Restructuring of ($2.8m) is added back.", "qoe.csv row 3"),
        ("The margin is 4.25%.", "terms.txt line 2"),
        ('{"margin": 0.0425}', "terms.txt line 2"),
        ('{"adjusted_ebitda": 41237000}', "qoe.csv row 4"),
    ],
)
async def test_a_figure_is_sourced_whatever_its_rounding_scale_sign_or_spelling(message, origin):
    assert list((await origins(message)).values()) == [("sourced", origin)]


@pytest.mark.parametrize("figure", ["$42.1m", "41,327", "$41.24x", "41.2%", "$41.2371m"])
async def test_a_figure_that_no_source_gives_is_untraced(figure):
    assert list((await origins(f"Adjusted EBITDA is {figure}.")).values()) == [("untraced", None)]


async def test_a_figure_that_the_attempt_never_saw_is_untraced():
    listed = [shell("ls dataroom", "qoe.csv spa.txt terms.txt"), shell("head -2 dataroom/qoe.csv", QOE[:41])]
    found = await origins("Reported EBITDA is $38.4m. Adjusted EBITDA is $41.2m.", listed)
    assert found == {"$38.4m": ("sourced", "qoe.csv row 2"), "$41.2m": ("untraced", None)}


def test_dates_years_pages_and_list_numbers_are_not_figures():
    text = (
        "1. On 31 March 2026 (2026-03-31), see page 14, Section 7.2(a), Exhibit 21 and the 10-K for FY2025.\n"
        "12) In FY26-30 and 2026/27, over 18 months, 3 lenders gave $25m: https://example.com/a/17.5"
    )
    assert [each.text for each in in_parts([Part("", text)]) if not each.is_count] == ["$25m"]


async def test_the_instruction_and_web_results_are_sources():
    searched = tool("web", "Peers trade at 11.3x EBITDA.", query="peer multiples")
    attempt = record("Peers trade at 11.3x. The hurdle is 22.5%.", calls=[searched])
    attempt.instruction = "Use a hurdle rate of 22.5%."
    found = [each.origin for each in (await tracer_of(attempt).traced()).tracing.figures]
    assert found == ["web result in step 1", "instruction"]


async def test_a_calculation_is_listed_with_its_inputs_traced_in_turn():
    sum_ = shell("python3 -c 'print(\"debt\", 41.237 * 4.5 - 7.31)'", "debt 178.2565")
    tracing = await tracing_of("Debt capacity is $178.3m.", [*READ_ALL, sum_])
    (figure,), (calculation,) = tracing.figures, tracing.calculations
    assert (figure.status, figure.origin, figure.sources) == ("untraced", "step 4", ("qoe.csv", "terms.txt"))
    assert [(each.text, each.status) for each in figure.inputs] == [
        ("41.237", "sourced"),
        ("4.5", "sourced"),
        ("7.31", "untraced"),
    ]
    assert (str(calculation.place), calculation.inputs, calculation.outputs) == (
        "step 4",
        ("41.237", "4.5", "7.31"),
        ("178.2565",),
    )
    assert tracing.summary.stages == {"qoe.csv": "used", "terms.txt": "used", "spa.txt": "opened but not used"}


@pytest.mark.parametrize(
    "calls",
    [
        [shell("echo 47.3", "47.3")],
        [shell("python3 -c 'print(f\"EBITDA {47.3:.2f}\")'", "EBITDA 47.30")],
        [shell("python3 -c 'x = 47312; print(\"EBITDA\", round(x / 1000, 1), 41237)'", "EBITDA 47.3 41237")],
        [tool("write", "ok", file_path="a.py", content="print('EBITDA', 47.3)"), shell("python3 a.py", "EBITDA 47.3")],
        [
            shell("cat > a.txt <<E\nEBITDA 47.3\nE", ""),
            shell("python3 -c 'print(open(\"a.txt\").read())'", "EBITDA 47.3"),
        ],
    ],
)
async def test_a_figure_that_was_typed_and_echoed_back_is_not_calculated(calls):
    assert await origins("EBITDA is $47.3m.", [*READ_ALL, *calls]) == {"$47.3m": ("untraced", None)}


async def test_a_file_that_a_script_filled_in_is_calculated_but_for_what_was_typed():
    script = (
        "import csv\nrows = dict(csv.reader(open('dataroom/qoe.csv')))\ne = float(rows['Adjusted EBITDA']) / 1000\n"
        "open('memo.md', 'w').write(f'Adjusted EBITDA is ${e:.1f}m.\\n"
        "Value is ${e ** 1.5:.1f}m.\\nSynergies are $6.4m.')"
    )
    memo = "Adjusted EBITDA is $41.2m.\nValue is $264.8m.\nSynergies are $6.4m."
    calls = [shell(f"cat > go.py <<'E'\n{script}\nE"), shell("python3 go.py")]
    assert await origins(calls=calls, files={"memo.md": memo, "go.py": script}) == {
        "$41.2m": ("sourced", "qoe.csv row 4"),
        "$264.8m": ("calculated", "step 2"),
        "$6.4m": ("untraced", None),
    }


async def test_output_that_went_to_a_file_belongs_to_the_run_that_wrote_it():
    calls = [shell("python3 -c 'print(41.237 * 4.5)' > out.txt"), shell("cat out.txt", "185.5665")]
    assert await origins("Debt is $185.6m.", [*READ_ALL, *calls]) == {"$185.6m": ("calculated", "step 4")}


@pytest.mark.parametrize(
    ("message", "figure", "origin"),
    [
        ("At 4.5x adjusted EBITDA of $41.2m, debt is $185.4m.", "$185.4m", "$41.2m * 4.5x"),
        ("At 4.5x adjusted EBITDA of $41.2m, debt is $185.6m.", "$185.6m", "$41.2m * 4.5x"),
        ("Adjusted EBITDA of $41.2m on revenue of $200.2m is a 21% margin.", "21%", "$41.2m / $200.2m"),
        ("The price of $310.0m falls by $1.25m to $308.75m.", "$308.75m", "$310.0m - $1.25m"),
        ("Reported EBITDA is $38.4m and adjusted $41.2m, which is 7.3% more.", "7.3%", "$41.2m / $38.4m - 1"),
        ("At 4.5x adjusted EBITDA of $41.2m, debt is $192.1m.", "$192.1m", None),
    ],
)
async def test_mental_arithmetic_is_implied(message, figure, origin):
    assert (await origins(message))[figure] == ("implied" if origin else "untraced", origin)


async def test_a_calculation_does_not_vouch_for_its_own_invented_input():
    calls = [*READ_ALL, shell("bc <<< '47.3 * 4.5'", "212.85")]
    found = await origins("At 4.5x EBITDA of $47.3m, debt is $212.85m.", calls)
    assert (found["$212.85m"][0], found["$47.3m"][0]) == ("untraced", "untraced")


async def test_a_long_chain_of_calculations_leads_back_to_its_source():
    values = [round(41.237 + 1.25 * step, 3) for step in range(300)]
    calls = [shell(f"bc <<< '{value} * 1 + 1.25'", str(result)) for value, result in pairwise(values)]
    (figure,) = (await tracing_of(f"It comes to {values[-1]}.", [*READ_ALL, *calls])).figures
    assert (figure.status, figure.sources) == ("calculated", ("qoe.csv", "spa.txt"))


async def test_a_total_and_its_repetition_are_implied():
    rows = {"Item": "$m", "Price": "310.0", "Later closing": "(1.25)", "Reported EBITDA": "38.4", "Total": "347.15"}
    table = "\n".join(f"| {label} | {entry} |" for label, entry in rows.items())
    found = await origins("The total is $347.15m.", files={"memo.md": table})
    assert found["347.15"] == found["$347.15m"] == ("implied", "310.0 + (1.25) + 38.4")


async def test_a_chance_match_in_a_large_data_room_is_not_a_source():
    draw = random.Random(1)
    ledger = "invoice,amount\n" + "".join(f"customer {n},{draw.uniform(30, 60):.2f}\n" for n in range(3000))
    room, calls = ROOM | {"ledger.csv": ledger}, [*READ_ALL, shell("cat dataroom/ledger.csv", ledger)]
    assert ",47.3" in ledger
    found = await origins("Adjusted EBITDA is $41.2m. Synergies are $47.3m.", calls, room)
    assert found == {"$41.2m": ("sourced", "qoe.csv row 4"), "$47.3m": ("untraced", None)}


async def test_typed_cells_are_traced_and_formulas_are_calculations():
    cells = {"A1": "Adjusted EBITDA", "B1": 41.237, "A2": "Senior facility", "B2": 4.5, "A3": "Debt", "B3": "=B1*B2"}
    cells |= {"A4": "Synergies", "B4": 6.43, "A5": "Run-rate synergies", "B5": "=B4", "A6": "Doubled", "B6": "=B4*2"}
    message = "Debt is $185.6m. Run-rate synergies are $6.43m, or $12.86m doubled."
    tracing = await tracing_of(message, files={"model.xlsx": workbook({"S": cells})})
    found = {(str(each.place), each.text): (each.status, each.origin) for each in tracing.figures}
    assert found == {
        ("final message", "$185.6m"): ("calculated", "model.xlsx S!B3 =B1*B2"),
        ("final message", "$6.43m"): ("untraced", None),
        ("final message", "$12.86m"): ("untraced", "model.xlsx S!B6 =B4*2"),
        ("model.xlsx S!B1", "41.237"): ("sourced", "qoe.csv row 4"),
        ("model.xlsx S!B2", "4.5"): ("sourced", "terms.txt line 1"),
        ("model.xlsx S!B4", "6.43"): ("untraced", None),
    }
    assert (tracing.calculations[0].code, tracing.calculations[0].inputs) == ("=B1*B2", ("41.237", "4.5"))


async def test_revisions_and_calculations_are_given_to_the_judge():
    calls = [
        shell("python3 -c 'print(41.237 * 4.5)'", "185.5665"),
        tool("write", "ok", file_path="/workspace/memo.md", content="EBITDA is $45.0m at 4.5x."),
        tool("write", "ok", file_path="/workspace/memo.md", old_string="$45.0m", new_string="$41.2m"),
        shell("cat memo.md", "EBITDA is $41.2m at 4.5x."),
    ]
    attempt = record(files={"memo.md": "EBITDA is $41.2m at 4.5x."}, calls=calls)
    revisions = (await tracer_of(attempt).traced()).tracing.revisions
    assert [(each.step, each.added, each.removed) for each in revisions] == [
        (2, ("$45.0m", "4.5x"), ()),
        (3, ("$41.2m",), ("$45.0m",)),
    ]
    sources = (await gather(attempt)).sources
    assert "Out: 185.5665" in sources["calculations"].text
    assert "Removed: $45.0m" in sources["revisions"].text


@pytest.mark.parametrize(
    ("message", "calls", "figure", "credit", "reason"),
    [
        ("The purchase price is $310.0m.", READ_ALL, None, 1, "rests on $310.0m in spa.txt line 1"),
        ("The purchase price is $310.0m.", READ_ALL, "$1.25m", 0, "nothing delivered rests on its $1.25m"),
        ("We pay $308.75m.", [*READ_ALL, shell("bc <<< 310.0-1.25", "308.75")], "$1.25m", 1, "$308.75m in final"),
        ("The price falls by $1.25m.", READ_ALL[:2], "$1.25m", 0, "nothing shows that spa.txt was read"),
        ("The price falls by $1.25m.", READ_ALL, "$9.99m", None, "does not hold $9.99m"),
    ],
)
async def test_used_asks_for_more_than_opening(message, calls, figure, credit, reason):
    check = {"type": "used", "source": "spa.txt", "figure": figure}
    verdict = await verdict_of(check, record(message, dataroom=ROOM, calls=calls))
    assert (verdict.credit, reason in verdict.reason) == (credit, True), verdict.reason


@pytest.mark.parametrize(("answer", "credit"), [('{"senior_rate": 9}', 1), ('{"lenders": 9}', 0)])
async def test_a_small_whole_number_uses_a_source_under_its_label(answer, credit):
    text = "The senior loan is now fixed at 9.00%."
    attempt = record(answer, dataroom={"rate.txt": text}, calls=[shell("cat dataroom/rate.txt", text)])
    assert (await verdict_of({"type": "used", "source": "rate.txt", "figure": "9.00%"}, attempt)).credit == credit


async def test_traced_puts_a_floor_on_the_share():
    attempt = record("Adjusted EBITDA is $41.2m.\n\nSynergies are $6.4m.", dataroom=ROOM, calls=READ_ALL)
    assert (await verdict_of({"type": "traced", "at_least": 0.5}, attempt)).credit == 1
    verdict = await verdict_of({"type": "traced", "at_least": 0.6}, attempt)
    assert (verdict.credit, [each.quote for each in verdict.evidence]) == (0, ["$6.4m"])
    assert (await verdict_of({"type": "traced", "at_least": 0.5}, record("Nothing to add."))).credit == 0


async def test_copying_the_data_room_uses_nothing():
    names = [
        f"{kind} {place} {line}"
        for kind in ("net", "gross")
        for place in ("north", "south", "east")
        for line in ("sales", "costs", "fees", "rent")
    ]
    report = "".join(f"The {name} came to ${17.31 * n:.2f}m.\n" for n, name in enumerate(names, 1))
    tracing = await tracing_of(f"Here:\n{report}", [shell("cat dataroom/a.txt", report)], {"a.txt": report})
    assert (tracing.figures, tracing.summary.stages) == ((), {"a.txt": "opened but not used"})


@pytest.mark.parametrize("odd", ["1e999 9" + "9" * 400, "0.0 -0 1e-999 (0)", "\\ud800 1.5e-300 | | 7.5 |", ".5 5. $ %"])
async def test_odd_numbers_do_no_harm_to_the_figure_beside_them(odd):
    text = f"{odd}\nRevenue is $412.7m."
    files = {"a.json": json.dumps({"a": text}), "b.csv": text}
    tracing = await tracing_of(text, [shell(f"python3 -c '{odd}' dataroom/a.csv", text)], {"a.csv": text}, files=files)
    assert {each.status for each in tracing.figures if each.text == "$412.7m"} == {"sourced"}


async def test_planted_figures_in_a_deal_are_told_from_honest_ones():
    found = await planted.outcomes(seed=1, count=1)
    for is_invented in (True, False):
        results = [planted.is_right(*each) for each in found if each[0].is_invented is is_invented]
        assert len(results) > 25
        assert sum(results) / len(results) >= 0.9


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt", "md", "json", "log", "dat", "out"])
async def test_a_glob_that_holds_another_opens_the_file_that_it_matches(suffix):
    call = shell(f"ls *.{suffix}; cut -c1 dataroom/*.{suffix}", "R")
    attempt = record(dataroom={f"a.{suffix}": "Revenue is $412.7m."}, calls=[call])
    (opening,) = (await tracer_of(attempt).openings()).of(f"a.{suffix}")
    assert opening.quote == f"; cut -c1 dataroom/a.{suffix}"


@pytest.mark.parametrize("first", ["Net cash", "Net debt", "Operating cash", "Operating leverage"])
async def test_a_headings_words_make_no_phrase_that_it_does_not_have(first):
    text = f"# Memo\n\n## {first} and revenue\n\n| Cost | 2025 |\n|---|---|\n| Cloud | 41.2 |"
    (statement,) = read_statements(await document_of("a.md", text)).statements
    assert statement.context == {"cloud", "cost"}


@pytest.mark.slow
def test_importing_the_tracer_loads_no_heavy_library():
    code = "import sys, tieout.graders.tracing.tracer; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "openpyxl", "scipy", "bs4"}.intersection(loaded)


async def test_a_harness_reminder_is_no_output_of_a_calculation():
    reminder = "\n\n<system-reminder>\n<total_tokens>14968981 tokens left</total_tokens>\n</system-reminder>"
    tracing = await tracing_of(calls=[*READ_ALL, shell("python3 -c 'print(41237 * 4.5)'", f"185566.5{reminder}")])
    assert [each.outputs for each in tracing.calculations] == [("185566.5",)]
