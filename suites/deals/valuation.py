"""Valuation: discounted cash flow, listed peers and precedent deals, against the price."""

from tieout.suites.deals.deal import Deal, DealRequest, Row
from tieout.suites.deals.documents import DealDocument, millions, percent, written
from tieout.suites.deals.sale import YEARS, forecast_ebitda
from tieout.suites.deals.terms import ModelTerm, total

PEERS = ("Avocet", "Bittern", "Curlew", "Dunlin", "Egret", "Fulmar", "Godwit", "Harrier")
TARGETS = ("Basalt", "Chert", "Dolomite", "Feldspar", "Gneiss", "Jasper", "Marl")


def add_valuation(deal: Deal) -> DealRequest:
    dcf = _discounted_cash_flow(deal, _cost_of_capital(deal))
    peers = deal.line("peer_value", "Enterprise value on listed peers", _peer_multiple(deal) * deal["ebitda"])
    paid = deal.line("precedent_value", "Enterprise value on precedents", _precedent_multiple(deal) * deal["ebitda"])
    blended = deal.line("enterprise_value", "The blended enterprise value", (dcf * 2 + peers + paid) / 4)
    deal.line("equity_value", "The blended enterprise value less net debt", blended - deal["net_debt"])
    surplus = deal.line(
        "value_over_price", "The blended enterprise value less the purchase price", blended - deal["purchase_price"]
    )
    deal.method.append("The blended value gives half of its weight to the DCF, and a quarter to each kind of multiple.")
    return DealRequest(
        f"We have agreed terms to buy {deal.company}, and the investment committee wants its own view of what the "
        "business is worth at 31 December 2025. Value it by discounted cash flow, on listed peers and on precedent "
        "deals, blend the three, and say whether the value supports the price.",
        ["enterprise_value", "dcf_value", "equity_value", "value_over_price"],
        surplus,
        "the value supports the price",
        "the value does not support the price",
        "most of the DCF lies in the terminal value, so it moves sharply with the discount rate",
    )


def _cost_of_capital(deal: Deal) -> ModelTerm:
    risk_free = deal.given("risk_free_rate", percent(deal.draw(3.9, 4.7), 2))
    premium = deal.given("equity_risk_premium", percent(deal.draw(4.6, 5.6), 2))
    size = deal.given("size_premium", percent(deal.draw(1.2, 2.2), 2))
    asset_beta = deal.given("asset_beta", written(deal.draw(0.8, 1.1), "", 2))
    gearing = deal.given("target_debt_share", percent(deal.draw(20, 35, 1)))
    borrowing = deal.given("cost_of_borrowing", percent(deal.draw(6.8, 8.2), 2))
    growth = deal.given("terminal_growth", percent(deal.draw(1.8, 2.6)))
    rates = deal.table(
        "Inputs",
        ["", "30 June 2025", "31 December 2025"],
        ["Three-month Treasury yield", percent(deal.draw(3.4, 3.8), 2), percent(deal.draw(3.1, 3.5), 2)],
        ["Twenty-year Treasury yield", percent(risk_free.value + 0.27, 2), risk_free],
        ["Equity risk premium", percent(premium.value - 0.18, 2), premium],
        ["Size premium", percent(size.value + 0.11, 2), size],
        ["Unlevered sector beta", written(asset_beta.value - 0.04, "", 2), asset_beta],
        ["Target debt to total capital", percent(gearing.value + 2), gearing],
        ["Pre-tax cost of debt", percent(borrowing.value + 0.35, 2), borrowing],
        ["Long-run growth", percent(growth.value + 0.1), growth],
    )
    deal.add(DealDocument("market/cost-of-capital.pdf", "Cost of capital", [rates]), "the year-end inputs to the WACC")
    kept = 1 - deal["tax_rate"] / 100
    beta = deal.line("levered_beta", "The relevered beta", asset_beta * (1 + kept * gearing / (100 - gearing)))
    equity = deal.line("cost_of_equity_pct", "The cost of equity", risk_free + beta * premium + size)
    debt = deal.line("cost_of_debt_pct", "The cost of debt after tax", borrowing * kept)
    deal.method.append(
        "The cost of equity is CAPM on the long Treasury yield, plus the size premium. Relever beta at the target "
        "capital structure, with tax (Hamada)."
    )
    return deal.line("wacc_pct", "The WACC", (equity * (100 - gearing) + debt * gearing) / 100)


