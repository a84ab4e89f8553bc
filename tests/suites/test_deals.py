"""The `deals` suite: its bytes, its finance, and what its rubrics say of right and wrong work."""

import os
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import brentq

from tieout.adapters.tasks.benchmark import Benchmark
from tieout.adapters.tasks.files import digest_files, list_files
from tieout.domain.records import digest
from tieout.domain.rubric import Criterion
from tieout.domain.tracing import FAULTS
from tieout.graders.checks import load_check
from tieout.graders.figures import find_figures
from tieout.suites.deals.demo.analysts import hasty, trusting
from tieout.suites.deals.documents import DealTable
from tieout.suites.deals.rubric import criteria, instruction
from tieout.suites.deals.slips import slips_in
from tieout.suites.deals.solution import reference_solution, steps
from tieout.suites.deals.suite import Deals
from tieout.suites.deals.terms import as_term

DEALS = Deals(count=120, seed=7).deals()
YEARS = range(2026, 2031)


def test_the_cache_drops_only_what_has_long_been_unused(tmp_path):
    class Empty(Benchmark):
        seed: int

        def write_tasks(self, folder):
            (folder / "task").mkdir()

    unused, used_again, recent = (Empty(seed=seed).cached_tasks(tmp_path) for seed in range(3))
    for folder in (unused, used_again):
        os.utime(folder, (0, 0))
    assert Empty(seed=1).cached_tasks(tmp_path) == used_again
    assert set(unused.parent.iterdir()) == {used_again, recent}


def test_the_bytes_are_the_same_on_every_run_and_machine(tmp_path):
    """A change here gives every user's attempts new ids, so that they would be run and paid for again."""
    Deals(count=4).write_tasks(tmp_path)
    assert digest(digest_files(list_files(tmp_path)))[:16] == "8cf77bd3b92df0b8"


def test_a_larger_count_adds_deals_and_another_seed_changes_them():
    assert [each.givens for each in Deals(count=3, seed=7).deals()] == [each.givens for each in DEALS[:3]]
    assert Deals(count=1, seed=8).deals()[0].givens != DEALS[0].givens
    assert len({deal.name for deal in DEALS}) == len(DEALS)


def test_a_term_is_spelled_with_the_brackets_that_it_needs():
    two, three = as_term(2), as_term(3)
    term = (two**three) ** 2 / (three * two) - (1 - two) * (three + 1)
    assert (term.spelled(), term.value) == ("(2 ** 3) ** 2 / (3 * 2) - (1 - 2) * (3 + 1)", 64 / 6 + 4)


def test_every_deal_has_the_promised_shape_and_gives_nothing_away():
    for deal in DEALS:
        rubric, request = criteria(deal), instruction(deal)
        assert len({each["text"] for each in rubric}) == len(rubric) >= 60
        assert {each.get("dimension", "output") for each in rubric} == {"output", "workflow", "judgment"}
        assert len(deal.documents) == 19
        assert {PurePosixPath(each.path).suffix for each in deal.documents} == {
            ".xlsx",
            ".docx",
            ".eml",
            ".pdf",
            ".csv",
        }
        assert 220 <= len(request.split()) <= 260
        assert all(f"`{key}`" in request for key in deal.lines)
        assert deal.places.keys() == deal.givens.keys()
        tables = [block for each in deal.documents for block in each.blocks if isinstance(block, DealTable)]
        assert all(len({len(row) for row in table.rows}) == 1 for table in tables)
        for each in (each for each in rubric if "expected" in each.get("check", {})):
            assert not load_check(each["check"]).answer_in(request.partition("\n")[0], Criterion(**each))
    for deal in DEALS[:4]:
        typed = {each.number for each in find_figures(reference_solution(deal))}
        assert not typed & {each.number for each in deal.givens.values() if each.number % 1 and each.number > 1}


def test_each_familys_answer_is_sometimes_yes_and_sometimes_no():
    answers = Counter((deal.name.partition("-")[0], deal.request.margin.value >= 0) for deal in DEALS)
    assert len(answers) == 8, answers


def sources(deal):
    """The documents' figures, and what all families work out from them. Nothing here uses the model's own sums."""
    given = SimpleNamespace(**{key: figure.value for key, figure in deal.givens.items()})
    for row in ("forecast_revenue", "margin_gain", "forecast_depreciation", "forecast_capex", "working_capital_build"):
        setattr(given, row, np.array([deal.givens[f"{row}_{year}"].value for year in YEARS]))
    given.reported = given.operating_profit + given.depreciation
    given.addbacks = given.one_off_costs + given.excess_owner_pay + given.system_costs_accepted
    given.ebitda = given.reported + given.addbacks - given.capitalised_repairs
    margins = given.ebitda / given.audited_revenue + given.margin_gain / 100
    given.earnings = given.forecast_revenue * margins - given.new_annual_cost
    given.tax = given.tax_rate / 100
    profit = (given.earnings - given.forecast_depreciation) * (1 - given.tax)
    given.unlevered = profit + given.forecast_depreciation - given.forecast_capex - given.working_capital_build
    given.price = given.headline_price - given.late_closing_reduction
    debt = given.term_loan + given.private_notes + given.revolver_drawn + given.finance_leases
    given.net_debt = debt - given.cash + given.restricted_cash
    given.working_capital = given.receivables + given.inventory - given.payables
    return given


