"""What every deal has of the company's past: its accounts, its earnings and its debt."""

from tieout.suites.deals.deal import Deal, Row
from tieout.suites.deals.documents import DealDocument, millions, percent, thousands, written
from tieout.suites.deals.terms import ModelTerm, total

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
ONE_OFFS = ("Plant closure costs", "Flood damage repairs", "Settled patent lawsuit", "Aborted listing fees")
HOPES = ("Expected procurement savings", "Run-rate price increases", "Planned headcount savings")
RECURRING = ("Rebranding and trade shows", "Inventory write-offs", "Recruitment fees")


def add_accounts(deal: Deal) -> None:
    _draw_accounts(deal)
    _earnings(deal)
    _net_debt(deal)
    _audited_accounts(deal)
    _management_papers(deal)


def _draw_accounts(deal: Deal) -> None:
    sales = deal.draw(120, 480)
    shares = {
        "prior_revenue": (0.91, 0.97),
        "cost_of_sales": (0.58, 0.66),
        "operating_profit": (0.11, 0.17),
        "depreciation": (0.026, 0.034),
        "capital_expenditure": (0.03, 0.04),
        "cash": (0.04, 0.07),
        "receivables": (0.12, 0.16),
        "inventory": (0.09, 0.13),
        "payables": (0.06, 0.09),
    }
    audited = deal.given("audited_revenue", thousands(sales))
    for key, (low, high) in shares.items():
        deal.given(key, thousands(sales * deal.draw(low, high)))
    why = "the audited revenue stands, since the information memorandum's is pro forma for orders not yet won"
    revenue = deal.line("revenue", "FY2025 revenue", audited, why)
    deal.line("revenue_growth_pct", "FY2025 revenue growth", (revenue / deal["prior_revenue"] - 1) * 100)


def _earnings(deal: Deal) -> None:
    reported = deal.line("reported_ebitda", "FY2025 reported EBITDA", deal["operating_profit"] + deal["depreciation"])

    def item(key: str, low: float, high: float) -> ModelTerm:
        return deal.given(key, thousands(reported.value * deal.draw(low, high)))

    one_off, pay = item("one_off_costs", 0.03, 0.07), item("excess_owner_pay", 0.01, 0.025)
    system, system_rejected = item("system_costs_accepted", 0.01, 0.03), item("system_costs_rejected", 0.008, 0.02)
    hoped, recurring = item("unrealised_gains", 0.04, 0.08), item("recurring_costs", 0.015, 0.035)
    capitalised = item("capitalised_repairs", 0.01, 0.025)
    accepted = deal.line("accepted_addbacks", "The total of add-backs that stand", total([one_off, pay, system]))
    rejected = deal.line(
        "rejected_addbacks", "The total of add-backs that do not stand", total([system_rejected, hoped, recurring])
    )
    why = (
        "the accountants' EBITDA stands and the CFO's does not, since it adds back recurring costs and hoped-for gains"
    )
    ebitda = deal.line("ebitda", "FY2025 adjusted EBITDA", reported + accepted - capitalised, why)
    claimed = deal.given("cfo_ebitda", millions((reported + accepted + rejected).value))
    management = deal.line("management_ebitda", "FY2025 adjusted EBITDA as the CFO states it", claimed)
    deal.line("ebitda_gap", "The CFO's EBITDA less adjusted EBITDA", management - ebitda)
    deal.line("ebitda_margin_pct", "FY2025 adjusted EBITDA margin", ebitda / deal["revenue"] * 100)

    nil, pick = thousands(0), deal.rng.choice
    whole = thousands((system + system_rejected).value)
    adjustments = deal.table(
        "Add-backs",
        ["$000", "Claimed", "Supported", "Not supported", "Finding"],
        [pick(ONE_OFFS), thousands(one_off.value), one_off, nil, "Agreed to invoices; will not recur"],
        ["Owner's pay above market", thousands(pay.value), pay, nil, "Ends at closing"],
        ["ERP implementation", whole, system, system_rejected, "Licences and support continue"],
        [pick(HOPES), thousands(hoped.value), nil, hoped, "Nothing is signed or begun"],
        [pick(RECURRING), thousands(recurring.value), nil, recurring, "Incurred in each year reviewed"],
    )
    findings = deal.table(
        "Other findings",
        ["$000", "FY2024", "FY2025", "Finding"],
        ["Repairs booked as fixed assets", thousands(capitalised.value * 0.8), capitalised, "An operating cost"],
        ["Freight booked in overheads", *(thousands(reported.value * deal.draw(0.02, 0.04)) for _ in "ab"), "Reclass"],
    )
    note = "Prepared by the buyer's accountants. Add-backs are management's, for FY2025."
    title = f"{deal.company}: quality of earnings"
    deal.add(
        DealDocument("financial/quality-of-earnings.xlsx", title, [note, adjustments, findings]),
        "the accountants' findings on the add-backs",
    )
    email = [
        "With all of our add-backs, adjusted EBITDA for FY2025 is {cfo_ebitda}. That is a margin of "
        f"{percent(claimed.value / deal['revenue'].value * 100)}, the best in our history.",
        "The accountants are being cautious, as they are paid to be. Please use my figure in all of your work.",
    ]
    deal.add(
        DealDocument("emails/fy2025-earnings.eml", "FY2025 earnings", email, "Chief Financial Officer", "2026-01-26"),
        "the CFO's claim, to set against the accountants'",
        "cfo_ebitda",
    )


