"""Settles formulas by the engines' votes, in rounds.

An engine's vote on a cell counts only if it had the settled values of that cell's precedents. A cell with too few such
votes waits for the next round, in which all that is settled is given to the engines as plain values.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ...cells import LAST_COLUMN, Area, Value, is_error, parse_area
from ..values import Place
from .engines import CIRCULAR, GAVE_UP, Engine, Formualizer, Values, by_ironcalc, by_libreoffice
from .formulas import Formula
from .graph import Graph, Node, circles, components, node_of
from .job import Job
from .model import SCRATCH, Entry, WorkbookModel, first_place
from .references import literal, written_out
from .votes import REFUSALS, is_plain, same, winner

ROUNDS, ROUNDS_WITH_LIBREOFFICE = 16, 4
REMAINDER = 1e-3
"""A sum smaller than this may be only what is left by rounding."""
SECOND_GUESS = 0.7317
"""Excel starts a circle from 0, but one that divides by it would keep the error."""
HELPERS = 100
"""The first column of the scratch sheet that a round may use."""
NOBODY: frozenset[Engine] = frozenset()


@dataclass(eq=False)
class Calculation:
    """Some formulas of a workbook, to be worked out from given values."""

    model: WorkbookModel
    graph: Graph
    open: dict[Place, Formula]
    """Loses each formula that is settled or given up."""
    values: Values
    """Gains each value that is settled."""
    unknown: set[Node]
    subtotals: Collection[Place]
    targets: dict[Node, list[Node]] = field(default_factory=dict)
    """What each OFFSET and INDIRECT was found to read."""
    circular: set[Place] = field(default_factory=set)
    """The cells that a circle leaves with no value, however long it is iterated."""
    snapped: set[Place] = field(default_factory=set)
    """The sums that are worked out under Excel's rule for those near zero."""
    cleared: set[Place] = field(default_factory=set)
    """The formulas on which all three engines agreed. Under a data table's other inputs, two are enough."""
    needs_libreoffice: bool = False

    def precedents(self, node: Node) -> Sequence[Node]:
        if node in self.values or node in self.unknown:
            return ()
        if node in self.targets:
            return [*self.graph.precedents(node), *self.targets[node]]
        return self.graph.precedents(node)


def settle(calculations: Sequence[Calculation]) -> None:
    """Runs rounds on each calculation. They go in step, so that one start of LibreOffice serves them all."""
    starts_left = ROUNDS_WITH_LIBREOFFICE
    for _ in range(ROUNDS):
        rounds = []
        for calculation in calculations:
            if calculation.open and not calculation.needs_libreoffice:
                Round(calculation).count()
            elif calculation.open and starts_left:
                rounds.append(Round(calculation))
        if rounds:
            starts_left -= 1
            answers = by_libreoffice([each.job_for(Engine.LIBREOFFICE) for each in rounds])
            for each, values in zip(rounds, answers, strict=True):
                each.take(Engine.LIBREOFFICE, values)
                each.count()


