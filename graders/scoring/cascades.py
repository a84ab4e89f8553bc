"""Many failed criteria are often one error. This finds the roots, and the sums that are right on wrong inputs."""

import graphlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tieout.domain.errors import BadInput, located
from tieout.domain.rubric import Criterion, Rubric
from tieout.graders.checks import load_check
from tieout.graders.checks.expectation import Expectation, within
from tieout.graders.scoring.formulas import CriterionFormula
from tieout.graders.scoring.policy import Credits


@dataclass(frozen=True)
class Cascade:
    """Which failures follow from which. Each mapping is by the id of a criterion that failed."""

    roots: dict[str, list[str]]
    """A failure with none above it is its own root."""
    follows_own_figures: dict[str, bool]
    """Left out where there is no formula, or a figure that it needs was not delivered."""
    points_lost: dict[str, float]
    """For roots only: its own and those beneath it. Roots that share a descendant share its points equally."""

    def beneath(self, root: str) -> list[str]:
        return [name for name, roots in self.roots.items() if root in roots and name != root]


class Dependencies:
    """What a rubric says of how its criteria rest on each other. Raises BadInput for a formula that cannot be read."""

    def __init__(self, rubric: Rubric) -> None:
        self._criteria = {each.id: each for each in rubric.criteria}
        self._formulas: dict[str, tuple[CriterionFormula, Expectation]] = {}
        for criterion in rubric.criteria:
            if "formula" in (criterion.check or {}) and (check := _expectation(criterion)) and check.formula:
                with located(f"criterion '{criterion.id}': check: formula"):
                    self._formulas[criterion.id] = CriterionFormula(check.formula, self._criteria), check
        above = {each.id: each.depends_on for each in rubric.criteria}
        self._order = list(graphlib.TopologicalSorter(above).static_order())

    def validate(self) -> None:
        """Refuses a formula that does not give the expected figure from the expected inputs.

        It would excuse the wrong errors.
        """
        upstream: dict[str, set[str]] = {}
        for name in self._order:
            parents = self._criteria[name].depends_on
            upstream[name] = set(parents).union(*(upstream[each] for each in parents))
        for name, (formula, check) in self._formulas.items():
            with located(f"criterion '{name}': check: formula"):
                result = formula.on({each: self._expected(each, upstream[name]) for each in formula.names})
                if result is None or not within(check.expected, result, check.tolerance):
                    given = "no value" if result is None else f"{result:.12g}"
                    raise BadInput(
                        f"on the expected figures it gives {given}, not {check.expected:.12g}. Mend it, or widen "
                        "`tolerance`. Each id stands for a figure in the unit of its own `expected`."
                    )

    def cascade(self, credits: Credits, figures: Mapping[str, float | None]) -> Cascade:
        """Traces each failure to its roots. `figures` are the agent's own, by criterion."""
        roots: dict[str, list[str]] = {}
        points_lost: dict[str, float] = defaultdict(float)
        follows: dict[str, bool] = {}
        # An error passes through a criterion that is ungraded, and stops at one that is met.
        passed_on: dict[str, list[str]] = defaultdict(list)
        # But a met figure may still hold some of it, within its tolerance, for a later sum to magnify.
        held: dict[str, list[str]] = defaultdict(list)
        for name in self._order:
            criterion, credit = self._criteria[name], credits.get(name)
            parents = [*criterion.depends_on, *(self._formulas[name][0].names if name in self._formulas else ())]
            inherited = list(dict.fromkeys(root for parent in parents for root in passed_on[parent]))
            with_figures = (parent for parent in parents if figures.get(parent) is not None)
            held[name] = list(dict.fromkeys(root for each in with_figures for root in passed_on[each] or held[each]))
            if credit is None:
                passed_on[name] = inherited
            elif shortfall := credit if criterion.is_pitfall else 1 - credit:
                if (answer := self._follows(name, figures)) is not None:
                    follows[name] = answer
                roots[name] = passed_on[name] = inherited or (held[name] if answer else []) or [name]
                for root in roots[name]:
                    points_lost[root] += abs(criterion.weight) * shortfall / len(roots[name])
        return Cascade(roots, follows, dict(points_lost))

    def _follows(self, name: str, figures: Mapping[str, float | None]) -> bool | None:
        if name not in self._formulas or self._criteria[name].is_pitfall:
            return None
        formula, check = self._formulas[name]
        known = {each: figure for each in (name, *formula.names) if (figure := figures.get(each)) is not None}
        if known.keys() != {name, *formula.names}:
            return None
        result = formula.on(known)
        # A right figure that failed did so for another reason, which no input excuses.
        return result is not None and within(known[name], result, check.tolerance) and not check.is_close(known[name])

    def _expected(self, name: str, upstream: set[str]) -> float:
        if name not in upstream:
            raise BadInput(f"it uses '{name}', on which this criterion does not depend. Add it to `depends_on`.")
        if not (check := _expectation(self._criteria[name])):
            raise BadInput(f"'{name}' has no `number` or `cell` check, so it gives no figure. Give it one.")
        if check.is_range:
            raise BadInput(f"'{name}' expects a range, so it gives no one figure. Use a criterion that does.")
        return check.expected


def _expectation(criterion: Criterion) -> Expectation | None:
    check = load_check(criterion.check) if criterion.check else None
    return check if isinstance(check, Expectation) else None
