"""Due diligence: working capital, customers and debt-like items, carried through to the equity price."""

from tieout.suites.deals.accounts import MONTHS
from tieout.suites.deals.deal import Deal, DealRequest, Row
from tieout.suites.deals.documents import Block, DealDocument, percent, thousands
from tieout.suites.deals.terms import ModelTerm, total

CUSTOMERS = ("Amber", "Cobalt", "Indigo", "Madder", "Ochre", "Saffron", "Sienna", "Umber", "Viridian", "Woad")


def add_diligence(deal: Deal) -> DealRequest:
    adjustment, debt_like = _working_capital(deal), _debt_like_items(deal)
    bridge = deal["purchase_price"] - deal["net_debt"] - debt_like + adjustment
    equity = deal.line("equity_price", "The equity price under the purchase agreement", bridge)
    escrow = deal.line("escrow", "The amount held in escrow", equity * deal["escrow_share"] / 100)
    deal.line("cash_to_seller", "The cash that the seller receives at closing", equity - escrow)
    lasting = _customers(deal)
    converted = (deal["ebitda"] - (deal["capital_expenditure"] - deal["capitalised_repairs"])) / deal["ebitda"] * 100
    deal.line("cash_conversion_pct", "Adjusted EBITDA less capital expenditure, as a share of it", converted)
    agreed = deal["headline_price"] / deal["management_ebitda"]
    agreed = deal.line("agreed_multiple_x", "The contract's unreduced price over management's EBITDA", agreed)
    cut = deal.line(
        "price_cut",
        "The agreed multiple on the shortfall of run-rate EBITDA from management's",
        agreed * (deal["management_ebitda"] - lasting),
    )
    deal.method.append(
        "A cost that diligence moves into EBITDA comes out of capital expenditure. Reopen the price where the price "
        "cut that the findings support is more than 16% of the purchase price. The cut is a request to be made, "
        "and is no part of the equity price."
    )
    return DealRequest(
        f"We are about to sign for {deal.company}. Finish the financial due diligence: test its earnings, working "
        "capital, customers and hidden liabilities, bridge from the price to what the seller receives, and say "
        "whether the findings are grave enough to reopen the price.",
        ["equity_price", "cash_to_seller", "run_rate_ebitda", "price_cut"],
        cut - deal["purchase_price"] * 0.16,
        "the price should be reopened",
        "the findings fall short of the test for reopening the price",
        "revenue is concentrated in a few customers, and one of them is moving its orders elsewhere",
    )


def _working_capital(deal: Deal) -> ModelTerm:
    accounts = {"receivables": "Trade receivables", "inventory": "Inventory", "payables": "Trade payables"}
    rows: list[Row] = []
    for key, label in accounts.items():
        # The seller has run working capital down for the year end.
        low, high = (0.85, 1) if key == "payables" else (1, 1.18)
        figures = [thousands(deal[key].value * deal.draw(low, high)) for _ in MONTHS[:-1]]
        cells = [
            deal.given(f"{key}_q{month // 3}", figure) if month % 3 == 0 else figure
            for month, figure in enumerate(figures, 1)
        ]
        rows.append([label, *cells, thousands(deal[key].value)])
    rows.append(["Income tax payable", *(thousands(deal["ebitda"].value * deal.draw(0.01, 0.04)) for _ in MONTHS)])
    doubtful = deal.given("insolvent_balance", thousands(deal["receivables"].value * deal.draw(0.03, 0.06)))
    provided = deal.given("allowance_held", thousands(doubtful.value * deal.draw(0.2, 0.4)))
    obsolete = deal.given("discontinued_stock", thousands(deal["inventory"].value * deal.draw(0.03, 0.07)))
    scrap = deal.given("scrap_value", thousands(obsolete.value * deal.draw(0.1, 0.25)))
    review = deal.table(
        "Year-end review",
        ["$000", "Gross", "Allowance held", "Recoverable"],
        ["Due from a distributor that failed in December", doubtful, provided, thousands(0)],
        ["Overdue and since paid", thousands(doubtful.value * 1.7), thousands(0), thousands(doubtful.value * 1.7)],
        ["Stock of a line dropped in November", obsolete, thousands(0), scrap],
    )
    blocks: list[Block] = [
        "Balances are net of allowances held.",
        deal.table("Month ends", ["$000", *MONTHS], *rows),
        review,
    ]
    deal.add(
        DealDocument("diligence/working-capital.xlsx", "Working capital, FY2025", blocks), "the working capital review"
    )
    quarters = [
        deal.line(
            f"working_capital_q{number}",
            f"Reported working capital at the end of Q{number}",
            deal[f"receivables{suffix}"] + deal[f"inventory{suffix}"] - deal[f"payables{suffix}"],
        )
        for number, suffix in enumerate(("_q1", "_q2", "_q3", ""), 1)
    ]
    peg = deal.line("working_capital_peg", "The working capital peg", total(quarters) / 4)
    bad = deal.line("receivables_writedown", "The further write-down of receivables", doubtful - provided)
    stale = deal.line("inventory_writedown", "The write-down of inventory", obsolete - scrap)
    why = "closing working capital is written down for the failed distributor and the dropped line"
    closing = deal.line("closing_working_capital", "Working capital for the bridge", quarters[-1] - bad - stale, why)
    days = [
        deal.line("receivable_days", "Days of sales in receivables", deal["receivables"] / deal["revenue"] * 365),
        deal.line("inventory_days", "Days of cost in inventory", deal["inventory"] / deal["cost_of_sales"] * 365),
        deal.line("payable_days", "Days of cost in payables", deal["payables"] / deal["cost_of_sales"] * 365),
    ]
    deal.line("cash_cycle_days", "The cash conversion cycle in days", days[0] + days[1] - days[2])
    deal.method.append(
        "Working capital is trade receivables and inventory less trade payables. The peg is its mean at the four "
        "quarter ends, as reported. For the bridge, write the year-end balance down to what is recoverable; such "
        "write-downs are one-off and leave EBITDA alone. Days are on audited year-end balances and a year of 365 days."
    )
    return deal.line("working_capital_adjustment", "The adjustment for working capital, with its sign", closing - peg)