def _discounted_cash_flow(deal: Deal, wacc: ModelTerm) -> ModelTerm:
    flows = []
    for year in YEARS:
        ebitda = forecast_ebitda(deal, year)
        tax = (ebitda - deal[f"forecast_depreciation_{year}"]) * deal["tax_rate"] / 100
        flow = ebitda - tax - deal[f"forecast_capex_{year}"] - deal[f"working_capital_build_{year}"]
        flows.append(deal.line(f"cash_flow_{year}", f"FY{year} unlevered free cash flow", flow))
    growth = deal["terminal_growth"]
    tied_up = deal["receivables"] + deal["inventory"] - deal["payables"]
    builds = [deal[f"working_capital_build_{year}"] for year in YEARS]
    steady = (flows[-1] + builds[-1]) * (1 + growth / 100) - total([tied_up, *builds]) * growth / 100
    steady = deal.line("terminal_cash_flow", "FY2031 cash flow for the terminal value", steady)

    def present(rate: ModelTerm) -> ModelTerm:
        return total(flow / (1 + rate / 100) ** count for count, flow in enumerate(flows, 1))

    explicit = deal.line("pv_cash_flows", "The present value of the five forecast years", present(wacc))
    terminal = deal.line("terminal_value", "The terminal value at the end of FY2030", steady / (wacc - growth) * 100)
    distant = deal.line("pv_terminal_value", "The terminal value's present value", terminal / (1 + wacc / 100) ** 5)
    value = deal.line("dcf_value", "Enterprise value by DCF", explicit + distant)
    deal.line("terminal_share_pct", "The terminal value's share of the DCF", distant / value * 100)
    deal.line("terminal_multiple_x", "The terminal value over FY2030 EBITDA", terminal / deal["ebitda_2030"])
    higher = wacc + 1
    stressed = present(higher) + steady / (higher - growth) * 100 / (1 + higher / 100) ** 5
    deal.line("dcf_at_higher_wacc", "Enterprise value by DCF with the WACC one point higher", stressed)
    deal.method.append(
        "Discount year-end cash flows to 31 December 2025, with tax on EBITDA less depreciation. The terminal value "
        "is a growing perpetuity. Its first cash flow is FY2030's before working capital, grown for a year, less "
        "long-run growth on the FY2030 balance of receivables and inventory less payables."
    )
    return value


def _peer_multiple(deal: Deal) -> ModelTerm:
    names = sorted(deal.rng.sample(PEERS, 5))
    bid_for = deal.rng.choice(names)
    rows: list[Row] = []
    multiples = []
    for name in names:
        key, size = name.lower(), deal.draw(90, 600)
        earnings = deal.given(f"{key}_ebitda", written(size, "", 1))
        debt = deal.given(f"{key}_net_debt", written(size * deal.draw(0.8, 2.6), "", 1))
        worth = size * deal.draw(7.5, 10.5) - debt.value
        equity = deal.given(f"{key}_market_value", millions(worth) if name == bid_for else written(worth, "", 1))
        quoted = written(worth * deal.draw(1.35, 1.5), "", 1) if name == bid_for else equity
        sales, next_year = written(size * deal.draw(4.5, 7), "", 1), written(size * deal.draw(1.04, 1.12), "", 1)
        rows.append([f"{name} Corp", quoted, debt, sales, earnings, next_year])
        multiples.append((equity + debt) / earnings)
    headings = [
        "company",
        *(f"{each}_usd_m" for each in ("market_cap", "net_debt", "sales", "ltm_ebitda", "ntm_ebitda")),
    ]
    deal.add(
        DealDocument("market/listed-peers.csv", "Peers", [deal.table("Peers", headings, *rows)]), "the listed peers"
    )
    key = f"{bid_for.lower()}_market_value"
    news = [
        f"The peer file is priced at the year end. Note that {bid_for} Corp received a takeover offer on 9 December. "
        f"On the day before, its shares were together worth {{{key}}}."
    ]
    deal.add(DealDocument("emails/sector-news.eml", "Sector news", news, "Research desk"), "the undisturbed price", key)
    deal.method.append(
        "Multiples are simple means of enterprise value over trailing EBITDA. Take peers at prices undisturbed by any "
        "bid. Precedents count only where control was sold by a willing seller."
    )
    why = f"{bid_for} Corp is taken at its price before the takeover offer"
    return deal.line("peer_multiple_x", "The listed peers' multiple", total(multiples) / len(multiples), why)


def _precedent_multiple(deal: Deal) -> ModelTerm:
    kinds = ["Auction of the whole company", "Agreed takeover", "Sale of the whole company by its founders"]
    excluded = {"Forced sale by a receiver": (4, 5.5), "Purchase of a minority stake": (6, 7.5)}
    notes = deal.rng.sample([*kinds, *excluded], 5)
    rows: list[Row] = []
    multiples = []
    for name, note in zip(sorted(deal.rng.sample(TARGETS, 5)), notes, strict=True):
        size = deal.draw(20, 120)
        earnings = deal.given(f"{name.lower()}_ebitda", written(size, "", 1))
        paid = deal.given(f"{name.lower()}_price", written(size * deal.draw(*excluded.get(note, (8.5, 11.5))), "", 1))
        rows.append([f"{name} Group", paid, written(size * deal.draw(4.5, 7), "", 1), earnings, note])
        multiples += [] if note in excluded else [paid / earnings]
    table = deal.table("Precedents", ["$m", "Enterprise value", "Revenue", "Trailing EBITDA", "Nature"], *rows)
    deal.add(
        DealDocument("market/precedent-deals.xlsx", "Deals in the sector since 2023", [table]), "the precedent deals"
    )
    why = "the forced sale and the minority stake are left out of the precedents"
    return deal.line("precedent_multiple_x", "The precedents' multiple", total(multiples) / len(multiples), why)
