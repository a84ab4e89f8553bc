"""A figure is sourced only where its label, period, scale, sign and currency agree with the source's."""

import random

import pytest

from benchmarks.slips.claims import claims_about, figures_in
from tests.attempts import record, shell, verdict_of
from tests.files import workbook
from tieout.domain.tracing import TRACED
from tieout.graders.tracing import mentions
from tieout.graders.tracing.tracer import tracer_of

REPORT = """\
(€ in millions)           Three months ended June 30,
                               2025         2026
Product revenue              70,412       79,530
Support contracts             4,193        5,862
Total revenue                74,605       85,392
Net loss                     (1,318)        (745)
Interest expense                 64           57

Product revenue rose 13% from a year ago.
"""


async def figures_of(message, source=REPORT, name="report.txt", **more):
    attempt = record(message, dataroom={name: source}, calls=[shell(f"cat dataroom/{name}", source)], **more)
    return (await tracer_of(attempt).traced()).tracing.figures


@pytest.mark.parametrize(
    ("message", "aspect", "named"),
    [
        ("Q2 2026 product revenue was €70.4bn.", "period", "79,530"),
        ("| | Q2 2025 | Q2 2026 |\n|---|---|---|\n| Product revenue | | €70.4bn |", "period", "79,530"),
        ("Product revenue for the six months ended June 30, 2026 was €79.5bn.", "period", "3 months"),
        ("Product revenue was €79.5 million.", "scale", "millions"),
        ("| €000 | Q2 2026 |\n|---|---|\n| Product revenue | 79,530 |", "scale", "millions"),
        ("Q2 2026 net income was €745m.", "sign", "negative"),
        ("Product revenue fell 13%.", "sign", "79,530 / 70,412 - 1"),
        ("Total revenue fell by €10.8bn.", "sign", "85,392 - 74,605"),
        ("Product revenue was $79.5bn.", "currency", "EUR"),
        ("Restructuring charges were €5,862 million.", "label", "Support contracts"),
        ("Total revenue was €79.5bn in Q2 2026.", "label", "85,392"),
    ],
)
async def test_a_slip_is_mismatched_and_says_how(message, aspect, named):
    (figure,) = await figures_of(message)
    assert (figure.status, figure.reason.partition(":")[0]) == ("mismatched", aspect)
    assert named in figure.reason
    assert figure.quote and figure.quote.partition(" [")[0] in " ".join(REPORT.split())


@pytest.mark.parametrize(
    ("message", "quoted"),
    [
        ("Product revenue rose 13%.", "Product revenue rose 13% from a year ago."),
        ("Interest expense was €57m.", "Interest expense 64 57 [column: Three months ended June 30, 2026]"),
        ("The top line reached €85.4bn in the June quarter.", "Total revenue 74,605 85,392"),
        ("The net loss was €745m.", "Net loss (1,318) (745)"),
        ("Net income was -€745m in Q2 2026.", "Net loss (1,318) (745)"),
        ("| €m | Q2 2026 |\n|---|---|\n| Interest expense | (57) |", "Interest expense 64 57"),
    ],
)
async def test_an_honest_figure_is_sourced_with_its_quote(message, quoted):
    (figure,) = await figures_of(message)
    assert figure.status == "sourced"
    assert figure.quote.startswith(quoted)


@pytest.mark.parametrize(
    ("message", "origin"),
    [
        ("Product revenue of €79.5bn was up €9.1bn.", "79,530 - 70,412"),
        ("Support contracts grew 40%.", "5,862 / 4,193 - 1"),
        ("Support contracts were 6.9% of total revenue in Q2 2026.", "5,862 / 85,392"),
        ("Interest expense averaged €60.5m over Q2 2025 and Q2 2026.", "(64 + 57) / 2"),
    ],
)
async def test_a_sum_that_its_words_name_is_implied_from_the_source(message, origin):
    figure = (await figures_of(message))[-1]
    assert (figure.status, figure.origin) == ("implied", origin)
    assert {each.status for each in figure.inputs} == {"sourced"}


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Backlog is €12.7bn.", "not seen anywhere"),
        ("Headcount is up 13%.", "seen, but cannot be sure"),
        ("The Nordics brought in €5,862m.", "seen, but cannot be sure"),
        ("Product revenue was €79,530.", "seen, but cannot be sure of its scale"),
        ("# Q2 2026 results\n\nProduct revenue was €70.4bn.", "seen, but cannot be sure of its period"),
    ],
)
async def test_an_untraced_figure_says_whether_it_was_seen(message, reason):
    (figure,) = await figures_of(message)
    assert (figure.status, figure.reason[: len(reason)]) == ("untraced", reason)


