import csv
import json
import shutil
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path

import pytest
from openpyxl.worksheet.formula import ArrayFormula

from tests.attempts import delivered, document_of, grader_sandbox, record, verdict_of
from tests.files import workbook, workbook_with_values
from tests.lab import shared_data, statuses
from tieout.domain.errors import BadInput, located
from tieout.graders.checks import load_check
from tieout.graders.documents.cells import Cell


@asynccontextmanager
async def without_libreoffice(files, mounts):
    """A sandbox in which the folder that LibreOffice is installed in is empty."""
    program = shutil.which("soffice", path="/usr/local/bin:/usr/bin")
    hidden = {str(Path(program).resolve().parent): str(Path(__file__).parent)} if program else {}
    async with grader_sandbox(files, mounts | hidden) as sandbox:
        yield sandbox


async def test_formulas_are_shown_with_their_values():
    cells = {
        "A1": 100,
        "A2": "=A1*'Bob''s rates'!A1",
        "A3": "=1/0",
        "A4": date(2025, 6, 30),
        "A5": "=EOMONTH(A4,1)",
        "A6": "=A2/A1",
        "A7": ArrayFormula("A7:A8", "=A1:A2*2"),
        "A9": "=A1>1",
        "XFD1048576": "far",
    }
    content = workbook({"S": cells, "Bob's rates": {"A1": 0.07}}, formats={"A5": "d mmm yy", "A6": "0.0%"})
    assert dict((await document_of("a.xlsx", content)).parts) == {
        "S!A1": "100",
        "S!A2": "7 (=A1*'Bob''s rates'!A1)",
        "S!A3": "#DIV/0! (=1/0)",
        "S!A4": "2025-06-30",
        "S!A5": "2025-07-31 (=EOMONTH(A4,1))",
        "S!A6": "7% (=A2/A1)",
        "S!A7": "200 ({=A1:A2*2})",
        "S!A8": "14 ({=A1:A2*2})",
        "S!A9": "TRUE (=A1>1)",
        "S!XFD1048576": "far",
        "Bob's rates!A1": "0.07",
    }


async def test_a_saved_value_that_disagrees_is_flagged_and_earns_nothing():
    content = workbook_with_values({"A1": 45, "A2": ("=A1*4.5", 185.4), "A3": ("=A1+1", 46)})
    attempt = record(files={"a.xlsx": content})
    verdict = await verdict_of({"type": "cell", "file": "a.xlsx", "cell": "A2", "expected": 185.4}, attempt)
    assert verdict.reason == "S!A2 is 202.5 (=A1*4.5) [the saved value, 185.4, disagrees], not 185.4"
    assert (await delivered(attempt, "a.xlsx")).notes == [
        "Saved values that disagree with the recalculated ones: S!A2."
    ]


async def test_the_zeros_that_xlsxwriter_saves_are_no_values():
    book = await document_of("a.xlsx", workbook_with_values({"A1": 2, "A2": "=A1*3"}))
    assert (dict(book.parts)["S!A2"], book.notes) == ("6 (=A1*3)", [])


async def test_a_circle_has_a_value_only_if_it_converges():
    cells = {"A1": 100, "A2": "=A1+A3", "A3": "=A2*0.2", "B1": "=B2+1", "B2": "=B1", "B3": "=B1*2"}
    book = await document_of("a.xlsx", workbook({"S": cells | {"C1": "=C2", "C2": "=C1"}}, iterate=True))
    values = {cell.locator: cell.value for cell in book.cells}
    assert values["S!A2"] == pytest.approx(125, abs=1e-6)
    assert values["S!B1"] == values["S!B3"] == "#CIRC!"
    # Any number would do for these.
    assert book.unread == ["S!C1", "S!C2"]


async def test_with_iteration_off_only_a_circle_that_could_never_converge_is_the_workbooks_fault():
    cells = {"A1": 100, "A2": "=A1+A3", "A3": "=A2*0.2", "B1": 5, "B2": "=SUM(B1:B2)"}
    switched_off = {"C1": 0, "C2": "=IF(C1=1,C3,7)", "C3": "=C2*2"}
    parts = dict((await document_of("a.xlsx", workbook({"S": cells | switched_off}))).parts)
    assert parts["S!A2"] == "=A1+A3 [not computed, as it rests on a circular reference, and no value was saved]"
    assert (parts["S!B2"], parts["S!C3"]) == ("#CIRC! (=SUM(B1:B2))", "14 (=C2*2)")


async def test_with_iteration_off_a_circle_counts_if_its_saved_values_bear_it_out():
    for closing, interest, basis in [(125, 25, "computed"), (100, 0, "unverified")]:
        content = workbook_with_values({"A1": 100, "A2": ("=A1+A3", closing), "A3": ("=A2*0.2", interest)})
        cell = (await document_of("a.xlsx", content)).by_address["s", 2, 1]
        assert (cell.value, cell.basis) == (pytest.approx(closing), basis)


