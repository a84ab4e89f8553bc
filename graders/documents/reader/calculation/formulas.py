"""Makes a workbook's formulas ready for the engines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ...cells import LAST_COLUMN, LAST_ROW, Area, Value
from ..values import Place
from . import functions
from .dialects import Dialects, dialects
from .engines import Engine, formualizer_has, ironcalc_has
from .model import Entry, WorkbookModel
from .references import Linked, Operand, References, Unsupported, written_out
from .syntax import FormulaTerm, Malformed, leaf, template


@dataclass(frozen=True)
class Formula:
    """One formula, ready for the engines."""

    entry: Entry
    places: Sequence[Place]
    """The cells that it fills."""
    dialects: Dialects
    operands: Sequence[Operand]
    """As formualizer and IronCalc are given them."""
    original_operands: Sequence[Operand]
    areas: Sequence[Area]
    """All that it reads, but for the targets of OFFSET and INDIRECT."""
    engines: frozenset[Engine]
    """Those that can work it out."""
    origin: Place
    """The cell that its references start from."""
    is_external: bool
    """Whether the date or a value from another workbook was put into it."""

    def written_for(self, engine: Engine, is_snapped: bool = False) -> Entry:
        entry, texts = self.entry, self.dialects
        if engine is Engine.LIBREOFFICE:
            text = str(texts.libreoffice).format(*map(written_out, self.original_operands))
            is_rewritten = not texts.functions <= functions.IN_LIBREOFFICE or "LET(" in entry.text.upper()
            return Entry(text, entry.is_array or (is_rewritten and texts.has_arrays), entry.rows, entry.columns)
        outline = texts.snapped[engine] if is_snapped and texts.snapped else texts[engine]
        text = str(outline).format(*map(written_out, self.operands))
        if engine is Engine.IRONCALC:
            return Entry(text, entry.is_array or texts.has_arrays, entry.rows, entry.columns)
        must_fit = entry.is_array or texts.gives_array
        return Entry(f"TIEOUT_FIT({text},{entry.rows},{entry.columns})" if must_fit else text, False, *entry[2:])

    def text_of(self, term: FormulaTerm) -> str:
        """A part of it, written so as to mean the same in any cell."""
        operands = list(self.original_operands)
        for index in self.dialects.intersected:
            operands[index] = self.operands[index]
        return template(term).format(*map(written_out, operands))

    @property
    def may_spill(self) -> bool:
        texts = self.dialects
        return texts.gives_array or len(self.places) > 1 or not texts.functions <= functions.EVERYDAY

    @property
    def texts(self) -> list[str]:
        """Its text constants."""
        return [each[1:-1] for each in self.operands if isinstance(each, str)]


class Formulas:
    """Prepares a workbook's formulas, and notes those that no engine can be given."""

    def __init__(self, model: WorkbookModel, entries: Mapping[Place, Entry]) -> None:
        self._model, self._entries = model, entries
        self._references = References(model, entries)
        ends = [*model.constants, *(entry.places(place)[-1] for place, entry in entries.items())]
        self._last_row = max((row for _, row, _ in ends), default=1)
        self._last_column = max((column for _, _, column in ends), default=1)
        self.ready: dict[Place, Formula] = {}
        self.external: list[Place] = []
        """Those that need something from outside the workbook."""
        self.malformed: list[Place] = []

    def add(self, place: Place, entry: Entry, text_at: Place | None = None) -> None:
        """Prepares a formula, or leaves it out. `text_at` is the cell that its references start from."""
        try:
            self.ready[place] = self._prepared(place, entry, text_at or place)
        except Linked:
            self.external.append(place)
        except Malformed:
            self.malformed.append(place)
        except (Unsupported, RecursionError):
            pass

    def make_direct(self, place: Place, texts: Sequence[Value]) -> bool:
        """Puts in place of each INDIRECT the area that its text names. Returns whether the formula changed."""
        formula = self.ready[place]
        operands, direct = list(formula.original_operands), {}
        for term, text in zip(formula.dialects.indirects, texts, strict=True):
            if isinstance(text, str) and (area := self._references.area_named(text, formula.origin)):
                direct[term] = leaf(f"_R{len(operands)}")
                operands.append(area)
        if direct:
            written = template(formula.dialects.tree.replaced(direct)).format(*map(written_out, operands))
            self.add(place, formula.entry._replace(text=written), formula.origin)
        return self.ready[place] is not formula

    def _prepared(self, place: Place, entry: Entry, origin: Place) -> Formula:
        outline, operands, is_linked = self._references.split(entry.text, origin)
        filled_in = self._filled_in(outline, operands, origin)
        texts = dialects(filled_in, entry.is_array)
        engines = self._engines(texts, origin, operands)
        adapted = list(operands)
        for index in texts.intersected:
            adapted[index] = _intersection(operands[index], origin)
        for summed, tested in texts.stretched:
            adapted[summed] = _stretched(operands[summed], operands[tested])
        areas = [each for each in adapted if isinstance(each, Area)]
        if texts.joins_ranges:
            areas += [_around([each for each in areas if each.sheet == sheet]) for sheet in {a.sheet for a in areas}]
        if texts.has_arrays:
            adapted = [self._cut(each) if isinstance(each, Area) else each for each in adapted]
        is_external = is_linked or "TODAY()" in outline or "NOW()" in outline
        return Formula(entry, entry.places(place), texts, adapted, operands, areas, engines, origin, is_external)

    def _filled_in(self, outline: str, operands: list[Operand], place: Place) -> str:
        """The outline with the answer in place of each call that asks about the file, which engines see in part."""
        if "(" not in outline:
            return outline
        if not self._entries.get(place, Entry("")).is_array:
            outline = re.sub(r"\bROW\(\)", str(place[1]), re.sub(r"\bCOLUMN\(\)", str(place[2]), outline))
        if (now := self._model.saved_at) is not None:
            outline = re.sub(r"\bTODAY\(\)", str(int(now)), re.sub(r"\bNOW\(\)", repr(now), outline))
        if any(isinstance(each, Area) and each.sheet in self._model.filtered for each in operands):
            outline = re.sub(r"\bSUBTOTAL\((\d\d?),", lambda code: f"SUBTOTAL({100 + int(code[1])},", outline)
        return outline

    def _engines(self, texts: Dialects, place: Place, operands: Sequence[Operand]) -> frozenset[Engine]:
        model = self._model
        engines, foreign = _engines_with(texts.functions, texts.libreoffice is not None)
        if any(f"_XLFN.{name}(" in self._entries[place].text.upper() for name in foreign):
            raise Unsupported
        # With neither macros nor a saved value to show that it ever worked, such a name is a mistake.
        if foreign and (model.has_macros or model.saved.get(place, "#NAME?") != "#NAME?"):
            raise Linked
        # IronCalc has only the 1900 date system.
        if model.is_1904 and (texts.functions & functions.ON_DATES or any(map(_may_be_date, operands))):
            engines -= {Engine.IRONCALC}
        if len(engines) < 2 or model.rounds_to_formats:
            raise Unsupported
        return engines

    def _cut(self, area: Area) -> Area:
        """Cuts a whole column or row to the part in use. It would be an array of up to a million elements."""
        if (area.top, area.bottom) == (1, LAST_ROW):
            return area._replace(bottom=min(self._last_row + 1, LAST_ROW))
        if (area.left, area.right) == (1, LAST_COLUMN):
            return area._replace(right=min(self._last_column + 1, LAST_COLUMN))
        return area