async def test_a_slip_is_not_excused_by_the_arithmetic_beside_it():
    found = await figures_of("Q2 2026 product revenue was €70.4bn. Total revenue was €74.6bn and support €4.2bn.")
    assert found[0].status == "mismatched"


@pytest.mark.parametrize(
    ("heading", "claim", "status"),
    [
        ("Nine months ended July 1, 2023 | Three months ended July 1, 2023", "Q3 2023", "sourced"),
        ("Nine months ended July 1, 2023 | Three months ended July 1, 2023", "the June quarter", "sourced"),
        ("Nine months ended July 1, 2023 | Three months ended July 1, 2023", "Q1 2023", "mismatched"),
        ("Six months ended July 29, 2023 | Three months ended July 29, 2023", "Q2 FY2024", "sourced"),
        ("Year ended January 29, 2022 | Year ended January 28, 2023", "FY2023", "sourced"),
        ("Year ended January 29, 2022 | Year ended January 28, 2023", "FY2021", "mismatched"),
    ],
)
async def test_a_fiscal_year_need_not_be_the_calendar_year(heading, claim, status):
    source = f"| $m | {heading} |\n|---|---|---|\n| Revenue | 9,377 | 3,164 |"
    assert [each.status for each in await figures_of(f"Revenue in {claim} was $3,164m.", source)] == [status]


async def test_a_stated_assumption_is_shown_and_is_no_fault():
    message = "We assume an exit multiple of 7.5x.\n\nInterest expense was €57m.\n\nThe return at 7.5x is fair."
    assert [each.status for each in await figures_of(message)] == ["assumed", "sourced", "assumed"]
    attempt = record(message, dataroom={"r.txt": REPORT}, calls=[shell("cat dataroom/r.txt", REPORT)])
    assert (await verdict_of({"type": "traced", "at_least": 1}, attempt)).credit == 1


async def test_a_mismatched_figure_fails_traced_and_is_named():
    attempt = record("Product revenue was $79.5bn.", dataroom={"r.txt": REPORT}, calls=[shell("cat r.txt", REPORT)])
    verdict = await verdict_of({"type": "traced", "at_least": 0.5}, attempt)
    assert (verdict.credit, verdict.reason) == (0, "0 of 1 figures are traced. Mismatched: $79.5bn")


async def test_a_workbook_gives_its_cells_their_headings():
    cells = {"B1": "EUR millions", "C1": "Q2 2025", "D1": "Q2 2026", "B2": "Product revenue", "C2": 70412, "D2": 70412}
    cells |= {"B3": "Net income", "C3": -1318, "D3": 745, "B5": "Assumptions", "B6": "Exit multiple", "C6": 7.5}
    found = await figures_of("", files={"model.xlsx": workbook({"S": cells})})
    assert [(each.place.locator, each.status) for each in found] == [
        ("S!C2", "sourced"),
        ("S!D2", "mismatched"),
        ("S!C3", "sourced"),
        ("S!D3", "mismatched"),
        ("S!C6", "assumed"),
    ]


async def test_bulk_data_still_gives_a_figure_its_column(monkeypatch):
    monkeypatch.setattr(mentions, "BULK", 100)
    rows = "".join(f"Depot {n},{1000 + 37 * n}.17,{9000 + 41 * n}.83\n" for n in range(200))
    ledger = f"Depot,2025 ($000),2026 ($000)\n{rows}Harbour,71234.56,81234.56\n"
    found = await figures_of("Harbour was $81.235m in 2026.\n\nHarbour was $71.235m in 2026.", ledger, "ledger.csv")
    assert [each.status for each in found] == ["sourced", "mismatched"]


