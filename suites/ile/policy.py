"""The policy `ile`: points as exact fractions, with the strict score beside the answer-based one."""

from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

from pydantic import PositiveFloat

from tieout import Policy, Rubric
from tieout.domain.grading import Bounds
from tieout.graders.scoring.policy import Credits, credit_bounds, require_criteria


class ExactPoints(Policy):
    points: dict[str, Fraction]
    """By criterion, such as 50/3."""
    out_of: PositiveFloat = 100
    accepted: str
    """The criterion that says whether a submission was accepted."""
    in_fractions: tuple[str, ...] = ()
    """The criteria whose points the official scorer multiplies out exactly. It uses floats for the others."""

    def validate_for(self, rubric: Rubric) -> None:
        require_criteria(rubric, [*self.points, self.accepted])

    def bounds(self, rubric: Rubric, credits: Credits) -> Bounds:
        worst, best = self._shares(credits)
        return float(worst), float(best)

    def metrics(self, rubric: Rubric, credits: Credits) -> dict[str, float | None]:
        """Out of 100, and rounded as the benchmark publishes them."""
        worst, best = self._shares(credits)
        shown = self._published(credits) if worst == best else None
        accepted = credits.get(self.accepted)
        return {"answer_based": shown, "strict": None if accepted is None else shown if accepted == 1 else 0.0}

    def _published(self, credits: Credits) -> float:
        """By the official scorer's steps, which decide the way that a score on a half is rounded."""
        earned = Fraction(0)
        for name, points in self.points.items():
            credit = credit_bounds(credits, name)[0]
            product = points * Fraction(str(credit)) if name in self.in_fractions else float(points) * credit
            earned += Fraction(str(float(product)))
        return float(as_published(Decimal(str(float(min(earned * 100 / Fraction(self.out_of), Fraction(100)))))))

    def _shares(self, credits: Credits) -> tuple[Fraction, Fraction]:
        def share(end: int) -> Fraction:
            earned = (each * Fraction(str(credit_bounds(credits, name)[end])) for name, each in self.points.items())
            return min(sum(earned) / Fraction(self.out_of), Fraction(1))

        return share(0), share(1)


def as_published(points: Decimal) -> Decimal:
    """To a tenth, with halves rounded up."""
    return points.quantize(Decimal("0.1"), ROUND_HALF_UP)