async def test_an_exact_balance_check_on_a_circle_is_not_computed_unless_it_is_far_off():
    cells = {"A1": 100.5, "A2": "=A1+A3", "A3": "=A2*0.2", "B1": "=A2=A1/0.8", "B2": "=B1*1", "B3": "=A2=A1"}
    book = await document_of("a.xlsx", workbook({"S": cells | {"B4": "=ABS(A2-A1/0.8)<0.1"}}, iterate=True))
    assert book.unread == ["S!B1", "S!B2"]
    assert [cell.value for cell in book.cells if cell.locator in ("S!B3", "S!B4")] == [False, True]


BEYOND_THE_ENGINES = {
    "A1": 100,
    "G1": "=MDETERM(A1:A1)",
    "G2": "=BAHTTEXT(A1)",
    "G3": "=IFERROR(LEN(BAHTTEXT(A1)),0)",
    "G4": "=NOSUCH(A1)",
    "G5": "=G3+1",
}


async def test_what_two_engines_cannot_compute_is_ungraded_with_the_reason():
    attempt = record(files={"a.xlsx": workbook({"S": BEYOND_THE_ENGINES})})
    for cell, expected, status in [
        ("G1", 100, "met"),
        ("G3", 0, "ungraded"),
        ("G4", 1, "unmet"),
        ("G5", 9, "ungraded"),
    ]:
        verdict = await verdict_of({"type": "cell", "file": "a.xlsx", "cell": cell, "expected": expected}, attempt)
        assert verdict.status == status, verdict.reason
    assert "no two engines agree" in verdict.reason


async def test_a_saved_value_that_could_not_be_computed_decides_nothing():
    attempt = record(files={"a.xlsx": workbook_with_values({"A1": 100, "A2": ("=LEN(BAHTTEXT(A1))", 19)})})
    for expected in (19, 20):
        verdict = await verdict_of({"type": "cell", "file": "a.xlsx", "cell": "A2", "expected": expected}, attempt)
        assert (verdict.status, "19 (=LEN(BAHTTEXT(A1))) [as saved" in verdict.reason) == ("ungraded", True)


async def test_without_libreoffice_a_workbook_that_needs_it_is_ungraded_with_the_remedy():
    books = {"plain.xlsx": workbook({"S": {"G1": "=50*2"}}), "rare.xlsx": workbook({"S": BEYOND_THE_ENGINES})}
    attempt, check = record(files=books, sandbox=without_libreoffice), {"type": "cell", "cell": "G1", "expected": 100}
    assert (await verdict_of(check | {"file": "plain.xlsx"}, attempt)).status == "met"
    verdict = await verdict_of(check | {"file": "rare.xlsx"}, attempt)
    assert (verdict.status, "apt-get install libreoffice-calc-nogui" in verdict.reason) == ("ungraded", True)


async def test_what_comes_from_outside_the_workbook_keeps_its_saved_value():
    cells = {
        "A1": ('=BDP("X","PX_LAST")', 20),
        "A2": ("=A1*A4", 60),
        "A3": ("='[peers.xlsx]S'!A1", 7),
        "A4": 3,
        "A5": ("=A4+1", 4),
        "A6": ("=YEAR(TODAY())", 2001),
    }
    book = await document_of("a.xlsx", workbook_with_values(cells))
    assert [(cell.value, cell.basis) for cell in book.cells if cell.formula] == [
        (20, "external"),
        (60, "external"),
        (7, "external"),
        (4, "computed"),
        (2001, "external"),
    ]
    assert dict(book.parts)["S!A2"] == "60 (=A1*A4) [rests on a value from outside the workbook]"


DEBT = {
    "B1": "FY2025",
    "C1": 2026,
    "A2": "EBITDA:",
    "B2": 41.2,
    "C2": 50,
    "A3": "Margin",
    "B3": "=B2/200",
    "A4": "Debt capacity",
    "B4": "=B2*4.5",
    "C4": "=225",
    "A5": "Price",
    "B5": "$41.2m",
    "C5": "41.2 or 45",
    "A6": "Guess",
    "B6": 1,
    "A7": "Guess",
    "B7": 2,
    "A8": "Broken",
    "B8": "=Cash Flow!B2",
}
MODEL = workbook({"Debt": DEBT}, {"Capacity": "Debt!$B$4", "Both": "Debt!$B$4:$C$4"}, {"B3": "0.0%"})