def test_a_dcf_is_the_sum_of_its_cash_flows_over_centuries():
    for deal in DEALS[0::4]:
        given = sources(deal)
        gearing, growth = given.target_debt_share / 100, given.terminal_growth / 100
        beta = given.asset_beta * (1 + (1 - given.tax) * gearing / (1 - gearing))
        equity = given.risk_free_rate + beta * given.equity_risk_premium + given.size_premium
        wacc = (equity * (1 - gearing) + given.cost_of_borrowing * (1 - given.tax) * gearing) / 100
        grown = (1 + growth) ** np.arange(500)
        balances = (given.working_capital + given.working_capital_build.sum()) * grown
        later = (given.unlevered[-1] + given.working_capital_build[-1]) * grown[1:] - np.diff(balances)
        flows = np.concatenate([[0], given.unlevered, later])
        assert deal["dcf_value"].value == pytest.approx((flows / (1 + wacc) ** np.arange(len(flows))).sum())
        assert 5 < deal["dcf_value"].value / given.ebitda < 13


def test_the_bridge_accounts_for_all_of_the_price():
    for deal in DEALS[1::4]:
        given = sources(deal)
        earlier = sum(
            sign * getattr(given, f"{account}_q{quarter}")
            for account, sign in (("receivables", 1), ("inventory", 1), ("payables", -1))
            for quarter in (1, 2, 3)
        )
        lost = given.insolvent_balance - given.allowance_held + given.discontinued_stock - given.scrap_value
        shortfall = (earlier + given.working_capital) / 4 - (given.working_capital - lost)
        pension = (given.pension_obligation - given.pension_assets) * (1 - given.tax)
        others = given.unpaid_sales_tax + given.sale_bonuses * (1 + given.payroll_tax / 100)
        seller = deal["cash_to_seller"].value / (1 - given.escrow_share / 100)
        assert seller + given.net_debt + pension + others + shortfall == pytest.approx(given.price)


def test_the_loan_passes_every_limit_and_a_dollar_more_would_not():
    def passes(given, loan):
        covenant = given.ebitda - given.addbacks + min(given.addbacks, given.reported * given.addback_cap / 100)
        interest = loan * (max(given.base_rate, given.base_rate_floor) + given.credit_spread) / 100
        return (
            loan / covenant <= given.maximum_leverage
            and covenant / interest >= given.minimum_interest_cover
            and given.unlevered[0] / (interest + loan * given.amortisation_rate / 100) >= given.minimum_dscr
            and loan / given.price * 100 <= given.maximum_ltv
        )

    for deal in DEALS[2::4]:
        given, loan = sources(deal), deal["loan"].value
        assert (passes(given, loan - 1e-6), passes(given, loan + 1e-6)) == (True, False)
        funds = given.price + loan * given.arrangement_fee_rate / 100 + given.buyer_costs
        assert loan + deal["sponsor_equity"].value == pytest.approx(funds)


def test_the_buyouts_irr_discounts_its_proceeds_to_its_equity():
    for deal in DEALS[3::4]:
        given = sources(deal)
        senior, notes = given.ebitda * given.senior_leverage, given.ebitda * given.pik_leverage
        raised = senior * (1 - given.senior_fee_rate / 100) + notes * (1 - given.pik_fee_rate / 100)
        equity = given.price + given.advisory_costs - raised
        for flow in given.unlevered:
            senior -= flow - senior * given.senior_rate / 100 * (1 - given.tax)
            notes *= 1 + given.pik_rate / 100
        assert senior > 0
        gain = min(given.price / given.ebitda, given.long_run_multiple) * given.earnings[-1] - senior - notes - equity
        flows = [equity + gain * (1 - given.management_share / 100), 0, 0, 0, 0, -equity]
        assert deal["irr_pct"].value == pytest.approx((1 / brentq(partial(np.polyval, flows), 0.1, 2) - 1) * 100)


def unmet(attempt):
    return {each["criterion"]: each for each in attempt["verdicts"] if each["status"] != "met"}


def untraced(attempt):
    return {each["text"] for each in attempt["figures"] if each["status"] == "untraced"}