def _net_debt(deal: Deal) -> None:
    size = deal["reported_ebitda"].value
    loan = deal.given("term_loan", thousands(size * deal.draw(0.6, 1.1)))
    notes = deal.given("private_notes", thousands(round(size * deal.draw(0.9, 1.3))))
    revolver = deal.given("revolver_drawn", thousands(size * deal.draw(0.05, 0.25)))
    leases = deal.given("finance_leases", thousands(size * deal.draw(0.05, 0.2)))
    trapped = deal.given("restricted_cash", millions(deal["cash"].value * deal.draw(0.15, 0.35), 2))
    gross = deal.line("gross_debt", "Existing debt at the year end", total([loan, notes, revolver, leases]))
    why = "cash that is pledged to the insurer is not free, and so does not reduce net debt"
    deal.line("net_debt", "Existing net debt at the year end", gross - (deal["cash"] - trapped), why)
    deal.method.append("Debt is what is drawn, finance leases included. Only freely available cash is netted off.")

    def facility(name: str, drawn: ModelTerm, limit: float) -> Row:
        return [name, thousands(round(drawn.value * limit, 1)), drawn, percent(deal.draw(5.5, 9), 2)]

    schedule = deal.table(
        "Debt",
        ["facility", "original_commitment_usd_000", "drawn_at_2025_12_31_usd_000", "interest_rate_pct"],
        facility("Term loan", loan, 1.4),
        facility("Private notes", notes, 1),
        facility("Revolving credit facility", revolver, 4),
        facility("Finance leases", leases, 1.7),
    )
    deal.add(DealDocument("financial/debt-schedule.csv", "Debt", [schedule]), "the drawn balances of the debt schedule")
    email = [
        f"The bank balances agree to the accounts. The low point of the year was {millions(trapped.value * 1.9)}.",
        "You asked about the deposit account. The year-end balance includes restricted cash of {restricted_cash}. "
        "It is pledged to our insurer for as long as we trade. We cannot draw on it.",
    ]
    deal.add(
        DealDocument("emails/bank-balances.eml", "Re: bank balances", email, "Treasurer", "2026-01-22"),
        "the treasurer's figure for pledged cash",
        "restricted_cash",
    )


