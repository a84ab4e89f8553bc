"""Underwriting: the loan that the business can bear, how it fares in a downturn, and what a default would cost."""

from tieout.suites.deals.deal import Deal, DealRequest
from tieout.suites.deals.documents import DealDocument, millions, percent, thousands, times
from tieout.suites.deals.terms import ModelTerm, greatest, least


def add_underwriting(deal: Deal) -> DealRequest:
    _terms(deal)
    _policy(deal)
    loan = _size(deal)
    leverage = _downside(deal, loan)
    _recovery(deal, loan)
    return DealRequest(
        f"A sponsor is buying {deal.company} and has asked us for the term loan. Underwrite it for the credit "
        "committee: find the largest loan that the agreed terms and our policy allow, the equity that the sponsor "
        "must then put in, and our loss in a default, and say whether the covenant holds in our downside case.",
        ["loan", "sponsor_equity", "downside_leverage_x", "expected_loss"],
        deal["leverage_covenant"] - leverage,
        "the leverage covenant holds in the downside case",
        "the leverage covenant is breached in the downside case",
        "the loan floats, and its collateral alone would not repay it",
    )


def _terms(deal: Deal) -> None:
    base = deal.given("base_rate", percent(deal.draw(3.2, 4.2), 2))
    deal.given("base_rate_floor", percent(base.value + deal.draw(-0.5, 0.75), 2))
    spread = deal.given("credit_spread", percent(deal.draw(4.75, 6, 0.25), 2))
    most = deal.given("maximum_leverage", times(deal.draw(3.5, 4.5, 0.25)))
    deal.given("leverage_covenant", times(most.value + deal.draw(0.75, 1.25, 0.25)))
    deal.given("addback_cap", percent(deal.draw(4, 8, 1)))
    deal.given("amortisation_rate", percent(deal.draw(2.5, 5, 2.5)))
    deal.given("arrangement_fee_rate", percent(deal.draw(2, 3, 0.25), 2))
    deal.given("buyer_costs", millions(deal["headline_price"].value * deal.draw(0.015, 0.025), 2))
    agreed = [
        "Agreed on 29 January 2026. These terms replace all earlier proposals. Existing debt is repaid at closing.",
        "Amount. The term loan may be no more than {maximum_leverage} Covenant EBITDA.",
        "Covenant EBITDA. FY2025 EBITDA as the accountants' findings support it, except that add-backs count only up "
        "to {addback_cap} of reported EBITDA.",
        "Interest. The base rate plus a margin of {credit_spread}. The base rate has a floor of {base_rate_floor}. "
        "Today the base rate stands at {base_rate}.",
        "Repayment. Each year the borrower repays {amortisation_rate} of the original amount.",
        "Fees. The borrower pays an arrangement fee of {arrangement_fee_rate} of the loan. The buyer's other costs "
        "come to {buyer_costs}. The sponsor funds all that the loan does not.",
        "Covenant. The loan may at no time exceed {leverage_covenant} Covenant EBITDA. The sponsor may cure a breach "
        "by repaying the loan with new equity.",
    ]
    deal.add(
        DealDocument("financing/term-sheet.docx", "Term loan: agreed terms", agreed), "the agreed terms of the loan"
    )
    first = [
        f"3 November 2025. Subject to diligence, we could lend up to {times(most.value + 0.75)} management's EBITDA, "
        f"or {millions((most.value + 0.75) * deal['cfo_ebitda'].value)}, at a margin of "
        f"{percent(spread.value - 0.5, 2)} with no floor, and a fee of 1.50%."
    ]
    deal.add(DealDocument("financing/commitment-proposal.pdf", "Term loan: proposal", first))


def _policy(deal: Deal) -> None:
    entries = {
        "minimum_interest_cover": ("Minimum interest cover", times(deal.draw(2, 2.75, 0.25))),
        "minimum_dscr": ("Minimum debt service cover", times(deal.draw(1.1, 1.3, 0.05))),
        "maximum_ltv": ("Maximum loan to purchase price", percent(deal.draw(45, 55, 5))),
        "revenue_fall": ("Downside fall in revenue", percent(deal.draw(9, 18, 1))),
        "drop_through": ("Share of lost revenue that EBITDA loses", percent(deal.draw(28, 38, 1))),
        "rate_shock": ("Downside rise in the base rate", percent(deal.draw(1, 2, 0.5))),
        "distressed_multiple": ("Distressed sale multiple", times(deal.draw(3, 4, 0.25))),
        "enforcement_costs": ("Costs of enforcement", percent(deal.draw(5, 10, 1))),
        "default_probability": ("Annual probability of default", percent(deal.draw(2, 4.5))),
        "receivables_advance": ("Advance on receivables", percent(deal.draw(75, 85, 5))),
        "inventory_advance": ("Advance on inventory", percent(deal.draw(45, 60, 5))),
    }
    rows = ((label, deal.given(key, figure)) for key, (label, figure) in entries.items())
    limits = deal.table("Sponsor loans", ["Item", "Policy"], *rows)
    deal.add(DealDocument("financing/credit-policy.xlsx", "Credit policy", [limits]), "the limits of the credit policy")


