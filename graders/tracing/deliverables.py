"""The deliverables as tracing sees them: the figures that each states, and the cells that each calculates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tieout.graders.documents.cells import Cell
from tieout.graders.documents.changes import changed_cells
from tieout.graders.documents.document import Document
from tieout.graders.tracing.dataroom import Dataroom
from tieout.graders.tracing.formulas import Precedents, is_worked_out
from tieout.graders.tracing.mentions import Mention, mentions_in

FOR_A_READER = re.compile(r"(?i)\.(docx?|rtf|od[ts]|xls[xm]?|pptx|pdf|eml|msg|html?|md|markdown|txt|[ct]sv|json)$")
"""Scripts and the like are a way to the figures, and state none."""
COPY = 0.7
"""A deliverable with this share of its wording from the data room is a copy, whose figures are not the agent's."""


@dataclass(eq=False)
class Deliverable:
    path: str
    document: Document
    original: tuple[str, Document] | None = None
    """For a workbook that came from the data room, that source. What is unchanged from it is not the agent's."""
    mentions: list[Mention] = field(init=False)
    cells: dict[str, Cell] = field(init=False)
    """By locator."""
    unchanged: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.mentions = [each for each in mentions_in(self.document) if each.value]
        self.cells = {cell.locator: cell for cell in self.document.cells}
        self._by_locator = {each.locator: each for each in self.mentions}
        self.precedents = Precedents(self.document)
        self.unchanged = set()
        if self.original:
            self.unchanged = self.cells.keys() - {
                each.part.locator for each in changed_cells(self.original[1], self.document)
            }

    def figure_at(self, locator: str) -> Mention | None:
        return self._by_locator.get(locator)

    def is_formula(self, locator: str) -> bool:
        return locator in self.cells and is_worked_out(self.cells[locator])

    def is_copied_from(self, room: Dataroom) -> bool:
        """Whether it is extracted text, or a file handed back. A short answer may well be in a source's words."""
        has_own_sums = any(map(self.is_formula, self.cells.keys() - self.unchanged))
        is_long = len(self.mentions) > 20
        return is_long and not self.original and not has_own_sums and room.share_copied(self.document) >= COPY

    def stated(self) -> Iterator[Mention]:
        """The figures that are to be traced."""
        for each in self.mentions:
            if not (each.is_count or self.is_formula(each.locator) or each.locator in self.unchanged):
                yield each