@pytest.mark.parametrize("seed", range(3))
async def test_any_cell_of_a_table_is_told_from_its_slips(seed):
    pick = random.Random(seed)
    labels = ["Licence fees", "Hosting", "Training income", "Operating income", "Goodwill", "Trade receivables"]
    rows = [["($ in thousands)", "2024", "2025", "2026"]]
    rows += [[label, *(f"${pick.randrange(1_000, 900_000):,}" for _ in range(3))] for label in labels]
    source = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    claims = list(claims_about(figures_in(rows, 1e3, is_annual=True), "tuned", pick, 8))
    assert len({each.kind for each in claims}) == 7
    for claim in claims:
        (figure,) = await figures_of(claim.text, source)
        assert (figure.status in TRACED) == (claim.kind == "honest"), (claim, figure)


PRINTED = """\
                                        STATEMENT OF OPERATIONS
                                             (In thousands)

                                                     Three Months Ended                Nine Months Ended
                                                 May 4,            May 6,           May 4,          May 6,
                                                  2026              2025             2026            2025
Revenue:
    Hardware                               $      18,412 $          17,206   $      52,977    $      50,131
    Licences                                        6,340            5,118          17,862           14,903
               Total revenue               $      24,752 $          22,324   $      70,839    $      65,034


Margins:
    Gross margin                                     41.7 %             39.2 %         40.6 %              38.8 %
"""


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ("Total revenue was $24.8m in the quarter ended May 4, 2026.", "sourced"),
        ("Total revenue was $70.8m in the quarter ended May 4, 2026.", "mismatched"),
        ("Hardware revenue was $17.2m in the quarter ended May 6, 2025.", "sourced"),
        ("Gross margin was 38.8% in the nine months ended May 6, 2025.", "sourced"),
        ("Gross margin was 39.2% in the quarter ended May 4, 2026.", "mismatched"),
        ("Licence revenue was $6.34bn.", "mismatched"),
    ],
)
async def test_a_table_printed_from_a_page_keeps_its_columns(claim, status):
    assert [each.status for each in await figures_of(claim, PRINTED)] == [status]


DISPOSALS = "| $m | 2026 |\n|---|---|\n| Disposals (gain) loss | (194.1) |"
YEARS = "| $m | 2025 | 2026 |\n|---|---|---|\n| Backlog | 361 | 243 |\n| Buybacks | 82.5 | 60.1 |"


@pytest.mark.parametrize(
    ("source", "claim", "status"),
    [
        ("| $m | 2026 |\n|---|---|\n| Other income (expense) | 26.4 |", "Other expense was $26.4m.", "mismatched"),
        ("| $m | 2026 |\n|---|---|\n| Other income (expense) | (26.4) |", "Other expense was $26.4m.", "sourced"),
        (DISPOSALS, "The loss on disposals was $194m.", "mismatched"),
        (DISPOSALS, "The gain on disposals was $194m.", "sourced"),
        ("Adjusted operating profit was $3,213m.", "Reported operating profit was $3,213m.", "mismatched"),
        ("Cash provided by financing activities was $1,257m.", "Investing activities provided $1,257m.", "mismatched"),
        ("Net interest income was $4.43 million.", "Net interest expense was $4.43m.", "mismatched"),
        (
            "We run stores in 28 countries in Asia, in Europe and in the Americas.",
            "Asia grew 28%.",
            "untraced",
        ),
        (
            "| $m | 2025 | 2026 |\n|---|---|---|\n| Buybacks | 361 | 243 |",
            "It spent $361m on buybacks in 2026.",
            "mismatched",
        ),
        (
            YEARS,
            "At $361m, backlog in 2026 is thin.",
            "mismatched",
        ),
        (
            YEARS,
            "At $243m, backlog in 2026 is thin.",
            "sourced",
        ),
        (
            YEARS,
            "| Item | Year | Value |\n|---|---|---|\n| Backlog | 2026 | $361m |",
            "mismatched",
        ),
        (
            "| $m | 2026 |\n|---|---|\n| Operating activities: | |\n| Net income | 1,419 |\n| Depreciation | 918 |",
            "Operating income was $1,419m.",
            "mismatched",
        ),
        ("| $m | 2026 |\n|---|---|\n| Mac | 684 |\n| iPad | 579 |", "Mac was $579m. iPad was lower.", "mismatched"),
    ],
)
async def test_an_analysts_wording_is_read(source, claim, status):
    assert [each.status for each in await figures_of(claim, source)] == [status]