@cache
def _engines_with(names: frozenset[str], suits_libreoffice: bool) -> tuple[frozenset[Engine], frozenset[str]]:
    """The engines that have all these functions, and the functions that Excel itself lacks."""
    if any(name in functions.FROM_OUTSIDE or name.startswith("_XLL.") for name in names):
        raise Linked
    if names & functions.BEYOND_VALUES:
        raise Unsupported
    excels = {name for name in names if name in functions.IN_LIBREOFFICE or formualizer_has(name) or ironcalc_has(name)}
    able = (all(map(formualizer_has, excels)), all(map(ironcalc_has, excels)), suits_libreoffice)
    return frozenset(engine for engine in Engine if able[engine]), names - excels


def _may_be_date(operand: Operand) -> bool:
    return isinstance(operand, str) and bool(re.search(r"\d[-/ ]|[-/ ]\d", operand))


def _intersection(area: Operand, place: Place) -> Operand:
    assert isinstance(area, Area)
    row = area.top if area.top == area.bottom else place[1]
    column = area.left if area.left == area.right else place[2]
    is_inside = area.top <= row <= area.bottom and area.left <= column <= area.right
    return Area(area.sheet, row, column, row, column) if is_inside else "#VALUE!"


def _stretched(area: Operand, like: Operand) -> Operand:
    assert isinstance(area, Area)
    assert isinstance(like, Area)
    bottom, right = area.top + like.bottom - like.top, area.left + like.right - like.left
    return area._replace(bottom=min(bottom, LAST_ROW), right=min(right, LAST_COLUMN))


def _around(areas: Sequence[Area]) -> Area:
    sheets, tops, lefts, bottoms, rights = zip(*areas, strict=True)
    return Area(sheets[0], min(tops), min(lefts), max(bottoms), max(rights))
