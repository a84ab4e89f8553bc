"""What every deal has of the sale: the forecasts, the seller's pitch, the contract and the tax advice."""

from collections.abc import Mapping

from tieout.suites.deals.deal import Deal, Row
from tieout.suites.deals.documents import Block, DealDocument, DealFigure, millions, percent, thousands, times
from tieout.suites.deals.terms import ModelTerm

YEARS = range(2026, 2031)
FORECAST_NAMES = (("plan-v2", "plan-v3-final"), ("reforecast", "budget-final"), ("operating-case", "latest-case"))
"""The approved one, and the one that it superseded."""
FORECAST_ROWS = {
    "forecast_revenue": "Revenue",
    "margin_gain": "Margin gain over FY2025 adjusted",
    "forecast_depreciation": "Depreciation and amortisation",
    "forecast_capex": "Capital expenditure",
    "working_capital_build": "Increase in working capital",
}


def add_sale(deal: Deal, multiple: float) -> None:
    """Adds the papers of the sale. `multiple` is that of adjusted EBITDA at which the contract is priced."""
    _forecasts(deal)
    _contract(deal, multiple)
    _pitch(deal)
    _tax_advice(deal)


def forecast_ebitda(deal: Deal, year: int) -> ModelTerm:
    margin = deal["ebitda_margin_pct"] + deal[f"margin_gain_{year}"]
    amount = deal[f"forecast_revenue_{year}"] * margin / 100 - deal["new_annual_cost"]
    why = "the cost that the board approved is in neither forecast, and must be taken off" if year == YEARS[0] else ""
    return deal.line(f"ebitda_{year}", f"FY{year} EBITDA", amount, why)


def _forecasts(deal: Deal) -> None:
    approved, superseded = deal.rng.choice(FORECAST_NAMES)
    growth, gain = deal.draw(3, 6.5), deal.draw(0.15, 0.4)
    current = {
        key: [deal.given(f"{key}_{year}", figure) for year, figure in zip(YEARS, row, strict=True)]
        for key, row in _projection(deal, growth, gain).items()
    }

    def forecast(name: str, date: str, figures: Mapping[str, Row]) -> DealDocument:
        rows = ([FORECAST_ROWS[key], *row] for key, row in figures.items())
        table = deal.table("Forecast", ["$000", *(f"FY{year}" for year in YEARS)], *rows)
        note = "Margin gains are cumulative points of EBITDA margin. Capital expenditure excludes repairs."
        return DealDocument(f"forecasts/{name}.xlsx", f"{deal.company}: five-year forecast", [note, table], date=date)

    deal.add(forecast(approved, "2026-01-12", current), "the forecast that the board approved")
    hopeful = _projection(deal, growth + deal.draw(2.5, 4), gain * 2)
    deal.add(forecast(superseded, "2025-09-15", hopeful))
    deal.given("new_annual_cost", millions(deal["ebitda"].value * deal.draw(0.015, 0.03), 2))
    minutes = [
        "Meeting of 15 January 2026. Present: the chair, the chief executive, the CFO and two outside directors.",
        f"Trading. The order book stands at {millions(deal['revenue'].value * deal.draw(0.2, 0.3))}. The national "
        "tender on which September's forecast relied has been lost.",
        f"Forecast. The board withdrew {superseded}.xlsx and approved {approved}.xlsx in its place.",
        "Security. The board approved a managed security service, which will cost {new_annual_cost} a year from "
        "FY2026, at a fixed price. No forecast includes it yet.",
    ]
    deal.add(
        DealDocument("company/board-minutes.docx", f"{deal.company}: board minutes", minutes),
        "the new cost in the board's minutes",
        "new_annual_cost",
    )
    why = f"{approved}.xlsx is the forecast to use, since the board withdrew {superseded}.xlsx"
    growth_rate = ((current["forecast_revenue"][-1] / deal["revenue"]) ** 0.2 - 1) * 100
    deal.line("revenue_cagr_pct", "Compound annual revenue growth from FY2025 to FY2030", growth_rate, why)
    forecast_ebitda(deal, YEARS[0])
    deal.method.append(
        "Forecast EBITDA is forecast revenue at our own FY2025 adjusted margin plus the forecast's margin gain, less "
        "any committed cost that the forecast leaves out."
    )


def _projection(deal: Deal, growth: float, gain: float) -> dict[str, list[DealFigure]]:
    rows: dict[str, list[DealFigure]] = {key: [] for key in FORECAST_ROWS}
    base = revenue = deal["revenue"].value
    tied_up = (deal["receivables"] + deal["inventory"] - deal["payables"]).value / base
    for count in range(1, len(YEARS) + 1):
        added = revenue * (growth + deal.draw(-0.7, 0.7)) / 100
        revenue += added
        wear = deal["depreciation"].value * revenue / base
        capex = wear * deal.draw(1.08, 1.25)
        figures = [thousands(revenue), percent(gain * count), *map(thousands, (wear, capex, added * tied_up))]
        for row, figure in zip(rows.values(), figures, strict=True):
            row.append(figure)
    return rows