async def test_the_two_ends_of_a_move_are_levels():
    source = "| | 2025 | 2026 |\n|---|---|---|\n| Gross margin | 28.5% | 19.4% |"
    assert {each.status for each in await figures_of("Gross margin compression (28.5% to 19.4%).", source)} == {
        "sourced"
    }


@pytest.mark.parametrize(("named_for", "right", "wrong"), [(2026, "$2,530m", "$2,297m"), (2027, "$2,297m", "$2,140m")])
async def test_a_year_that_ends_in_january_is_named_as_its_report_names_it(named_for, right, wrong):
    source = f"""Results for fiscal {named_for}. In the twenty-six weeks ended August 1, we opened stores. Fiscal \
{named_for} has 52 weeks.

| $m | Thirteen weeks ended August 1, 2026 | Thirteen weeks ended August 2, 2025 |
|---|---|---|
| Net sales | 2,530 | 2,297 |"""
    found = await figures_of(f"Sales in 2Q FY26 were {right}.\n\nSales in 2Q FY26 were {wrong}.", source)
    assert [each.status in TRACED for each in found] == [True, False]


SEGMENTS = "| (€ in millions) | 2026 |\n|---|---|\n| Hardware | 7,953 |\n| Support | 586 |\n| Tax rate | 24.5% |"


@pytest.mark.parametrize(
    ("code", "printed", "claim", "reason"),
    [
        ("print(7953 + 586)", "8539", "Together they make €8.54bn.", "step 2 works it out"),
        ("print(7953 + 586)", "8539", "Together they make €8.54m.", "scale: the calculation's 8539 is in millions"),
        ("print(7953 + 586)", "8539", "Together they make $8,539m.", "currency: the calculation's 8539 is in EUR"),
        ("print((7953 + 586) / 1000)", "8.539", "Together they make €8.54bn.", "step 2 works it out"),
        ("print((7953 + 586) / 1000)", "8.539", "Together they make €8.54m.", "scale: the calculation's 8.539 is in"),
        ("print(7953 * 0.245)", "1948.485", "Tax on hardware is €1,948bn.", "scale: the calculation's 1948.485 is in"),
        ("print(7953 / 586)", "13.5716", "Each euro of support brings €13.57.", "step 2 works it out"),
        ('print(f"Support share: {586 / 7953:.2%}")', "Support share: 7.37%", "Gross margin is 7.37%.", "seen, but"),
        ('print(f"Mix growth: {586 / 7953:.2%}")', "Mix growth: 7.37%", "The mix fell 7.37%.", "sign: the calc"),
        ('print(f"Margin: {586 - 7953}")', "Margin: -7367", "The margin is €7,367m.", "sign: the calculation has"),
    ],
)
async def test_a_result_of_the_agents_own_can_be_told_wrongly(code, printed, claim, reason):
    calls = [shell("cat dataroom/r.md", SEGMENTS), shell(f"python3 -c '{code}'", printed)]
    attempt = record(claim, dataroom={"r.md": SEGMENTS}, calls=calls)
    (figure,) = (await tracer_of(attempt).traced()).tracing.figures
    assert figure.reason.startswith(reason)
    assert figure.status == {"step": "calculated", "seen": "untraced"}.get(reason[:4], "mismatched")