def _size(deal: Deal) -> ModelTerm:
    excess = greatest(0, deal["accepted_addbacks"] - deal["reported_ebitda"] * deal["addback_cap"] / 100)
    why = "the term sheet's cap on add-backs applies to Covenant EBITDA"
    earnings = deal.line("covenant_ebitda", "Covenant EBITDA", deal["ebitda"] - excess, why)
    why = "the agreed term sheet sets the rate, on the higher of the base rate and its floor, and the proposal does not"
    rate = greatest(deal["base_rate"], deal["base_rate_floor"]) + deal["credit_spread"]
    rate = deal.line("interest_rate_pct", "The loan's interest rate", rate, why)
    tax = (deal["ebitda_2026"] - deal["forecast_depreciation_2026"]) * deal["tax_rate"] / 100
    cash = deal["ebitda_2026"] - tax - deal["forecast_capex_2026"] - deal["working_capital_build_2026"]
    cash = deal.line("cash_for_debt_service", "FY2026 cash flow available for debt service", cash)
    service, price = rate + deal["amortisation_rate"], deal["purchase_price"]
    limits = {
        "leverage": ("leverage", earnings * deal["maximum_leverage"]),
        "cover": ("interest cover", earnings / deal["minimum_interest_cover"] / rate * 100),
        "dscr": ("debt service cover", cash / deal["minimum_dscr"] / service * 100),
        "ltv": ("loan to purchase price", price * deal["maximum_ltv"] / 100),
    }
    capacities = [
        deal.line(f"limit_by_{key}", f"The most that {name} allows", most) for key, (name, most) in limits.items()
    ]
    loan = deal.line("loan", "The largest loan that meets every limit", least(*capacities))
    fee = deal.line("arrangement_fee", "The arrangement fee", loan * deal["arrangement_fee_rate"] / 100)
    uses = deal.line("total_uses", "The total of uses of funds", price + fee + deal["buyer_costs"])
    equity = deal.line("sponsor_equity", "The sponsor's equity", uses - loan)
    deal.line("equity_share_pct", "The sponsor's share of all funds", equity / uses * 100)
    interest = deal.line("annual_interest", "The first year's interest", loan * rate / 100)
    leverage = deal.line("leverage_x", "The loan over Covenant EBITDA", loan / earnings)
    deal.line("interest_cover_x", "Interest cover", earnings / interest)
    deal.line("dscr_x", "Debt service cover", cash / (interest + loan * deal["amortisation_rate"] / 100))
    headroom = (1 - leverage / deal["leverage_covenant"]) * 100
    deal.line("headroom_pct", "The fall in Covenant EBITDA that would reach the covenant", headroom)
    deal.method.append(
        "Leverage and interest cover are on Covenant EBITDA and the whole opening loan. Cash flow for debt service is "
        "FY2026 EBITDA less capital expenditure, the increase in working capital, and tax on EBITDA less "
        "depreciation, with no credit for interest. Debt service is a year's interest and scheduled repayment."
    )
    return loan


def _downside(deal: Deal, loan: ModelTerm) -> ModelTerm:
    lost = deal["revenue"] * deal["revenue_fall"] / 100 * deal["drop_through"] / 100
    earnings = deal.line("downside_ebitda", "Covenant EBITDA in the downside case", deal["covenant_ebitda"] - lost)
    rate = greatest(deal["base_rate"] + deal["rate_shock"], deal["base_rate_floor"]) + deal["credit_spread"]
    deal.line("downside_cover_x", "Interest cover in the downside case", earnings / (loan * rate / 100))
    spare = earnings * deal["leverage_covenant"] - loan
    deal.line("downside_debt_headroom", "The debt that the covenant allows in the downside, less the loan", spare)
    deal.method.append("The downside case strikes FY2025 revenue and today's base rate at once, before any repayment.")
    return deal.line("downside_leverage_x", "Leverage in the downside case", loan / earnings)


def _recovery(deal: Deal, loan: ModelTerm) -> None:
    plant = deal.given("plant_liquidation_value", thousands(deal["revenue"].value * deal.draw(0.09, 0.14)))
    overdue = deal.given("ineligible_receivables", thousands(deal["receivables"].value * deal.draw(0.06, 0.12)))
    values = deal.table(
        "Findings at 31 December 2025",
        ["", "$000"],
        ["Plant at replacement cost", thousands(plant.value * deal.draw(2.6, 3.2))],
        ["Plant at fair value in use", thousands(plant.value * deal.draw(1.6, 2))],
        ["Plant in an orderly liquidation", plant],
        ["Receivables that are overdue or disputed", overdue],
    )
    deal.add(
        DealDocument("financing/appraisal.pdf", "Collateral appraisal", [values]), "the appraisal of the collateral"
    )
    sound = deal["receivables"] - overdue
    current = sound * deal["receivables_advance"] + deal["inventory"] * deal["inventory_advance"]
    why = "the plant counts at its liquidation value, and overdue or disputed receivables do not count"
    collateral = deal.line("collateral_value", "The collateral's value to a lender", current / 100 + plant, why)
    sale = deal["downside_ebitda"] * deal["distressed_multiple"]
    sale = deal.line("distressed_value", "The value in a distressed sale", sale)
    recovered = least(100, greatest(collateral, sale) * (100 - deal["enforcement_costs"]) / loan)
    recovered = deal.line("recovery_pct", "The share of the loan that is recovered in a default", recovered)
    loss = loan * (100 - recovered) / 100 * deal["default_probability"] / 100
    deal.line("expected_loss", "The expected loss in a year", loss)
    deal.method.append(
        "Collateral is sound receivables and inventory at the policy's advances, and plant at what it would fetch if "
        "the business closed. In a default we recover the higher of that and a distressed sale on downside EBITDA, "
        "less the costs of enforcement, up to the amount of the loan."
    )
