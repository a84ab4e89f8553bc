"""The deal model: the figures that the documents give, and the lines that are worked out from them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tieout.suites.deals.documents import Cell, DealDocument, DealFigure, DealTable, Unit, written
from tieout.suites.deals.terms import ModelTerm

MARK = re.compile(r"\{(\w+)\}")
NOT_OF_A_LABEL = re.compile(r"(?:_at_[\d_]+)?_(?:usd|pct).*|, \$000$| over FY\d+ adjusted")
"""A column's unit, which is not the deal model's; and a base year, which is not the figure's own."""
NAMES = {
    "advisory_costs": "Our advisers' bills",
    "credit_spread": "Margin over the base rate",
    "late_closing_reduction": "Price reduction on a later closing",
}
"""For the figures whose keys are far from their sentences' words."""
UNITS: dict[str, Unit] = {"pct": "%", "x": "x", "days": "", "beta": ""}
"""By the last word of a line's key. Any other line is an amount."""

Row = Sequence[Cell | ModelTerm]


@dataclass(frozen=True)
class DealPlace:
    """Where a reader finds a figure."""

    path: str
    words: str
    """The label of its row, or what comes before it in a sentence."""
    label: str
    """What an analyst would call it, close to the document's words: in a table, its row and column."""
    position: int | None = None
    """Among the figures of its row."""


@dataclass(frozen=True)
class DealLine:
    """A figure that the request asks for."""

    key: str
    label: str
    term: ModelTerm
    why: str = ""
    """Where the documents conflict or mislead: the reason for this figure and not another."""

    @property
    def unit(self) -> Unit:
        return UNITS.get(self.key.rpartition("_")[2], "$m")

    @property
    def figure(self) -> DealFigure:
        return written(self.term.value, self.unit, 2)


@dataclass(frozen=True)
class NeededDocument:
    """A document that the work must rest on."""

    path: str
    use: str
    key: str | None
    """The one figure that it matters for, if there is one."""


@dataclass(frozen=True)
class DealRequest:
    brief: str
    summary: Sequence[str]
    """The lines that are asked for in the workbook. The first is the memo's headline."""
    margin: ModelTerm
    """The answer is yes where this is not negative."""
    yes: str
    no: str
    risk: str


@dataclass(frozen=True)
class TrueFigure:
    label: str
    value: float
    """In USD millions, percent or times."""
    text: str
    file: str | None
    """None for one that is derived."""


@dataclass
class Deal:
    name: str
    company: str
    rng: random.Random
    givens: dict[str, DealFigure] = field(default_factory=dict)
    places: dict[str, DealPlace] = field(default_factory=dict)
    lines: dict[str, DealLine] = field(default_factory=dict)
    documents: list[DealDocument] = field(default_factory=list)
    evidence: list[NeededDocument] = field(default_factory=list)
    method: list[str] = field(default_factory=list)
    """The house's conventions, which leave one right value for each line."""
    request: DealRequest = field(init=False)

    def __getitem__(self, key: str) -> ModelTerm:
        value = self.lines[key].term.value if key in self.lines else self.givens[key].value
        return ModelTerm(value, f"{{{key}}}")

    def draw(self, low: float, high: float, step: float = 0) -> float:
        drawn = self.rng.uniform(low, high)
        return round(drawn / step) * step if step else drawn

    def given(self, key: str, figure: DealFigure) -> ModelTerm:
        """A figure that one document must then give: as a table's cell, or as `{key}` in a paragraph."""
        self.givens[key] = figure
        return self[key]

    def line(self, key: str, label: str, term: ModelTerm, why: str = "") -> ModelTerm:
        self.lines[key] = DealLine(key, label, term, why)
        return self[key]

    def table(self, name: str, *rows: Row) -> DealTable:
        return DealTable(
            name, [[cell.formula if isinstance(cell, ModelTerm) else cell for cell in row] for row in rows]
        )

    def add(self, document: DealDocument, use: str = "", key: str | None = None) -> None:
        """Adds a document.

        `use` says what the work needs it for; with none, it is there to mislead or to be ignored.
        """
        blocks = [
            DealTable(block.name, [self._row(document.path, row, block.rows[0]) for row in block.rows])
            if isinstance(block, DealTable)
            else self._paragraph(document.path, block)
            for block in document.blocks
        ]
        self.documents.append(replace(document, blocks=blocks))
        if use:
            self.evidence.append(NeededDocument(document.path, use, key))

    def true_figures(self) -> list[TrueFigure]:
        given = [
            TrueFigure(label_of(key), figure.value, str(figure), self.places[key].path)
            for key, figure in self.givens.items()
        ]
        return given + [TrueFigure(each.label, each.term.value, str(each.figure), None) for each in self.lines.values()]

    def _paragraph(self, path: str, text: str) -> str:
        for mark in MARK.finditer(text):
            before = text[: mark.start()].rpartition("}")[2]
            self.places[mark[1]] = DealPlace(path, " ".join(before.split()[-5:]), NAMES.get(mark[1], label_of(mark[1])))
        return MARK.sub(lambda mark: str(self.givens[mark[1]]), text)

    def _row(self, path: str, row: Sequence[Cell], headings: Sequence[Cell]) -> list[Cell]:
        cells: list[Cell] = []
        for cell, heading in zip(row, headings, strict=True):
            if mark := isinstance(cell, str) and MARK.fullmatch(cell):
                label = NOT_OF_A_LABEL.sub("", f"{row[0]}, {heading}").replace("_", " ")
                position = sum(isinstance(each, DealFigure) for each in cells)
                self.places[mark[1]] = DealPlace(path, str(row[0]), label, position)
            cells.append(self.givens[mark[1]] if mark else cell)
        return cells


def label_of(key: str) -> str:
    words = key.replace("_", " ").capitalize()
    return re.sub(r"(?i)\b(ebitda|cfo|dscr|ltv|irr|pik)\b", lambda word: word[0].upper(), words)