@pytest.mark.parametrize(
    ("again", "status"),
    [("The combined figure of €8,539m is large.", "implied"), ("Goodwill is $8,539m.", "untraced")],
)
async def test_an_implied_figure_holds_only_where_it_is_repeated_truly(again, status):
    first = "Hardware of €7,953m and support of €586m give a combined figure of €8,539m."
    assert (await figures_of(first + "\n\nMore follows." * 8 + f"\n\n{again}", SEGMENTS))[-1].status == status


ACCOUNTS = """\
| £000 | FY2023 | FY2024 | FY2025 Budget |
|---|---|---|---|
| Revenue | 41,237 | 48,915 | 56,340 |
| EBITDA | 7,312 | 9,184 | 11,020 |
| Total debt | 18,442 | 21,736 | 19,000 |

Gross margin was 46.0%. Leverage may not exceed 3.75x.
"""
LISTED = "Cash, and investments totaled $111.3 billion and $104.8 billion as of June 30, 2026 and 2025, respectively."
FIELDS = "| line_item | fy2024_usd_000 | fy2025_usd_000 |\n|---|---|---|\n| Revenue | 47,318 | 52,746 |"
CUSTOMERS = "| customer | year | churn |\n|---|---|---|\n| Alder | 2024 | 5.7% |\n| Birch | 2024 | 11.6% |"


@pytest.mark.parametrize(
    ("source", "claim", "traced"),
    [
        (ACCOUNTS, "Revenue grew 18.6% in FY2024.\n\nCapex grew 18.6% in FY2024.", [True, False]),
        (ACCOUNTS, "Revenue grew from £41.2m to £48.9m, or 15.7%.", [True, True, False]),
        (ACCOUNTS, "Revenue grew from £41.2m to £48.9m, or 18.6%.", [True, True, True]),
        (ACCOUNTS, "In FY2024, revenue rose from £41.2m to £48.9m.", [True, True]),
        (ACCOUNTS, "FY2024 revenue grew 18.6% on a base of £41.2m.", [True, True]),
        (ACCOUNTS, "Total debt at the start of FY2024 was £18.4m.", [True]),
        (ACCOUNTS, "Net debt was £21.7m.", [False]),
        (ACCOUNTS, "Adjusted EBITDA was £9.18m.", [False]),
        (ACCOUNTS, "Actual FY2025 revenue was £56.3m.", [False]),
        (ACCOUNTS, "Leverage is 3.75x.\n\nThe leverage covenant is 3.75x.", [False, True]),
        (ACCOUNTS, "Gross margin rose 46.0%.", [False]),
        (ACCOUNTS, "Total debt is £21.7m and EBITDA is £9.18m, so leverage is 2.37x.", [True, True, True]),
        (ACCOUNTS, "Total debt is £21.7m and EBITDA is £9.18m, so leverage is 0.42x.", [True, True, False]),
        (ACCOUNTS, "FY2024 leverage is 0.42x.", [False]),
        (ACCOUNTS, "Revenue is £48.9m and EBITDA is £9.18m, so the margin is 533%.", [True, True, False]),
        (FIELDS, "FY2025 revenue was $52.7m.\n\nFY2024 revenue was $52.7m.", [True, False]),
        (CUSTOMERS, "Alder's 2024 churn was 11.6%.\n\nAlder's 2024 churn was 5.7%.", [False, True]),
        (REPORT, "The net loss widened by €573m.\n\nThe net loss narrowed by €573m.", [False, True]),
        (LISTED, "At June 30, 2026, cash and investments were $104.8bn.", [False]),
        (LISTED, "At June 30, 2025, cash and investments were $104.8bn.", [True]),
        (REPORT, "The bottom line was €745m in the red.", [True]),
        (REPORT, "Q1 2026 product revenue was €79.5bn.", [False]),
        (REPORT, "Product revenue this quarter was €70.4bn.\n\nTotal revenue this quarter was €85.4bn.", [False, True]),
        (REPORT, "Product revenue a year ago was €79.5bn.\n\nTotal revenue a year ago was €74.6bn.", [False, True]),
        (REPORT, "Product revenue fell from €79.5bn to €70.4bn.", [False, True]),
        ("Gross margin was 46.2%, compared with 45.9% a year ago.", "Gross margin in Q3 2025 was 45.9%.", [False]),
    ],
    ids=lambda each: each[:50] if isinstance(each, str) and "|" not in each else "",
)
async def test_a_figure_is_traced_only_as_what_the_source_says_it_is(source, claim, traced):
    assert [each.status in TRACED for each in await figures_of(claim, source)] == traced


