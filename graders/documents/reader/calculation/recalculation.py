"""Works out a whole workbook: its formulas, the sizes of those that spill, and its data tables."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import NamedTuple

from ... import limits
from ...cells import LAST_COLUMN, LAST_ROW, Area, Basis, Value, agree, is_error
from ...document import Unreadable
from ..values import Place
from .close_calls import SHORTFALL, close_calls
from .engines import CIRCULAR, MALFORMED, Values, ironcalc_parses
from .formulas import Formula, Formulas
from .graph import Graph, Node, circles, components, resting_on
from .model import SCRATCH, DataTable, Entry, WorkbookModel
from .rounds import Calculation, settle

NO_AGREEMENT = "no two engines agree on it, or on a cell that it rests on"
SPILL_DEPTH = 5
"""How many times a spill's size may depend on another's."""
INDIRECT_DEPTH = 8
"""How many times the text of an INDIRECT may depend on another's result."""
TEXTS = 4
"""The column of the scratch sheet in which the texts of INDIRECT are worked out."""


class Result(NamedTuple):
    value: Value
    basis: Basis
    doubt: str | None = None
    """Why it was not computed."""


def recalculated(model: WorkbookModel) -> tuple[dict[Place, Entry], dict[Place, Result]]:
    """Its formulas, each at the size that it spills to, and the result for each cell of one or of a data table."""
    entries, unsized = dict(model.formulas), set[Place]()
    for depth in range(2 * SPILL_DEPTH):
        book = Recalculation(model, entries, unsized)
        resized = {place: entry for place, entry in book.spills() if entry != entries[place]}
        lost = {place for place, entry in resized.items() if entry is None or depth >= SPILL_DEPTH}
        if not resized:
            break
        unsized |= lost
        entries |= {place: entry for place, entry in resized.items() if entry and place not in lost}
        limits.check_cells(sum(entry.rows * entry.columns for entry in entries.values()))
    book.fill_data_tables()
    return entries, book.results()


