"""Modelling: a five-year buyout, from sources and uses through the debt schedule to the sponsor's return."""

from tieout.suites.deals.deal import Deal, DealRequest
from tieout.suites.deals.documents import Block, DealDocument, millions, percent, times
from tieout.suites.deals.sale import YEARS, forecast_ebitda
from tieout.suites.deals.terms import ModelTerm, greatest, least


def add_modelling(deal: Deal) -> DealRequest:
    _financing(deal)
    _exit_papers(deal)
    equity = _sources_and_uses(deal)
    irr = _returns(deal, equity, _debt_schedule(deal))
    return DealRequest(
        f"We plan a leveraged buyout of {deal.company}. Build the model for the investment committee: sources and "
        "uses, five years of cash flow and debt paydown, and an exit at the end of FY2030. Show what the fund earns "
        "after management's share, and say whether that clears our hurdle.",
        ["irr_pct", "money_multiple_x", "sponsor_equity", "exit_equity"],
        irr - deal["hurdle_irr"],
        "the return clears the fund's hurdle",
        "the return falls short of the fund's hurdle",
        "the return rests on the exit multiple and on margin gains that are yet to be made",
    )


def _financing(deal: Deal) -> None:
    senior = deal.given("senior_leverage", times(deal.draw(3.5, 4.25, 0.25)))
    rate = percent(deal.draw(7.5, 8.75, 0.25), 2)
    junior = deal.given("pik_leverage", times(deal.draw(0.75, 1.25, 0.25)))
    tranches = deal.table(
        "Commitments",
        ["", "Times adjusted EBITDA", "Fixed rate", "Fee"],
        ["Senior loan", senior, rate, deal.given("senior_fee_rate", percent(deal.draw(2, 2.75, 0.25), 2))],
        [
            "PIK notes",
            junior,
            deal.given("pik_rate", percent(deal.draw(11.5, 13.5, 0.25), 2)),
            deal.given("pik_fee_rate", percent(deal.draw(3, 3.5, 0.25), 2)),
        ],
    )
    terms: list[Block] = [
        "19 January 2026. Both tranches are sized on FY2025 EBITDA as the accountants' findings support it.",
        tranches,
        "All free cash flow repays the senior loan at each year end. Interest on the notes is added to them yearly.",
        "The lenders may raise the senior rate in syndication.",
    ]
    deal.add(DealDocument("financing/commitment-letter.pdf", "Commitment letter", terms), "the committed financing")
    deal.given("senior_rate", percent(rate.number + deal.draw(0.5, 1, 0.25), 2))
    deal.given("advisory_costs", millions(deal["headline_price"].value * deal.draw(0.015, 0.025), 2))
    news = [
        "Syndication closed today, and the lenders used their right to flex. The senior loan is now fixed at "
        "{senior_rate}. Nothing else has moved.",
        "Our own advisers' bills will come to {advisory_costs}, payable at closing.",
    ]
    email = DealDocument("emails/syndication.eml", "Syndication", news, "Capital markets desk", "2026-01-30")
    deal.add(email, "the senior rate after syndication", "senior_rate")


def _exit_papers(deal: Deal) -> None:
    usual = deal.given("long_run_multiple", times(deal.draw(7.5, 9.5), 1))
    hurdle = deal.given("hurdle_irr", percent(deal.draw(15, 18, 1)))
    guidance = deal.table(
        "Guidance",
        ["Item", "Value"],
        ["Sector multiple today", times(usual.value + deal.draw(1, 2), 1)],
        ["Sector multiple over the cycle", usual],
        ["Hurdle for buyouts, gross IRR", hurdle],
        ["Hurdle for growth capital, gross IRR", percent(hurdle.value + 5)],
    )
    rule = "Exit at the lower of our entry multiple and the sector's multiple over the cycle."
    deal.add(
        DealDocument("fund/return-guidance.xlsx", "Return guidance", [rule, guidance]), "the fund's guidance on exits"
    )
    deal.given("management_share", percent(deal.draw(8, 12, 0.5)))
    plan = [
        "At an exit, management receives {management_share} of the amount by which the equity proceeds exceed the "
        "fund's investment. Management invests nothing.",
        f"Management had asked for {percent(deal.draw(14, 16, 0.5))} of all proceeds, which was declined.",
    ]
    deal.add(DealDocument("fund/incentive-plan.docx", "Incentive plan", plan), "management's share", "management_share")