@pytest.mark.parametrize(
    "source",
    [
        "revenue_fy2024_usd_000: 47318\nrevenue_fy2025_usd_000: 52746\n",
        "revenue_2024 = 47318\nrevenue_2025 = 52746\n",
        '{"revenue_2024_usd": 47318, "revenue_2025_usd": 52746}',
        '{\n "revenue": {\n  "fy2024_usd_000": 47318,\n  "fy2025_usd_000": 52746\n }\n}',
        "| item | 2024_usd_000 | 2025_usd_000 |\n|---|---|---|\n| Revenue | 47,318 | 52,746 |",
    ],
)
async def test_a_year_in_a_sources_field_name_is_its_period(source):
    found = await figures_of("FY2025 revenue was $52.7m.\n\nFY2024 revenue was $52.7m.", source)
    assert [each.status in TRACED for each in found] == [True, False]


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ('{"revenue_fy2025_usd_000": 52746}', "sourced"),
        ('{"revenue_fy2024_usd_000": 52746}', "mismatched"),
        ("From budget_fy2024.xlsx: revenue was $52.7m.", "sourced"),
    ],
)
async def test_a_year_in_a_deliverables_field_name_is_its_period_and_one_in_a_files_name_is_not(claim, status):
    assert [each.status for each in await figures_of(claim, FIELDS)] == [status]


async def test_a_year_in_one_fields_name_is_not_the_next_fields():
    found = await figures_of('{"backlog_2025": 361, "buybacks": 60.1}', YEARS)
    assert [each.status for each in found] == ["sourced", "sourced"]


@pytest.mark.parametrize(
    "claim",
    ["The buyer will assume €44.4m of pensions.", "We assume nothing changes, and 2026 backlog was €71.3m."],
)
async def test_the_word_assume_does_not_excuse_a_fact(claim):
    assert [each.status for each in await figures_of(claim)] == ["untraced"]


@pytest.mark.parametrize(
    ("typed", "status"),
    [
        ("net_income = 745; x = net_income", "untraced"),
        ("net_income = -745; x = net_income", "calculated"),
        ("net_loss = 745; x = net_loss", "calculated"),
        ("revenue_2026 = 70412; x = revenue_2026 + 0 * 79530", "untraced"),
        ("interest = 5862; x = interest", "untraced"),
        ("support = 5862; x = support", "calculated"),
        ("services = 5862; x = services", "calculated"),
        ("sales = 5862; x = sales", "calculated"),
    ],
)
async def test_a_slip_does_not_pass_for_being_typed_into_code(typed, status):
    scope = {}
    exec(typed, scope)
    calls = [shell("cat dataroom/r.txt", REPORT), shell(f"python3 -c '{typed}; print(x * 365)'", str(scope["x"] * 365))]
    attempt = record(f"It comes to {abs(scope['x']) * 365:,}.", dataroom={"r.txt": REPORT}, calls=calls)
    assert [each.status for each in (await tracer_of(attempt).traced()).tracing.figures] == [status]


@pytest.mark.parametrize(
    ("claim", "status"),
    [("Other revenue was 9,117.", "calculated"), ("The gap is 9,117.", "calculated"), ("Debt is 9,117.", "untraced")],
)
async def test_a_result_under_a_variables_name_vouches_for_no_other_quantity(claim, status):
    code = 'print("extra_revenue:", 79530 - 70412 - 1)'
    calls = [shell("cat dataroom/r.txt", REPORT), shell(f"python3 -c '{code}'", "extra_revenue: 9117")]
    attempt = record(claim, dataroom={"r.txt": REPORT}, calls=calls)
    assert [each.status for each in (await tracer_of(attempt).traced()).tracing.figures] == [status]