class Recalculation:
    """Works out a workbook's formulas, with each spill at a given size."""

    def __init__(self, model: WorkbookModel, entries: Mapping[Place, Entry], left_out: Collection[Place]) -> None:
        self._model, self._entries = model, entries
        formulas = Formulas(model, entries)
        for place in entries:
            if place not in left_out:
                formulas.add(place, entries[place])
        spilling = [place for place in model.spilling if place in formulas.ready and formulas.ready[place].may_spill]
        self._sizes = {place: (SCRATCH, row, 1) for row, place in enumerate(spilling, 1)}
        for place, at in self._sizes.items():
            formulas.add(at, _size_of(entries[place]), text_at=place)
        self._formulas = formulas.ready
        self._cells = [place for anchor, entry in entries.items() for place in entry.places(anchor)]
        self._cells += [place for table in model.data_tables for place in table.cells]
        outside = [place for anchor in formulas.external for place in entries[anchor].places(anchor)]
        fed = {place: model.saved[place] for place in outside if place in model.saved}
        self._external = [*outside, *(place for place, formula in self._formulas.items() if formula.is_external)]
        self._malformed = {p for p in formulas.malformed if p in entries and not ironcalc_parses(entries[p].text)}
        self._malformed -= set(model.saved)
        self._values: Values = {**model.constants, **fed, **dict.fromkeys(self._malformed, "#NAME?")}
        self._tables = [table for table in model.data_tables if table.inputs]
        self._random = [place for place in formulas.external if "RAND" in entries[place].text.upper()]
        self._texts: dict[Place, Place] = {}
        """For each text of an INDIRECT that was replaced by an area, the formula that it was in."""
        self._graph = self._linked()
        self._targets: dict[Node, list[Node]] = {}
        self._circular: set[Place] = set()
        self._snapped: set[Place] = set()
        self._cleared: set[Place] = set()
        self._settle(self._formulas)
        self._follow_indirects(formulas)

    def _linked(self) -> Graph:
        reads = {p: [_cell(anchor)] for anchor, formula in self._formulas.items() for p in formula.places[1:]}
        reads |= {place: list(formula.areas) for place, formula in self._formulas.items()}
        for text, place in self._texts.items():
            reads[place].append(_cell(text))
        for table in self._tables:
            reads |= {place: list(map(_cell, (output, *sources))) for place, (output, sources) in table.cells.items()}
        varied = [place for table in self._tables for place in table.inputs]
        return Graph({*self._model.constants, *self._cells, *varied}, reads)

    @cached_property
    def _subtotals(self) -> list[Place]:
        return [p for p, formula in self._formulas.items() if formula.dialects.functions & {"SUBTOTAL", "AGGREGATE"}]

    def _unknown_but(self, formulas: Mapping[Place, Formula]) -> set[Place]:
        to_settle = {place for formula in formulas.values() for place in formula.places}
        return {place for place in self._cells if place not in self._values and place not in to_settle}

    def _calculation(self, formulas: Mapping[Place, Formula], values: Values, unknown: set[Place]) -> Calculation:
        return Calculation(self._model, self._graph, dict(formulas), values, set(unknown), self._subtotals)

    def _settle(self, formulas: Mapping[Place, Formula]) -> None:
        calculation = self._calculation(formulas, self._values, self._unknown_but(formulas))
        settle([calculation])
        self._targets |= calculation.targets
        self._circular |= calculation.circular
        self._snapped |= calculation.snapped
        self._cleared |= calculation.cleared

    def _settle_after(self, changed: Collection[Place]) -> None:
        """Settles the formulas with no value yet that rest on these cells."""
        waiting = {place: formula for place, formula in self._formulas.items() if place not in self._values}
        reached = resting_on(changed, components(waiting, self._precedents), self._precedents)
        self._settle({place: formula for place, formula in waiting.items() if place in reached})

    def _follow_indirects(self, formulas: Formulas) -> None:
        """Settles each INDIRECT's text and puts its area in its place, as engines are given no names or tables."""
        asked: dict[Place, list[Place]] = {}
        rows = count(1)
        for _ in range(INDIRECT_DEPTH):
            added = []
            for place, formula in list(self._formulas.items()):
                if formula.dialects.indirects and place not in self._values and place not in asked:
                    asked[place] = [(SCRATCH, next(rows), TEXTS) for _ in formula.dialects.indirects]
                    for at, term in zip(asked[place], formula.dialects.indirects, strict=True):
                        formulas.add(at, Entry(formula.text_of(term.parts[0])), formula.origin)
                    added += asked[place]
            if added:
                self._graph = self._linked()
                self._settle_after(added)
            changed = [
                place
                for place, texts in asked.items()
                if all(at in self._values for at in texts)
                if formulas.make_direct(place, [self._values[at] for at in texts])
            ]
            if not (added or changed):
                return
            for place in changed:
                self._texts |= dict.fromkeys(asked.pop(place), place)
                self._targets.pop(place, None)
            self._graph = self._linked()
            self._settle_after(changed)

    def _precedents(self, node: Node) -> list[Node]:
        return [*self._graph.precedents(node), *self._targets.get(node, ())]

    def spills(self) -> Iterator[tuple[Place, Entry | None]]:
        """Each formula that spills, at the size of its result. None where that is not known."""
        filled = {*self._model.constants, *self._cells}
        for place, at in self._sizes.items():
            entry, size = self._entries[place], self._values.get(at)
            if place not in self._values:
                # It may only be waiting for a data table, so it keeps the size that it was saved with.
                yield place, entry
            elif isinstance(size, float):
                rows, columns = divmod(int(size), LAST_COLUMN + 1)
                limits.check_cells(rows * columns)
                grown = entry._replace(rows=rows, columns=columns)
                area = grown.area(place)
                is_free = filled.isdisjoint(set(grown.places(place)) - set(entry.places(place)))
                fits = is_free and area.size and area.bottom <= LAST_ROW and area.right <= LAST_COLUMN
                yield place, grown if fits else None
            else:
                yield place, None

    def fill_data_tables(self) -> None:
        """Fills them by substitution, as no engine has them right, and then settles the formulas that read them."""
        tables, work_left = list(self._tables), limits.DATA_TABLE_WORK
        while tables:
            scenarios: dict[Place, tuple[Place, Calculation]] = {}
            for table in list(tables):
                outputs = {scenario.output for scenario in table.cells.values()}
                if not self._unknown_but({}).isdisjoint(outputs):
                    continue
                tables.remove(table)
                # A simulation: each cell has other random numbers.
                if outputs & resting_on(self._random, components(outputs, self._precedents), self._precedents):
                    continue
                formulas, given = self._varying(table, outputs)
                # Under other inputs, the INDIRECT would name another area than the one that was put in its place.
                if not self._texts.keys().isdisjoint(formulas):
                    continue
                work = len({each.sources for each in table.cells.values()}) * (len(formulas) + len(given) // 10 + 100)
                if work <= work_left:
                    work_left -= work
                    scenarios |= self._scenarios(table, formulas, given)
            if not scenarios:
                return
            # If LibreOffice runs out of time on these, the rest of the workbook still has its values.
            with suppress(Unreadable):
                settle(list(dict.fromkeys(calculation for _, calculation in scenarios.values())))
            for place, (output, calculation) in scenarios.items():
                if output in calculation.values or output not in self._formulas:
                    self._values[place] = calculation.values.get(output, 0.0)
            self._settle_after(scenarios)

    def _varying(self, table: DataTable, outputs: Collection[Place]) -> tuple[dict[Place, Formula], Values]:
        """The formulas between a table's inputs and its outputs, and the other values that those read."""
        inputs, order = table.inputs, components(outputs, self._precedents)
        # Under other inputs, an OFFSET may read any cell.
        roaming = resting_on(inputs, order, self._precedents) & set(self._targets)
        if roaming:
            order = components(self._formulas, self._precedents)
        varying = resting_on(inputs, order, self._precedents) - set(inputs)
        formulas = {place: formula for place, formula in self._formulas.items() if place in varying}
        read = self._values if roaming else {each for place in varying for each in self._reached(place)} | set(outputs)
        return formulas, {p: self._values[p] for p in read if p in self._values and p not in varying}

    def _reached(self, node: Node) -> Iterator[Node]:
        for each in self._precedents(node):
            yield from self._reached(each) if len(each) > 3 else (each,)

    def _scenarios(
        self, table: DataTable, formulas: Mapping[Place, Formula], given: Values
    ) -> dict[Place, tuple[Place, Calculation]]:
        # Where an axis is calculated from an input, Excel's own table shifts as it is filled in.
        axes = {source for scenario in table.cells.values() for source in scenario.sources}
        shifting = resting_on(table.inputs, components(axes, self._precedents), self._precedents)
        unknown = self._unknown_but({})
        spoiled = unknown.union(*(each.cells for each in self._tables)).difference(formulas, table.inputs)
        # In a table with one input, a row or column of outputs has the same scenario.
        calculations = {}
        for sources in dict.fromkeys(scenario.sources for scenario in table.cells.values()):
            if any(each in shifting or each in unknown for each in sources):
                continue
            values = given | dict(zip(table.inputs, (self._values.get(each, 0.0) for each in sources), strict=True))
            calculation = self._calculation(formulas, values, spoiled)
            calculation.snapped, calculation.cleared = set(self._snapped), set(self._cleared)
            calculations[sources] = calculation
        return {
            p: (output, calculations[sources])
            for p, (output, sources) in table.cells.items()
            if sources in calculations
        }

    def _turns_on_lotus_rules(self, place: Place) -> bool:
        formula = self._formulas[place]
        if place[0] not in self._model.lotus or not re.search(r"[-+*/^<>=]", formula.entry.text.lstrip("+")):
            return False
        read = map(self._values.get, self._graph.cells(area for area in formula.areas if area.is_one_cell))
        return any(isinstance(value, str) and not is_error(value) for value in read)

    def results(self) -> dict[Place, Result]:
        saved, order = self._model.saved, components(self._cells, self._precedents)

        def after(origins: Collection[Node]) -> set[Node]:
            return resting_on(origins, order, self._precedents)

        unknown, looped = self._unknown_but({}), circles(order, self._precedents)
        assumed = [place for place in self._formulas if place in looped] if saved and not self._model.iterates else []
        unproven = [place for place in assumed if not agree(self._values.get(place), saved.get(place), SHORTFALL)]
        in_tables = [place for table in self._model.data_tables for place in table.cells]
        iterated = after(looped if self._model.iterates else ())
        causes: dict[str, Collection[Node]] = {
            "something outside the workbook": unknown.intersection(self._external),
            "a circular reference": [*unknown.intersection(looped), *unproven],
            "a data table that could not be filled": unknown.intersection(in_tables),
            "the last digits of two numbers": close_calls(
                self._model, self._graph, self._formulas, self._values, iterated
            ),
            "text under Lotus 1-2-3's rules": [each for each in self._formulas if self._turns_on_lotus_rules(each)],
        }
        doubts = {
            node: f"it rests on {cause}" for cause, origins in reversed(causes.items()) for node in after(origins)
        }
        external = after(self._external)
        results = {}
        for place in self._cells:
            if place in self._values and place not in doubts:
                value = MALFORMED if place in self._malformed else self._values[place]
                results[place] = Result(value, "external" if place in external else "computed")
            elif place in self._circular and (place not in saved or is_error(saved[place])):
                results[place] = Result(CIRCULAR, "computed")
            else:
                doubt = doubts.get(place, NO_AGREEMENT)
                results[place] = Result(saved.get(place), "unverified" if place in saved else "unknown", doubt)
        return results


def _size_of(entry: Entry) -> Entry:
    """A formula for a result's rows and columns, in one number. Some engines refuse to count a single value's."""
    return Entry(
        f"IFERROR(ROWS({entry.text})*{LAST_COLUMN + 1}+COLUMNS({entry.text}),{LAST_COLUMN + 2})", is_array=True
    )


def _cell(place: Place) -> Area:
    return Area(*place, *place[1:])