@pytest.mark.parametrize(
    ("formulas", "is_calculation"),
    [
        (["=185.4", "=15E+3", "=-.5*2%", "=round(1.5,0)", '="B2"&"a""b"', "=true", "=NA()", "{={1,2}}"], False),
        (["=b2", "=Inf*2", "=SUM(2:3)", "='2024'!B2", "=SUM(B2#)", "=Sales[Net]", "{=TABLE(B1)}", "=#REF!"], True),
    ],
)
def test_a_formula_is_a_calculation_only_if_it_refers_to_something(formulas, is_calculation):
    found = {formula: Cell("S", 1, 1, 1.0, "1", formula).is_calculation for formula in formulas}
    assert found == dict.fromkeys(formulas, is_calculation)


async def test_cell():
    attempt = record(files={"m.xlsx": MODEL})
    for settings, status, reason in [
        ({"sheet": "debt", "cell": "B4", "expected": 185.4, "must_be_formula": True}, "met", "Debt!B4 is 185.4 (=B2"),
        ({"cell": "Debt!$b$4", "expected": 185, "tolerance": "1%"}, "met", "Debt!B4"),
        ({"cell": "B4", "expected": 185, "tolerance": 0.3}, "unmet", "not 185"),
        ({"name": "capacity", "expected": 185.4}, "met", "Debt!B4"),
        ({"row": "debt  capacity", "column": "fy2025", "expected": 185.4}, "met", "Debt!B4"),
        ({"row": "EBITDA", "column": 2026, "expected": 50}, "met", "Debt!C2"),
        ({"row": "EBITDA", "expected": 41.2}, "met", "Debt!B2"),
        ({"row": "EBITDA", "expected": 50}, "unmet", "Debt!B2"),
        ({"cell": "B3", "expected": 20.6, "unit": "%"}, "met", "20.6%"),
        ({"cell": "B3", "expected": 0.206}, "met", "20.6%"),
        ({"cell": "B5", "expected": 41200, "unit": "$k"}, "met", "$41.2m"),
        ({"cell": "C5", "expected": 41.2}, "unmet", "41.2 or 45"),
        ({"cell": "B2", "expected": 41.2, "must_be_formula": True}, "unmet", "typed in"),
        ({"cell": "C4", "expected": 225, "must_be_formula": True}, "unmet", "typed in"),
        ({"row": "Guess", "expected": 2}, "unmet", "cells that differ"),
        ({"cell": "B8", "expected": 0}, "unmet", "#NAME?"),
        ({"cell": "Z9", "expected": 0}, "unmet", "Debt!Z9 is empty"),
        ({"sheet": "Equity", "cell": "B4", "expected": 185.4}, "unmet", "no sheet 'Equity'"),
        ({"name": "Both", "expected": 185.4}, "unmet", "not refer to one cell"),
        ({"name": "Other", "expected": 185.4}, "unmet", "defines no name"),
        ({"row": "EBITDA", "column": 2027, "expected": 50}, "unmet", "under '2027'"),
    ]:
        verdict = await verdict_of({"type": "cell", "file": "m.xlsx"} | settings, attempt)
        assert (verdict.status, reason in verdict.reason) == (status, True), (settings, verdict.reason)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "cell", "expected": 1}, "give one of"),
        ({"type": "cell", "expected": 1, "cell": "B4", "name": "x"}, "give one of"),
        ({"type": "cell", "expected": 1, "cell": "B4:B5"}, "address of one cell"),
        ({"type": "cell", "expected": 1, "cell": "B4", "file": "m.csv"}, "not a workbook"),
        ({"type": "workbook"}, "give `gold`"),
        ({"type": "workbook", "gold": "g.xlsx", "cells": "B4:B9"}, "neither a sheet nor a range"),
    ],
)
def test_a_check_that_cannot_work_is_refused(check, message):
    with pytest.raises(BadInput, match=message), located("check"):
        load_check({"file": "m.xlsx"} | check)


INPUTS = {"A1": "EBITDA", "B1": 41.2, "A2": "Multiple", "B2": 4.5, "A3": "Debt", "C1": "=+B1 * 0.50"}


def model(**cells):
    return workbook({"S": INPUTS | cells})


