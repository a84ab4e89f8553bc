"""The check `cell`: one cell of a delivered workbook, once recalculated, has the expected value."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from pydantic import Field, field_validator, model_validator

from tieout.domain.grading import Evidence, Verdict
from tieout.domain.rubric import Criterion
from tieout.graders.checks.base import MAX_QUOTE, Ungradable, Unmet, WorkspacePath, delivered_document
from tieout.graders.checks.expectation import Expectation
from tieout.graders.checks.headings import SheetHeadings, plain
from tieout.graders.documents import cells
from tieout.graders.documents.document import Document, some
from tieout.graders.documents.kinds import kind_of
from tieout.graders.figures import Figure, Notation, Unit, find_figures, notation_of, parse_unit, unit_in_heading
from tieout.graders.record import AttemptRecord

DASHES = ("-", "\u2013", "\u2014")


def valid_workbook(path: str | None) -> str | None:
    if path and kind_of(path) != "workbook":
        raise ValueError(f"'{path}' is not a workbook. Give an .xlsx, .xlsm, .xls or .ods file.")
    return path


class _Figures:
    """Reads the cells of one workbook as figures."""

    def __init__(self, book: Document) -> None:
        self._texts = [each for each in book.cells if isinstance(each.value, str)]

    @cached_property
    def _notation(self) -> Notation:
        return notation_of("\n".join(f" {each.value}" for each in self._texts))

    def of(self, cell: cells.Cell) -> Figure | None:
        """The figure in a cell: a number, or text that is one figure and nothing more, such as `$41.2m`."""
        if isinstance(cell.value, float):
            if cell.shown.endswith("%"):
                return Figure(cell.shown, cell.value * 100, parse_unit("%"))
            return Figure(cell.shown, cell.value, None)
        notation = self._notation if re.search(r"\d[.,]\d{3}", cell.shown) else None
        return next((each for each in find_figures(cell.shown, notation) if each.text == cell.shown.strip()), None)

    def scaled(self, cell: cells.Cell) -> list[Figure]:
        """A bare number at each scale, such as `$000s`, that is given to its left, or else anywhere above it."""
        figure = self.of(cell)
        if figure is None or figure.unit or figure.others:
            return []
        texts = [each for each in self._texts if each.sheet == cell.sheet]
        left = [each for each in texts if each.row == cell.row and each.column < cell.column]
        for headings in (left, [each for each in texts if each.row < cell.row]):
            units = (unit_in_heading(each.shown) for each in headings)
            if factors := {unit.factor for unit in units if unit and unit.kind == "amount"}:
                return [figure._replace(unit=Unit("amount", factor)) for factor in factors]
        return []


class CellCheck(Expectation):
    """One cell of a workbook has the expected number, once it is recalculated."""

    file: WorkspacePath
    """The delivered workbook."""
    sheet: str | None = None
    """The sheet. With none, an address is on the first sheet, and labels are looked for on all."""
    cell: str | None = None
    """An address, such as `B4` or `Debt!B4`."""
    name: str | None = Field(default=None, pattern=r"\S")
    """In place of `cell`, a defined name that refers to one cell."""
    row: str | None = Field(default=None, pattern=r"\S")
    """The label to the left of the cell."""
    column: str | None = Field(default=None, pattern=r"\S")
    """The label above the cell. With none, the first figure or formula after the row's label counts."""
    must_be_formula: bool = False
    """Whether the cell must be calculated from others."""

    _is_workbook = field_validator("file")(valid_workbook)

    @model_validator(mode="after")
    def _one_way_to_find_it(self) -> Self:
        if sum(way is not None for way in (self.cell, self.name, self.row)) != 1 or (self.column and not self.row):
            raise ValueError("give one of `cell`, `name` and `row`. `column` goes with `row`.")
        if self.cell is not None and not ((area := cells.parse_area(self.cell)) and area.is_one_cell):
            raise ValueError(f"'{self.cell}' is not the address of one cell. Write it like B4 or Debt!B4.")
        return self

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        book, unit = await delivered_document(self.file, record), self.unit_for(criterion)
        reader = _Figures(book)
        found = self._find(book, reader)
        known = [cell for cell in found if cell.is_known]
        figures = {cell: self._as_scaled(reader, cell, unit) for cell in found}
        wrong = [cell for cell in known if not self._is_right(figures[cell], unit)]
        doubts = [doubt for cell in wrong if (doubt := self._doubt(reader, cell, unit))]
        if doubts and len(doubts) == len(wrong):
            raise Ungradable(
                f"{wrong[0].locator} in {self.file} is {wrong[0].described[:MAX_QUOTE]}, {doubts[0]}",
                self._cite(wrong[0]),
            )
        listed = some([f"{cell.locator} is {cell.shown or 'not computed'}" for cell in found])
        if 0 < len(wrong) < len(found) and SheetHeadings(book, found[0].sheet).share_a_heading(str(self.column), found):
            raise Ungradable(f"'{self.column}' heads several columns: {listed}. Add the heading below it to `column`")
        if 0 < len(wrong) < len(known):
            raise Unmet(f"the labels fit cells that differ: {listed}", *map(self._cite, found[:10]))
        if wrong:
            return self._verdict(0, wrong[0], figures[wrong[0]], unit, f", not {self.expected:.12g}")
        if self.must_be_formula and not any(cell.is_calculation for cell in found):
            return self._verdict(0, found[0], figures[found[0]], unit, ", typed in and not calculated from other cells")
        if len(known) < len(found):
            unknown = next(cell for cell in found if not cell.is_known)
            raise Ungradable(f"{unknown.locator} in {self.file} is {unknown.described}", self._cite(unknown))
        best = max(found, key=lambda cell: cell.is_calculation)
        return self._verdict(1, best, figures[best], unit, "")

    def _verdict(
        self, credit: float, cell: cells.Cell, figure: Figure | None, unit: Unit | None, fault: str
    ) -> Verdict:
        quote = cell.described[:MAX_QUOTE]
        return Verdict(
            credit=credit,
            reason=f"{cell.locator} is {quote}{fault}",
            evidence=(self._cite(cell),),
            figure=self.own_figure(figure, unit) if figure else None,
        )

    def _cite(self, cell: cells.Cell) -> Evidence:
        return Evidence(source=self.file, quote=cell.described[:MAX_QUOTE], locator=cell.locator)

    def _is_right(self, figure: Figure | None, unit: Unit | None) -> bool:
        return figure is not None and not figure.others and self.matches(figure, unit)

    def _as_scaled(self, reader: _Figures, cell: cells.Cell, unit: Unit | None) -> Figure | None:
        """A cell's figure. One that is wrong as it stands takes the scale that the sheet gives it, if any."""
        figure = reader.of(cell)
        # An amount in ones, such as a share price, is often exempt from a sheet's scale.
        if unit and unit.factor > 1 and not self._is_right(figure, unit) and len(scaled := reader.scaled(cell)) == 1:
            return scaled[0] if self.matches(scaled[0], unit) else figure
        return figure

    def _doubt(self, reader: _Figures, cell: cells.Cell, unit: Unit | None) -> str | None:
        """Why a cell that seems wrong may be right."""
        if cell.shown.strip() in DASHES and self.is_close(0):
            return "which may mean 0 or no figure"
        figure = reader.of(cell)
        meant = [figure._replace(number=each) for each in (figure.number, *figure.others)] if figure else []
        if any(self.matches(each, unit) for each in meant):
            return "text that can be read as two numbers"
        if unit and any(self.matches(each, unit) for each in reader.scaled(cell)):
            return "which is right only at a scale that the sheet may not mean for it"
        return None

    def _find(self, book: Document, reader: _Figures) -> list[cells.Cell]:
        """The cells that the check is about. There is at least one, and only labels can fit several."""
        if self.row is not None:
            sheets = [self._sheet(book, self.sheet)] if self.sheet else book.sheets
            if found := [cell for sheet in sheets for cell in self._by_labels(SheetHeadings(book, sheet), reader)]:
                return found
            if unknown := [cell.locator for cell in book.cells if cell.sheet in sheets and cell.basis == "unknown"]:
                raise Ungradable(f"the labels are not in {self.file}, unless in what was not computed: {some(unknown)}")
            column = f" under '{self.column}'" if self.column else ""
            raise Unmet(f"{self.file} has no value in a row labelled '{self.row}'{column}")
        area = cells.parse_area(self.cell or self._reference(book))
        if not area or not area.is_one_cell:
            raise Unmet(f"the name '{self.name}' in {self.file} does not refer to one cell")
        sheet = self._sheet(book, area.sheet or self.sheet or book.sheets[0])
        if cell := book.by_address.get((sheet.lower(), area.top, area.left)):
            return [cell]
        for cell in book.cells:
            is_before = cell.sheet == sheet and cell.row <= area.top and cell.column <= area.left
            if is_before and cell.basis == "unknown" and str(cell.formula).startswith("{"):
                raise Ungradable(f"the cell is empty, unless {cell.locator} spills into it. That is {cell.described}")
        locator = f"{sheet}!{cells.column_letters(area.left)}{area.top}"
        raise Unmet(f"{locator} is empty", Evidence(source=self.file, quote="", locator=locator))

    def _sheet(self, book: Document, wanted: str) -> str:
        for sheet in book.sheets:
            if plain(sheet) == plain(wanted):
                return sheet
        raise Unmet(f"{self.file} has no sheet '{wanted}', only {some(book.sheets)}")

    def _reference(self, book: Document) -> str:
        """What `name` refers to. As in Excel, a name that is local to the sheet comes before the workbook's."""
        names, wanted = {name.lower(): target for name, target in book.names.items()}, str(self.name).lower()
        local = [name for name in names if name.endswith(f"!{wanted}")]
        for name in [f"{self.sheet.lower()}!{wanted}", wanted] if self.sheet else [wanted, *local]:
            if name in names:
                return names[name]
        raise Unmet(f"{self.file} defines no name '{self.name}'")

    def _by_labels(self, grid: SheetHeadings, reader: _Figures) -> Iterator[cells.Cell]:
        for row in grid.rows_labelled(str(self.row)):
            valued = [cell for cell in row if cell.formula or reader.of(cell)]
            dashes = [cell for cell in row if cell.shown.strip() in DASHES]
            under = grid.under(self.column, row) if self.column else (valued or dashes)[:1]
            # Under a merged heading, a currency sign or a note may have a column of its own.
            yield from [cell for cell in under if cell in valued] or under