class Round:
    """One vote of the engines on a calculation's open formulas."""

    def __init__(self, calculation: Calculation) -> None:
        self._of = calculation
        self._open = dict(calculation.open)
        self._order = components(self._open, calculation.precedents)
        self._given = self._needed_values()
        self._held: dict[Engine, Values] = {}
        """What each engine had in each open cell."""
        self._votes: dict[Engine, Values] = {}
        self._circles: dict[Place, Place] = {}
        """For each formula in a circle, where on the scratch sheet it is checked."""
        self._unsteady: set[Place] = set()
        self._ask_formualizer()
        self.take(Engine.IRONCALC, by_ironcalc(self.job_for(Engine.IRONCALC)))

    def _needed_values(self) -> Values:
        values = self._of.values
        if any(formula.dialects.targets for formula in self._open.values()):
            return dict(values)
        return {node: values[node] for (node, *_) in self._order if node in values}

    def _job(self, values: Values, formulas: dict[Place, Entry]) -> Job:
        # SUBTOTAL passes over the cells that have one.
        for place in self._of.subtotals:
            if isinstance(values.get(place), float):
                formulas[place] = Entry(f"SUBTOTAL(9,'{SCRATCH}'!B1)+{literal(values[place])}")
        return Job(self._of.model, values, formulas)

    def _ask_formualizer(self) -> None:
        of, name = self._of, Engine.FORMUALIZER
        able = {place: formula for place, formula in self._open.items() if name in formula.engines}
        formulas = {place: formula.written_for(name, place in of.snapped) for place, formula in able.items()}
        probes = [(place, *target) for place, formula in self._open.items() for target in formula.dialects.targets]
        for row, (place, _, text) in enumerate(probes, 1):
            formulas[SCRATCH, row, HELPERS] = Entry(text.format(*map(written_out, self._open[place].operands)))
        job = self._job(self._given, formulas)
        engine = Formualizer(job, of.model.may_iterate)
        held = engine.values(job.places)
        if probes:
            self._note_targets(probes, held)
        self._find_circles()
        if of.model.may_iterate and (members := [p for p in self._circles if p in able and len(able[p].places) == 1]):
            held = self._iterated(engine, members, job.places)
        elif self._circles:
            self._unsteady = {place for place in self._circles if held.get(place) == CIRCULAR}
        if self._unsteady:
            of.circular |= Formualizer(job, iterates=True).diverging(job.places)
        self._held[name] = held
        self._votes[name] = {place: held.get(place) for formula in able.values() for place in formula.places}

    def _note_targets(self, probes: Sequence[tuple[Place, int | None, str]], held: Values) -> None:
        of = self._of
        sheets = {sheet.lower(): sheet for sheet in of.model.sheets}
        of.targets |= {place: [] for place, _, _ in probes}
        for row, (place, anchor, _) in enumerate(probes, 1):
            start = None if anchor is None else self._open[place].operands[anchor]
            home = str(start.sheet) if isinstance(start, Area) else place[0]
            text = str(held.get((SCRATCH, row, HELPERS)))
            if (area := parse_area(text)) and area.right <= LAST_COLUMN:
                sheet = sheets.get((area.sheet or home).lower(), SCRATCH)
                of.targets[place].append(node_of(area._replace(sheet=sheet)))
            elif not is_error(text):
                # Such as a name, a whole column or R1C1 in the text of INDIRECT.
                of.unknown.add(place)
        self._order = components(self._open, of.precedents)

    def _find_circles(self) -> None:
        row, looped = 1, circles(self._order, self._of.precedents)
        for place in (node for each in self._order if each[0] in looped for node in self._members(each)):
            self._circles[place] = (SCRATCH, row, HELPERS)
            row += self._open[place].entry.rows

    def _iterated(self, engine: Formualizer, members: Sequence[Place], places: Sequence[Place]) -> Values:
        """Iterates the circles from two starts, since some stay wherever they are put."""
        saved = self._of.model.saved
        engine.start_from({p: saved.get(p, 0.0) for p in members})
        first = engine.values(places)
        if any(is_error(first.get(p)) for p in members):
            engine.start_from(dict.fromkeys(members, SECOND_GUESS))
            first = engine.values(places)
        engine.start_from({p: v * 1.01 + 0.01 for p in members if isinstance(v := first.get(p), float)})
        second = engine.values(members)
        self._unsteady = {p for p in members if not same(first.get(p), second.get(p)) or is_error(first.get(p))}
        return first

    def job_for(self, engine: Engine) -> Job:
        """An engine's job.

        A circle's cells hold formualizer's values, and its formulas are put aside to see if they give the same.
        """
        values, formulas = dict(self._given), {}
        for place, formula in self._open.items():
            is_able = engine in formula.engines
            if is_able:
                formulas[self._circles.get(place, place)] = formula.written_for(engine, place in self._of.snapped)
            if not is_able or place in self._circles:
                lender = Engine.FORMUALIZER if Engine.FORMUALIZER in formula.engines else Engine.IRONCALC
                lent = {each: self._held.get(lender, {}).get(each) for each in formula.places}
                values |= {each: value for each, value in lent.items() if value not in GAVE_UP}
        self._held[engine] = {place: value for place, value in values.items() if place not in self._given}
        return self._job(values, formulas)

    def take(self, engine: Engine, answers: Values) -> None:
        votes = self._votes[engine] = {}
        for place, formula in self._open.items():
            if engine in formula.engines:
                answered = formula.entry.places(self._circles[place]) if place in self._circles else formula.places
                votes.update(zip(formula.places, map(answers.get, answered), strict=True))
        self._held[engine] = votes | self._held[engine]

    def count(self) -> None:
        of = self._of
        of.needs_libreoffice = False
        astray: dict[Node, frozenset[Engine]] = {}
        """The engines that did not have the settled value, for each node that was open at the start."""
        waiting: set[Node] = set()
        remainders = self._remainders()
        for component in self._order:
            if component[0] in of.values:
                continue
            inputs = [each for node in component for each in of.precedents(node)]
            members = self._members(component)
            if not (of.unknown.isdisjoint(inputs) and of.unknown.isdisjoint(component)):
                self._give_up(component)
            elif not (waiting.isdisjoint(inputs) and remainders.isdisjoint(members)):
                waiting.update(component)
            else:
                worked_out = [astray[each] for each in inputs if each in astray]
                behind = NOBODY.union(*worked_out)
                if not members:
                    astray |= dict.fromkeys(component, behind) if worked_out else {}
                elif (settled := self._settled(members, behind)) is not None:
                    wrong = frozenset(
                        e for e, held in self._held.items() if not all(same(held.get(p), v) for p, v in settled.items())
                    )
                    astray |= dict.fromkeys([*component, *settled], wrong)
                    of.values |= settled
                    for place in members:
                        del of.open[place]
                elif self._could_change(members, bool(worked_out), behind):
                    waiting.update(component)
                else:
                    self._give_up(component)
        of.snapped |= remainders

    def _members(self, component: Iterable[Node]) -> list[Place]:
        return [node for node in component if node in self._open]

    def _remainders(self) -> set[Place]:
        """The sums to work out again under Excel's rule for those near zero."""
        return {
            place
            for held in (self._votes[Engine.FORMUALIZER], self._votes[Engine.IRONCALC])
            for place, value in held.items()
            if isinstance(value, float) and 0 < abs(value) < REMAINDER and place not in self._of.snapped
            if place in self._open and self._open[place].dialects.snapped
        }

    def _could_change(self, members: Sequence[Place], had_open_inputs: bool, behind: Collection[Engine]) -> bool:
        """Whether another round may settle them."""
        of = self._of
        can_vote = self._unsteady.isdisjoint(members) and any(
            Engine.LIBREOFFICE in self._open[place].engines for place in members
        )
        was_asked = Engine.LIBREOFFICE in self._votes
        if can_vote and (not was_asked or had_open_inputs) and (was_asked or not behind):
            of.needs_libreoffice = True
        return had_open_inputs or (can_vote and not was_asked)

    def _give_up(self, component: Sequence[Node]) -> None:
        self._of.unknown.update(component)
        for place in self._members(component):
            self._of.unknown.update(self._of.open.pop(place).places)

    def _settled(self, members: Sequence[Place], behind: Collection[Engine]) -> Values | None:
        """The values of a whole circle or array, or None if any one is not settled."""
        proposed, settled = self._held[Engine.FORMUALIZER], Values()
        for anchor in members:
            formula, is_in_circle = self._open[anchor], anchor in self._circles
            leads = is_in_circle or formula.dialects.targets
            if anchor in self._unsteady or (leads and Engine.FORMUALIZER in behind):
                return None
            for place in formula.places:
                value = self._winner(formula, place, behind)
                if value is None or (is_in_circle and not same(value, proposed.get(place))):
                    return None
                settled[place] = value
        return settled

    def _winner(self, formula: Formula, place: Place, behind: Collection[Engine]) -> Value:
        votes = {
            e: vote
            for e, all_votes in self._votes.items()
            if e not in behind and (vote := all_votes.get(place)) not in GAVE_UP
        }
        first = votes.get(Engine.FORMUALIZER)
        if first is not None and same(first, votes.get(Engine.IRONCALC)):
            singles = [self._value(first_place(area)) for area in formula.areas if area.is_one_cell]
            if (first not in REFUSALS or first in singles) and is_plain(formula, [*singles, *formula.texts]):
                return first
            if isinstance(first, float) and same(first, votes.get(Engine.LIBREOFFICE)):
                self._of.cleared.add(place)
            if isinstance(first, float) and place in self._of.cleared:
                return first
        if Engine.LIBREOFFICE in formula.engines and (
            Engine.LIBREOFFICE not in self._votes or Engine.LIBREOFFICE in behind
        ):
            return None
        return winner(formula, votes, lambda: map(self._value, self._of.graph.cells(formula.areas)))

    def _value(self, place: Place) -> Value:
        return self._of.values.get(place, self._held[Engine.FORMUALIZER].get(place))