def _sources_and_uses(deal: Deal) -> ModelTerm:
    senior = deal.line("senior_loan", "The senior loan at closing", deal["ebitda"] * deal["senior_leverage"])
    notes = deal.line("pik_notes", "The amount of PIK notes at closing", deal["ebitda"] * deal["pik_leverage"])
    fees = (senior * deal["senior_fee_rate"] + notes * deal["pik_fee_rate"]) / 100
    fees = deal.line("financing_fees", "The total of financing fees", fees)
    uses = deal.line("total_uses", "The total of uses of funds", deal["purchase_price"] + fees + deal["advisory_costs"])
    return deal.line("sponsor_equity", "The fund's equity at closing", uses - senior - notes)


def _debt_schedule(deal: Deal) -> ModelTerm:
    """Returns all that is owed at the exit."""
    balance = deal["senior_loan"]
    for year in YEARS:
        ebitda = forecast_ebitda(deal, year)
        interest = balance * deal["senior_rate"] / 100
        if year == YEARS[0]:
            why = "the senior rate is the one set in syndication, and not the commitment letter's"
            interest = deal.line(f"interest_{year}", f"FY{year} cash interest", interest, why)
        tax = greatest(0, ebitda - deal[f"forecast_depreciation_{year}"] - interest) * deal["tax_rate"] / 100
        flow = ebitda - interest - tax - deal[f"forecast_capex_{year}"] - deal[f"working_capital_build_{year}"]
        flow = deal.line(f"cash_flow_{year}", f"FY{year} free cash flow after interest and tax", flow)
        balance = deal.line(f"senior_loan_{year}", f"The senior loan at the end of FY{year}", balance - flow)
    notes = deal["pik_notes"] * (1 + deal["pik_rate"] / 100) ** len(YEARS)
    deal.method.append(
        "Model a buyout as if it closed on 31 December 2025, whatever the legal closing date, with existing debt "
        "repaid from the price and no opening cash. Interest is on opening balances. Tax is on EBITDA less "
        "depreciation and cash interest; take no relief for PIK interest or fees. The exit is on FY2030 EBITDA, "
        "with no costs."
    )
    return balance + deal.line("pik_notes_2030", "The amount of PIK notes at the exit", notes)


def _returns(deal: Deal, equity: ModelTerm, debt: ModelTerm) -> ModelTerm:
    def incentive(proceeds: ModelTerm) -> ModelTerm:
        return greatest(0, proceeds - equity) * deal["management_share"] / 100

    def yearly(multiple: ModelTerm) -> ModelTerm:
        return (multiple ** (1 / len(YEARS)) - 1) * 100

    earnings = deal["ebitda_2030"]
    why = "the exit multiple follows the fund's guidance, and not the seller's bankers or today's market"
    multiple = least(deal["entry_multiple_x"], deal["long_run_multiple"])
    multiple = deal.line("exit_multiple_x", "The exit multiple", multiple, why)
    value = deal.line("exit_value", "Enterprise value at the exit", multiple * earnings)
    deal.line("exit_leverage_x", "All debt over EBITDA at the exit", debt / earnings)
    proceeds = deal.line("exit_equity", "Equity value at the exit", value - debt)
    why = "management shares only in the gain, at the agreed rate"
    paid = deal.line("management_payout", "Management's payout", incentive(proceeds), why)
    money = deal.line("money_multiple_x", "The fund's multiple of money", (proceeds - paid) / equity)
    lower = proceeds - earnings
    deal.line("lower_exit_irr_pct", "The IRR on an exit one turn lower", yearly((lower - incentive(lower)) / equity))
    return deal.line("irr_pct", "The fund's IRR", yearly(money))