async def test_workbook():
    delivered_as = {
        "right.xlsx": model(B3="=B2*B1", C1="=b1*0.5"),
        "typed.xlsx": model(B3=185.4),
        "meddled.xlsx": model(B3="=B1*B2", A2="Turns"),
        "wrong.xlsx": model(B3="=B1*5"),
    }
    tests = {"gold.xlsx": model(B3="=B1*B2"), "torn.xlsx": b"PK"}
    attempt = record(files=delivered_as, dataroom={"in.xlsx": model()}, tests=tests)
    gold, same = {"gold": "gold.xlsx"}, {"unchanged_from": "in.xlsx"}
    for name, settings, status, reason in [
        ("right", gold | same | {"must_be_formula": True}, "met", "in 7 cells and changes nothing else"),
        ("typed", gold | same, "met", "agrees"),
        ("typed", gold | {"must_be_formula": True}, "unmet", "S!B3 is 185.4, typed in"),
        ("meddled", gold | {"cells": "S!B1:B9"}, "met", "in 3 cells"),
        ("meddled", gold | same | {"cells": ["S!B3"]}, "unmet", "S!A2 was Multiple, now Turns"),
        ("meddled", same | {"cells": ["S"]}, "met", "nothing else"),
        ("wrong", gold, "unmet", "1 of 7 cells: S!B3 is 206 (=B1*5), not 185.4"),
        ("wrong", gold | {"tolerance": "12%"}, "met", "agrees"),
        ("wrong", same, "unmet", "S!B3 was empty, now =B1*5"),
        ("right", gold | {"cells": ["Other"]}, "ungraded", "no sheet Other"),
        ("right", gold | {"cells": ["S!X1:X9"]}, "ungraded", "nothing to compare"),
        ("right", {"gold": "torn.xlsx"}, "ungraded", "the task's torn.xlsx is corrupt"),
    ]:
        verdict = await verdict_of({"type": "workbook", "file": f"{name}.xlsx"} | settings, attempt)
        assert (verdict.status, reason in verdict.reason) == (status, True), (name, settings, verdict.reason)


async def test_the_gold_workbook_comes_from_the_tasks_tests_folder(lab):
    criteria = [
        {"id": name, "text": "It ties.", "check": {"type": "workbook", "file": "out.xlsx", "gold": f"{name}.xlsx"}}
        for name in ("same", "other")
    ]
    given = {"dataroom/in.xlsx": model(), "tests/same.xlsx": model()}
    lab.task(criteria=criteria, files=given)
    with pytest.raises(BadInput, match=r"'other\.xlsx' is not in the task's tests/ folder"):
        lab.plan("nop")
    lab.task(criteria=criteria, files={"tests/other.xlsx": model(B3=1)})
    assert statuses(await lab.run("$ cp dataroom/in.xlsx out.xlsx")) == {"same": "met", "other": "unmet"}


async def test_changes_are_given_for_a_workbook_that_came_from_the_data_room():
    edited = workbook({"S": INPUTS | {"B1": 45, "A3": None}, "New": {"A1": "=S!B1"}})
    delivered_as = {"dataroom/in.xlsx": edited, "renamed.xlsx": edited, "own.xlsx": MODEL, "memo.md": "Hello"}
    attempt = record(files=delivered_as, dataroom={"in.xlsx": model()})
    for path in ("dataroom/in.xlsx", "renamed.xlsx"):
        assert dict(await attempt.changes(path)) == {
            "New": "the sheet was added",
            "S!B1": "was 41.2, now 45",
            "S!A3": "was Debt, now empty",
            "New!A1": "was empty, now =S!B1",
        }
    assert [await attempt.changes(path) for path in ("own.xlsx", "memo.md")] == [None, None]


async def three_statement_verdicts(path):
    """On the six cell criteria of IB-bench's task e-014."""
    criteria = json.loads(shared_data("ib-bench/tasks/e-014/rubric.json").read_text())["criteria"]
    attempt = record(files={"m.xlsx": shared_data(f"ib-bench/{path}").read_bytes()})
    verdicts = {}
    for name, each in criteria.items():
        if each.get("match_type") == "excel_cell_value":
            check = {key: each[key] for key in ("sheet", "cell", "expected", "tolerance")}
            verdicts[name] = await verdict_of({"type": "cell", "file": "m.xlsx"} | check, attempt)
    assert len(verdicts) == 6
    return verdicts


@pytest.mark.parametrize("name", ["claude-opus-4-5-20251101", "gpt-5.2-2025-12-11", "gpt-5.2-chat"])
async def test_real_answers_get_their_recorded_verdicts(name):
    with shared_data("ib-bench/criterion_scores.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if (row["model"], row["task"]) == (name, "e-014")]
    recorded = {row["criterion"]: "met" if row["passed"] == "True" else "unmet" for row in rows}
    verdicts = await three_statement_verdicts(f"responses/{name}/e-014_output_1.xlsx")
    assert {key: each.status for key, each in verdicts.items()} == {key: recorded[key] for key in verdicts}


async def test_a_real_answer_with_no_saved_values_is_recalculated():
    verdicts = await three_statement_verdicts("responses/gpt-4o/e-014_output_1.xlsx")
    assert verdicts["total_equity_fy2025"].status == "met"
    assert verdicts["total_liabilities_fy2025"].status == "unmet"
    assert "D35 is 42693" in verdicts["total_liabilities_fy2025"].reason
    assert verdicts["cash_equivalents_fy2025"].status == "unmet"


async def test_the_untouched_input_of_a_real_task_meets_three_criteria():
    verdicts = await three_statement_verdicts("tasks/e-014/input.xlsx")
    assert [each.status for each in verdicts.values()] == ["met"] * 3 + ["unmet"] * 3