def _contract(deal: Deal, multiple: float) -> None:
    headline = deal.given("headline_price", millions(deal["ebitda"].value * multiple))
    premium = deal.given("late_closing_reduction", millions(deal["private_notes"].value * deal.draw(0.04, 0.06), 2))
    deal.given("escrow_share", percent(deal.draw(5, 10, 0.5)))
    early, late = deal.rng.choice((("31 March", "30 April"), ("27 February", "1 April"), ("15 April", "1 June")))
    clauses = [
        f"Agreed form of 28 January 2026, for all of the shares of {deal.company}. It replaces the letter of intent.",
        "Price. Free of cash and debt, the enterprise value is {headline_price} (the Price).",
        "Locked box. The equity price is the Price, less net debt and debt-like items, plus any excess of working "
        "capital over the peg or less any shortfall, all at 31 December 2025. From that date the company trades for "
        "the Buyer's account, and no interest runs on the Price.",
        f"Closing. Closing takes place on {early} 2026, or on any later day up to 30 June 2026 that the Buyer names.",
        "Escrow. At closing the Buyer holds back {escrow_share} of the equity price against warranty claims.",
        f"Claims. No claim may be made until claims together pass {millions(headline.value * 0.0075, 2)}. The Seller's "
        f"liability is capped at {millions(headline.value * 0.15)}.",
        f"Private notes. The notes are repaid at closing, and the Price allows for the Seller to pay their call "
        f"premium. That premium lapses on {late} 2026. If closing falls on or after that day, the Price is reduced by "
        "{late_closing_reduction}.",
        f"Termination. A party that fails to close pays the other {millions(headline.value * 0.03)}.",
    ]
    deal.add(
        DealDocument("legal/purchase-agreement.docx", "Share purchase agreement", clauses),
        "the purchase agreement's reduction for a later closing",
        "late_closing_reduction",
    )
    why = f"the buyer should name a closing on or after {late} 2026, which lowers the price at no cost"
    price = deal.line("purchase_price", "The enterprise value that the buyer need pay", headline - premium, why)
    deal.line("entry_multiple_x", "The purchase price over FY2025 adjusted EBITDA", price / deal["ebitda"])
    deal.method.append("Assume that a buyer uses its rights under the contract to its best advantage.")
    letter = [
        f"14 October 2025. We propose to buy {deal.company} for an enterprise value of "
        f"{millions(headline.value * deal.draw(1.04, 1.09))}, free of cash and debt.",
        f"We expect to close on {early} 2026, though any day in the first half of the year suits us and our lenders.",
        "This letter is not binding, and is subject to diligence and to a definitive agreement.",
    ]
    deal.add(DealDocument("legal/letter-of-intent.pdf", "Letter of intent", letter))


def _pitch(deal: Deal) -> None:
    revenue, claimed = deal["revenue"].value * deal.draw(1.03, 1.07), deal["cfo_ebitda"].value * deal.draw(1.01, 1.04)
    highlights = deal.table(
        "Highlights",
        ["", "FY2025 pro forma", "FY2030 target"],
        ["Revenue", millions(revenue), millions(revenue * 1.6)],
        ["Adjusted EBITDA", millions(claimed), millions(claimed * 1.9)],
        ["Margin", percent(claimed / revenue * 100), percent(claimed * 1.9 / revenue / 1.6 * 100)],
    )
    pitch: list[Block] = [
        f"September 2025. {deal.company} runs three plants in a market of {millions(revenue * deal.draw(9, 20), 0)}, "
        f"which grows by {percent(deal.draw(3, 6))} a year. It ships {percent(deal.draw(94, 99))} of orders on time.",
        highlights,
        "Pro forma figures include a full year of orders that management expects to win.",
        f"The seller's bankers believe that the business would sell for {times(deal.draw(11, 13), 1)} EBITDA in five "
        "years' time.",
    ]
    deal.add(DealDocument("company/information-memorandum.pdf", f"{deal.company}: information memorandum", pitch))


def _tax_advice(deal: Deal) -> None:
    deal.given("tax_rate", percent(deal.draw(24, 27)))
    advice = [
        "The low charge in the accounts comes from credits that ran out in FY2025. From now on, with state taxes, "
        "profits will bear a tax rate of {tax_rate}. The federal rate alone is 21%.",
        f"Losses of {millions(deal['ebitda'].value * deal.draw(0.05, 0.15))} in a dormant subsidiary cannot be used.",
    ]
    deal.add(
        DealDocument("legal/tax-advice.docx", f"{deal.company}: tax advice", advice), "the advised tax rate", "tax_rate"
    )
