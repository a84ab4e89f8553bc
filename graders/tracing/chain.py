"""Turns the graph of origins into what a tracing stores: each figure's inputs, and theirs in turn, once each."""

from tieout.domain.tracing import FAULTS, TracedInput
from tieout.graders.tracing.origins import Origin

MAX_LISTED = 30
"""Inputs or outputs of one calculation."""
MAX_LINKS = 2_000


class Chain:
    def __init__(self) -> None:
        self._links: dict[Origin, int] = {}
        self._waiting: list[Origin] = []
        self._inputs: dict[Origin, tuple[TracedInput, ...]] = {}

    def inputs_of(self, origin: Origin) -> tuple[TracedInput, ...]:
        if origin not in self._inputs:
            listed, _ = origin.listed
            if len(listed) > MAX_LISTED:
                listed = sorted(listed, key=lambda each: each[1].outcome not in FAULTS)[:MAX_LISTED]
            self._inputs[origin] = tuple(
                each.as_input(figure.text if figure else "a value").model_copy(update={"link": self._link(each)})
                for figure, each in listed
            )
        return self._inputs[origin]

    def links(self) -> tuple[tuple[TracedInput, ...], ...]:
        """The inputs of each linked origin, nearest to a figure first. Call it after all the figures' inputs."""
        # The list grows as it is gone through.
        return tuple(map(self.inputs_of, self._waiting))

    def _link(self, origin: Origin) -> int | None:
        if origin not in self._links and origin.listed[0] and len(self._links) < MAX_LINKS:
            self._links[origin] = len(self._waiting)
            self._waiting.append(origin)
        return self._links.get(origin)