def _audited_accounts(deal: Deal) -> None:
    revenue, prior = deal["audited_revenue"], deal["prior_revenue"]
    cost, depreciation, profit = deal["cost_of_sales"], deal["depreciation"], deal["operating_profit"]

    def last_year(amount: float) -> float:
        return round(amount * prior.value / revenue.value * deal.draw(0.97, 1.02), 3)

    def income(sales: float, costs: float, wear: float, operating: float) -> list[float]:
        interest = round(deal["gross_debt"].value * deal.draw(0.068, 0.076), 3)
        tax = round((operating - interest) * deal.draw(0.17, 0.2), 3)
        return [sales - costs, sales - costs - wear - operating, interest, tax, operating - interest - tax]

    def compared(label: str, now: ModelTerm) -> Row:
        return [label, now, thousands(last_year(now.value))]

    before = [last_year(each.value) for each in (cost, depreciation, profit)]
    gross, overheads, interest, tax, net = (
        list(map(thousands, pair))
        for pair in zip(
            income(revenue.value, cost.value, depreciation.value, profit.value),
            income(prior.value, *before),
            strict=True,
        )
    )
    headings = ["$000", "FY2025", "FY2024"]
    statement = deal.table(
        "Income statement",
        headings,
        ["Revenue", revenue, prior],
        ["Cost of sales", cost, thousands(before[0])],
        ["Gross profit", *gross],
        ["Selling and administrative costs", *overheads],
        ["Depreciation and amortisation", depreciation, thousands(before[1])],
        ["Operating profit", profit, thousands(before[2])],
        ["Interest", *interest],
        ["Income tax", *tax],
        ["Net income", *net],
    )
    balances = deal.table(
        "Selected balances and cash flows",
        headings,
        compared("Cash at bank", deal["cash"]),
        compared("Trade receivables", deal["receivables"]),
        compared("Inventory", deal["inventory"]),
        compared("Trade payables", deal["payables"]),
        compared("Capital expenditure", deal["capital_expenditure"]),
    )
    opinion = "For the year ended 31 December 2025. The auditors' opinion is unqualified."
    deal.add(
        DealDocument(
            "financial/audited-accounts.pdf", f"{deal.company}: audited accounts", [opinion, statement, balances]
        ),
        "the audited accounts",
    )


def _management_papers(deal: Deal) -> None:
    """Adds papers that hold many figures, and none that the work needs."""
    weights = [deal.draw(0.85, 1.15) for _ in MONTHS]
    sales = [deal["revenue"].value * 1.004 * weight / sum(weights) for weight in weights]
    cost_share = deal["cost_of_sales"].value / deal["revenue"].value
    overheads = 1 - cost_share - deal["reported_ebitda"].value / deal["revenue"].value
    shares = {"Materials": cost_share * 0.62, "Direct labour": cost_share * 0.27, "Freight": cost_share * 0.11}
    shares |= {"Selling": overheads * 0.45, "Administration": overheads * 0.55}
    costs = {name: [round(each * share * deal.draw(0.95, 1.05), 3) for each in sales] for name, share in shares.items()}
    earned = [round(each, 3) - sum(spent) for each, *spent in zip(sales, *costs.values(), strict=True)]
    rows = {"Net sales": sales, **costs, "EBITDA before add-backs": earned}
    body: list[Row] = [[name, *map(thousands, row)] for name, row in rows.items()]
    monthly = deal.table("FY2025", ["$000", *MONTHS], *body)
    title = f"{deal.company}: management accounts"
    deal.add(
        DealDocument("financial/management-accounts.xlsx", title, ["Unaudited, before year-end entries.", monthly])
    )
    staff: list[Row] = [
        [site, team, written(deal["revenue"].value * deal.draw(0.05, 0.35)), written(deal.draw(48, 96), "", 1)]
        for site in ("North plant", "South plant", "West plant")
        for team in ("Production", "Warehouse", "Sales", "Office")
    ]
    headcount = deal.table("Headcount", ["site", "team", "employees", "average_pay_usd_000"], *staff)
    deal.add(DealDocument("company/headcount.csv", "Headcount", [headcount]))