async def test_each_familys_reference_earns_every_check(lab):
    attempts = await lab.run_all("oracle", tasks=[{"benchmark": "deals", "count": 4, "seed": 7, "judged": False}])
    assert [(unmet(each), untraced(each)) for each in attempts] == [({}, set())] * 4


async def test_an_analysts_slip_shows_as_what_it_is(lab):
    def agent(analyst):
        *working, last = (step.command for step in analyst(DEALS[0]))
        command = "\n".join(["{", *working, "} >&2", last])
        return {"name": analyst.__name__, "harness": "command", "command": command}

    tasks = [{"benchmark": "deals", "count": 1, "seed": 7, "judged": False}]
    took_the_cfos_word, skimmed = await lab.run_all(agent(trusting), agent(hasty), tasks=tasks)
    beneath = unmet(took_the_cfos_word)
    assert beneath.pop("ebitda")["roots"] == ["ebitda"]
    assert len(beneath) >= 20
    assert all((each["roots"], each["follows_own_figures"]) == (["ebitda"], True) for each in beneath.values())
    assert untraced(took_the_cfos_word) == set()

    funnel = dict(skimmed["funnel"])
    assert funnel.pop("legal/purchase-agreement.docx") == "opened but not used"
    assert set(funnel.values()) == {"used"}
    invented, worth = re.search(r"should add (\S+) a year.* worth (\S+m)\.", skimmed["final_message"]).groups()
    figures = {each["text"]: each for each in skimmed["figures"]}
    assert {invented, worth} <= untraced(skimmed)
    assert f"rests on {invented.strip('$m').rstrip('0')}" in figures[worth]["reason"]
    slips = {each.figure for each in slips_in(DEALS[0]).values()}
    assert slips <= figures.keys()
    assert {text for text, each in figures.items() if each["status"] in FAULTS} <= {invented, worth, *slips}

    explained = lab.tieout("explain", skimmed["id"], "--figure", worth).stdout
    assert re.search(rf"^{re.escape(worth)} in final message is untraced: step 2$", explained, re.MULTILINE)
    assert re.search(r"^├─ \S+ \(synergies\) is untraced$", explained, re.MULTILINE)
    assert "(operating_profit) is sourced: financial/audited-accounts.pdf" in explained


def rerun(deal, read, changed="", factor=1.0):
    """The analyst's own sums on what it read, with one variable changed as soon as it is set."""

    def moved(key, value):
        return value * factor + 0.001 if key == changed else value

    names = {key: moved(key, value) for key, value in read.items()}
    for key, expression in re.findall(r"(?m)^(\w+) = (?!row\(|after\(|\{)(.*)", steps(deal)[3].command):
        names[key] = moved(key, eval(expression, {}, names))
    return names


def feeds(deal, read, changed, key):
    # A limit that does not bind moves the result only when it is moved far enough.
    for factor in (1.5, 1e-3, 1e3, -1e3):
        with suppress(ArithmeticError, TypeError):
            if rerun(deal, read, changed, factor)[key] != rerun(deal, read)[key]:
                return True
    return False


@pytest.mark.parametrize("last", ["", "rm model.xlsx"], ids=["by its workbook", "by its script"])
async def test_each_listed_input_of_the_careful_analysts_figures_really_feeds_it(lab, last):
    Deals(count=4, seed=7, judged=False).write_tasks(lab.folder / "deals")
    for script in lab.folder.glob("deals/*/solution/solve.sh"):
        script.write_text(f"{script.read_text()}\n{last}\n")
    for attempt in await lab.run_all("oracle", tasks=["deals"]):
        deal = next(each for each in DEALS[:4] if attempt["task"].endswith(each.name))
        printed = re.findall(r"(?m)^(\w+): ([-\d.]+)$", attempt["steps"][-1]["tool_calls"][0]["result"])
        read = {key: float(value) for key, value in printed if key in deal.givens}
        cells = {f"Inputs!B{row}": key for row, key in enumerate(read, 1)}
        cells |= {f"Model!B{row}": key for row, key in enumerate(deal.lines, 1)}

        def key_of(entry, cells=cells):
            name = entry["name"] or entry["origin_place"]["locator"]
            return cells.get(name, name)

        chain = attempt["chain"]
        groups = [(each, each["inputs"]) for each in attempt["figures"] if each["status"] == "calculated"]
        assert len(groups) > 30
        assert [each["text"] for each in attempt["figures"] if each["status"] in FAULTS] == []
        for inputs in [*(each["inputs"] for each in attempt["figures"]), *chain]:
            groups += [(each, chain[each["link"]]) for each in inputs if each["link"] is not None]
        assert all(inputs for _, inputs in groups)
        pairs = {(key_of(each), key_of(entry)) for entry, inputs in groups for each in inputs}
        assert [pair for pair in pairs if not feeds(deal, read, *pair)] == []
