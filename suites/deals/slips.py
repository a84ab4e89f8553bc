"""The slips that an analyst makes in quoting a deal's audited accounts. Each has a true number, told wrongly."""

from typing import NamedTuple

from tieout.suites.deals.deal import Deal


class Slip(NamedTuple):
    figure: str
    sentence: str


def slips_in(deal: Deal) -> dict[str, Slip]:
    """A slip of each kind, by what is wrong."""

    def slip(sentence: str, key: str, form: str = "${:.2f}m") -> Slip:
        figure = form.format(deal[key].value)
        return Slip(figure, sentence.format(figure))

    return {
        "period": slip("FY2025 revenue was {}.", "prior_revenue"),
        "scale": slip("FY2025 cost of sales was {}.", "cost_of_sales", "${:.2f}bn"),
        "sign": slip("The FY2025 operating loss was {}.", "operating_profit"),
        "currency": slip("Trade receivables were {}.", "receivables", "\u20ac{:.2f}m"),
        "label": slip("Restructuring charges were {}.", "inventory"),
    }
