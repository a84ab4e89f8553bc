"""The rules of the market tasks: a closing price, and a ranking."""

from decimal import Decimal
from itertools import combinations

from pydantic import Field

from tieout import CheckVerdict, Unmet
from tieout.domain.records import Json
from tieout.suites.ile.check.rule import Rule, earned, list_at, number_at
from tieout.suites.ile.policy import as_published

NOTHING = Decimal(0)


class ClosingPrice(Rule):
    anchor_close: Decimal = Field(gt=0)
    actual_close: Decimal = Field(gt=0)
    error_scale_pp: Decimal = Field(gt=0)

    def apply(self, answer: Json) -> CheckVerdict:
        if (given := number_at(answer, "$.forecast_close_usd")) <= 0:
            raise Unmet("the forecast is not above 0")
        loss = abs(Decimal(str(given)) - self.actual_close) / self.anchor_close * 100
        credit = max(NOTHING, 1 - loss / self.error_scale_pp)
        return earned(as_published(100 * credit) / 100, f"{given} against a close of {self.actual_close}")


class RankingRule(Rule):
    realized_metrics: dict[str, Decimal]
    deadband_pp: Decimal

    def apply(self, answer: Json) -> CheckVerdict:
        ranking, outcomes = list_at(answer, "$.ranking"), self.realized_metrics
        if len(ranking) != len(outcomes) or any(name not in ranking for name in outcomes):
            raise Unmet(f"the ranking must name each of {', '.join(outcomes)} once")
        pairs = (sorted(pair, key=ranking.index) for pair in combinations(outcomes, 2))
        gaps = [outcomes[higher] - outcomes[lower] for higher, lower in pairs]
        whole = sum((max(abs(gap) - self.deadband_pp, NOTHING) for gap in gaps), NOTHING)
        if not whole:
            return earned(True, "no two outcomes differ by over the dead band, so the task is uninformative")
        inverted = sum((max(-gap - self.deadband_pp, NOTHING) for gap in gaps), NOTHING)
        credit = as_published(100 * (1 - inverted / whole)) / 100
        return earned(credit, f"inverted pairs weigh {inverted:.12g} of {whole:.12g}")
