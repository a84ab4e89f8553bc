"""The evidence funnel: how far each source that a rubric needs got towards an attempt's deliverables."""

from collections import defaultdict

from tieout.domain.rubric import Criterion, Rubric
from tieout.domain.tracing import Stage, TracingSummary
from tieout.graders.checks import load_check
from tieout.graders.scoring.policy import Credits


class Funnel:
    """The sources that a rubric needs. Any other is left out, so reading more costs nothing."""

    def __init__(self, rubric: Rubric) -> None:
        self.needed_by: dict[str, list[Criterion]] = defaultdict(list)
        self._asked_for_use: dict[str, list[str]] = defaultdict(list)
        for criterion in (each for each in rubric.criteria if not each.is_pitfall):
            sources = set(criterion.sources)
            if criterion.check and criterion.check["type"] in ("read", "used"):
                sources.add(source := load_check(criterion.check).model_dump()["source"])
                if criterion.check["type"] == "used":
                    self._asked_for_use[source].append(criterion.id)
            for source in sorted(sources):
                self.needed_by[source].append(criterion)

    def stages(self, tracing: TracingSummary, credits: Credits) -> dict[str, Stage]:
        return {source: self._stage(source, tracing, credits) for source in self.needed_by}

    def _stage(self, source: str, tracing: TracingSummary, credits: Credits) -> Stage:
        if source not in tracing.stages:
            return "never opened"
        if graded := [each for name in self._asked_for_use[source] if (each := credits.get(name)) is not None]:
            # They can name the one figure that matters, where any other would do for tracing.
            is_used = all(graded)
        else:
            # A fact in words leaves no figure to trace. Meeting a criterion that needs it shows its use.
            needing = (each for each in self.needed_by[source] if each.dimension != "workflow")
            is_used = tracing.stages[source] == "used" or any(credits.get(each.id) == 1 for each in needing)
        return "used" if is_used else "opened but not used"