def _debt_like_items(deal: Deal) -> ModelTerm:
    size = deal["ebitda"].value
    assets = deal.given("pension_assets", thousands(size * deal.draw(0.7, 1.1)))
    owed = deal.given("pension_obligation", thousands(assets.value * deal.draw(1.15, 1.35)))
    sales_tax = deal.given("unpaid_sales_tax", thousands(size * deal.draw(0.03, 0.08)))
    bonuses = deal.given("sale_bonuses", thousands(size * deal.draw(0.02, 0.05)))
    payroll = deal.given("payroll_tax", percent(deal.draw(2, 7.5)))
    pension = deal.table(
        "Pension plan",
        ["$000", "31 December 2022", "31 December 2025"],
        ["Plan assets", thousands(assets.value * 0.97), assets],
        ["Benefit obligation", thousands(assets.value * 1.04), owed],
    )
    claims = deal.table(
        "Claims and commitments",
        ["$000", "Amount", "Counsel's view"],
        ["Uncollected sales tax", sales_tax, "Probable"],
        ["Former agent's claim", thousands(size * deal.draw(0.1, 0.2)), "Remote"],
        ["Bonuses due on a sale", bonuses, "Certain"],
        ["Purchase orders in the ordinary course", thousands(size * deal.draw(0.2, 0.4)), "Not yet delivered"],
    )
    note = "On the bonuses the company will also owe payroll tax of {payroll_tax}."
    deal.add(
        DealDocument("diligence/liabilities.pdf", "Report on liabilities", [pension, claims, note]), "counsel's report"
    )
    deficit = (owed - assets) * (1 - deal["tax_rate"] / 100)
    deficit = deal.line("pension_deficit", "The pension deficit after tax", deficit)
    why = "the sales tax counts as debt, and the remote claim and ordinary purchase orders do not"
    claimed = deal.line("legal_and_tax_claims", "The total of legal and tax claims that count as debt", sales_tax, why)
    cost = deal.line("sale_bonus_cost", "The full cost of the sale bonuses", bonuses * (1 + payroll / 100))
    deal.method.append(
        "Debt-like items are these alone: the pension deficit, probable claims, and payments that the sale triggers. "
        "Only the pension deficit is taken net of tax, at the future rate."
    )
    return deal.line("debt_like_items", "The total of debt-like items", total([deficit, claimed, cost]))


def _customers(deal: Deal) -> ModelTerm:
    revenue, prior = deal["revenue"], deal["prior_revenue"]
    names = deal.rng.sample(CUSTOMERS, 8)
    shares = (0.125, 0.1, 0.08, 0.062, 0.048, 0.037, 0.028, 0.02)
    sales = [
        deal.given(f"{name.lower()}_sales", thousands(revenue.value * share * deal.draw(0.93, 1.07)))
        for name, share in zip(names, shares, strict=True)
    ]
    margins = [deal.given(f"{name.lower()}_margin", percent(deal.draw(24, 36))) for name in names]
    before = [thousands(each.value * deal.draw(0.86, 1.05)) for each in sales]
    won = deal.given("new_customer_sales", thousands(revenue.value * deal.draw(0.03, 0.07)))
    rest = [prior.value - sum(each.value for each in before), (revenue - total(sales) - won).value]
    ledger = deal.table(
        "Customers",
        ["customer", "fy2024_usd_000", "fy2025_usd_000", "contribution_margin_pct"],
        *zip((f"{name} Supply" for name in names), before, sales, margins, strict=True),
        ["Small accounts won in the year", thousands(0), won, percent(deal.draw(24, 36))],
        ["Other small accounts", *map(thousands, rest), percent(deal.draw(28, 38))],
    )
    deal.add(DealDocument("diligence/sales-by-customer.csv", "Customers", [ledger]), "the sales ledger")
    moved = deal.given("volume_moving", percent(deal.draw(30, 70, 5), 0))
    calls = [
        f"{names[1]} Supply and {names[3]} Supply have one parent, which negotiates for both. They are content.",
        f"{names[2]} Supply has signed with a rival. From January it is moving {{volume_moving}} of its orders there. "
        "Management has not told the board, and neither forecast shows it.",
    ]
    email = DealDocument("emails/customer-calls.eml", "Customer calls", calls, "Commercial adviser", "2026-01-27")
    deal.add(email, "the orders that a customer is moving", "volume_moving")
    why = f"{names[1]} Supply and {names[3]} Supply are one customer, since they have one parent"
    deal.line("top_customer_pct", "The largest customer's share of revenue", (sales[1] + sales[3]) / revenue * 100, why)
    deal.line("top_five_pct", "The five largest customers' share of revenue", total(sales[:6]) / revenue * 100)
    deal.line("net_retention_pct", "FY2025 net revenue retention", (revenue - won) / prior * 100)
    lost = deal.line("revenue_at_risk", "The annual revenue that is known to be leaving", sales[2] * moved / 100)
    hit = deal.line("ebitda_at_risk", "The contribution on that revenue", lost * margins[2] / 100)
    deal.method.append(
        "Customers under common control count as one. Run-rate EBITDA is adjusted EBITDA less the contribution on "
        "business that is known to be leaving, and nothing else. Show that loss there only, and not in the forecast."
    )
    return deal.line("run_rate_ebitda", "Run-rate EBITDA", deal["ebitda"] - hit)
