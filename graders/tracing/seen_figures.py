"""Goes through an attempt's actions once, to learn which figures it saw and which its code worked out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from posixpath import basename

from tieout.domain.tracing import FINAL_MESSAGE
from tieout.domain.trajectory import Step
from tieout.graders.documents.kinds import kind_of
from tieout.graders.tracing.actions import Action
from tieout.graders.tracing.dataflow.constants import is_input
from tieout.graders.tracing.dataflow.effects import Effects
from tieout.graders.tracing.dataflow.outputs import Outputs, Tie
from tieout.graders.tracing.dataflow.programs import Programs
from tieout.graders.tracing.dataflow.terms import Term
from tieout.graders.tracing.dataflow.values import Text
from tieout.graders.tracing.dataroom import Dataroom
from tieout.graders.tracing.index import MAX_MATCHES, NEVER, Known, known_since, readings, rounds_to
from tieout.graders.tracing.mentions import Mention, in_text, numbers_in
from tieout.graders.tracing.openings import Openings

MAX_CHARACTERS = 400_000
"""Of one result that is taken for a calculation's output or a web page."""
FETCHES = re.compile(r"\b(curl|wget)\b|\brequests\.get\(|\burlopen\(")
SHOWS_FILES = re.compile(r"\b(cat|grep|head|tail)\b(?! *[<>(])")
HANDED = re.compile(r"""\b(?!print|write|append|add_)\w+\(\s*f?['"]([^'"\n]+\.\w+)['"]""")
MAY_SHOW_A_FILE = ("shell", "read", "search")
MAX_WRITERS = 5
SCALES = (1, 1e-2, 1e2, 1e-3, 1e3, 1e-6, 1e6, 1e9)


@dataclass(eq=False)
class CodeRun:
    """An action that computes."""

    moment: int
    action: Action
    opened: list[str]
    """The sources that its code opens."""
    effects: Effects
    literals: list[Term] = field(default_factory=list)
    """The inputs that are typed into it, and that reach something which it put out."""
    outputs: list[Mention] = field(default_factory=list)
    """What it worked out and printed."""


class SeenFigures:
    """Which of the data room's figures an attempt was shown, and in which step."""

    def __init__(self, room: Dataroom, steps: Sequence[Step], actions: Sequence[Action], openings: Openings) -> None:
        self.room, self.actions, self.openings = room, actions, openings
        self.opened_at = {
            path: min(each.moment for each in found) for path in room.sources if (found := openings.of(path))
        }
        self.seen = known_since(NEVER, room.index)
        self.runs: list[CodeRun] = []
        self.results: list[tuple[int, Mention, Tie]] = []
        """Each figure that code worked out, with the moment at which it was shown."""
        self.run_of: dict[Term, CodeRun] = {}
        self.shown: dict[Term, Mention | None] = {}
        """The terms that were printed. None for one that stands for several figures, such as a table's column."""
        self.from_web: list[tuple[int, Mention, str]] = []
        """Each figure of a web result, with its moment and the name of its step."""
        self._programs = Programs()
        self._writers: dict[str, list[CodeRun]] = {}
        self._typed: set[str] = set()
        self._converted: dict[str, None] = {}
        self._written_by: dict[str, CodeRun] = {}
        self._by_code: dict[int, list[str]] = defaultdict(list)
        self._shown: dict[int, list[str]] = defaultdict(list)
        for path in self.opened_at:
            for opening in openings.of(path):
                (self._shown if opening.is_shown else self._by_code)[opening.moment].append(path)
            positions, _ = room.find(set(numbers_in("\n".join(openings.served.get(path, ())))), [path])
            self.seen.mark(positions, self.opened_at[path])
        said = 0
        for moment, action in enumerate(actions):
            self._note_typed([each.message for each in steps[said : action.step] if each.source == "agent"])
            self._note_typed([action.typed, action.scripts])
            said = action.step
            self._take_in(moment, action)
        self._note_typed([each.message for each in steps[said:] if each.source == "agent"])

    def see_all(self) -> None:
        self.opened_at = dict.fromkeys(self.room.sources, -1)
        self.seen.since[:] = -1

    def was_typed(self, figure: Mention) -> bool:
        """Whether the agent has typed its digits, in whatever scale."""
        return digits_of(figure.written) in self._typed

    def writers_of(self, path: str) -> list[CodeRun]:
        """The last few runs that wrote a file, the newest first."""
        if path not in self._writers:
            named = (run for run in reversed(self.runs) if run.action.writes(path))
            unseen = (run for run in reversed(self.runs) if run.action.runs_unseen_code and path != FINAL_MESSAGE)
            is_named = any(each.writes(path) for each in self.actions)
            self._writers[path] = list(islice(named if is_named else unseen, MAX_WRITERS))
        return self._writers[path]

    def in_sources(self, figure: Mention, paths: Sequence[str]) -> list[tuple[str, Mention]]:
        """These sources' figures that have its digits, the best labelled first."""
        positions, _ = self.room.find({figure.written * each for each in SCALES}, paths)
        entries = (self.room.index.entries[at] for at in dict.fromkeys(positions.tolist()))
        found = sorted(
            entries, key=lambda each: (-len(each[0].label & figure.label), each[0].written != figure.written)
        )
        return [(path, each) for each, path in found[:MAX_MATCHES]]

    def could_be_in(self, figure: Mention, paths: Sequence[str]) -> bool:
        """Whether any figure of these sources rounds to it, in any scale, by chance or not."""
        index, low, high = self.room.index, figure.value - figure.margin, figure.value + figure.margin
        spans = (index.between(low * factor, high * factor) for factor, _ in readings(figure))
        return any(path in paths for span in spans for _, path in index.entries[span])

    def attribute(self, terms: Iterable[Term], run: CodeRun) -> None:
        """Makes these terms, and all that they rest on, the work of this run, unless they are an earlier one's."""
        waiting = list(terms)[::-1]
        while waiting:
            if (term := waiting.pop()) not in self.run_of:
                self.run_of[term] = run
                if term.kind == "literal":
                    run.literals.append(term)
                waiting += reversed(term.inputs)

    def opened_by(self, run: CodeRun) -> Known[str]:
        """All that a run could have copied, whether or not it was printed."""
        known = known_since(NEVER, self.room.index)
        known.mark(self.room.positions_of(run.opened), run.moment)
        return known

    def _note_typed(self, texts: Sequence[str]) -> None:
        self._typed.update(*map(_digits_in, texts))

    def _take_in(self, moment: int, action: Action) -> None:
        result, effects = action.output, self._programs.follow(action)
        from_room = self._mark_seen(moment, action, result)
        if action.call.kind == "web" or (FETCHES.search(action.live_code) and "://" in action.live_code):
            self.from_web += [(moment, each, action.name) for each in _figures(result) if not self.was_typed(each)]
            return
        earlier = [self._written_by[name] for name in sorted(action.data_files & self._written_by.keys())]
        if action.computes:
            self.runs.append(run := CodeRun(moment, action, self._inputs_of(moment, action), effects))
            self._written_by |= dict.fromkeys(filter(action.writes, action.data_files), run)
            self.attribute(effects.terms, run)
            self._tie(moment, run, effects.printed, from_room)
        if action.call.kind in MAY_SHOW_A_FILE and (not action.computes or SHOWS_FILES.search(action.command)):
            # It shows a file that a run wrote.
            for run in dict.fromkeys(earlier):
                self._tie(moment, run, [*run.effects.written, "\n", *run.effects.printed], from_room)

    def _tie(self, moment: int, run: CodeRun, texts: Sequence[Text | str], from_room: set[float]) -> None:
        """Notes which of the run's terms each figure in an action's output is."""
        if not any(each.is_worked_out or each.original.name for each in run.effects.terms):
            return
        action = self.actions[moment]
        output = action.output[:MAX_CHARACTERS]
        if action.call.kind == "code":
            # Its result repeats those of the calls that it made.
            made = takewhile(lambda each: each.step == action.step, (self.actions[at] for at in range(moment)[::-1]))
            from_room = from_room.union(*(numbers_in(each.output) for each in made))
        outputs = Outputs(texts, run.effects, {"": output})
        for figure in _figures(output):
            tie = outputs.of(figure)
            if not tie or (not tie.is_sure and (figure.written in from_room or self.was_typed(figure))):
                continue
            self.attribute([tie.term], run)
            term = tie.term.original
            first = self.shown.setdefault(term, figure)
            if term.number is None and first and not (rounds_to(first, figure) or rounds_to(figure, first)):
                self.shown[term] = None
            if tie.term.is_worked_out:
                run.outputs.append(figure)
                self.results.append((moment, figure, tie))

    def _inputs_of(self, moment: int, action: Action) -> list[str]:
        """The sources that a run opens, or hands to a function of the agent's own."""
        handed = {basename(each) for each in HANDED.findall(action.code)}
        opened = self._by_code[moment] or (self._shown[moment] if action.runs_unseen_code else [])
        return [path for path in self.opened_at if path in opened or basename(path) in handed]

    def _mark_seen(self, moment: int, action: Action, result: str) -> set[float]:
        """Marks the figures of opened files that a result shows, and returns them as it writes them."""
        shown = self._shown[moment]
        for path in self._by_code[moment]:
            # A model can be given a PDF whole, which leaves no text in the result.
            if action.call.kind == "read" and kind_of(path) == "pdf" and path not in shown:
                self.seen.mark(self.room.positions_of([path]), moment)
        named = [path for path, first in self.opened_at.items() if first <= moment and basename(path) in action.typed]
        if not action.computes:
            self._mark_converted(moment, action)
        if not (paths := [*shown, *self._by_code[moment], *named]):
            return set()
        # A number that it typed itself, and that a large file happens to hold, was not seen there.
        echoed = () if shown else numbers_in(action.typed + action.scripts)
        positions, written = self.room.find(set(numbers_in(result)).difference(echoed), paths)
        self.seen.mark(positions, moment)
        return written

    def _mark_converted(self, moment: int, action: Action) -> None:
        """Marks the figures of a source that a program converted unseen, and that is now shown under another name."""
        self._converted |= dict.fromkeys(path for path in self._by_code[moment] if path not in self._shown[moment])
        if self._converted and action.call.kind in MAY_SHOW_A_FILE and not self._shown[moment]:
            numbers = {each for each in numbers_in(action.output) if digits_of(each) not in self._typed}
            self.seen.mark(self.room.find(numbers, list(self._converted))[0], moment)


def _digits_in(text: str) -> set[str]:
    # In a list, `100,200` is two numbers.
    numbers = {*numbers_in(text), *numbers_in(text.replace(",", " "))}
    return {digits_of(each) for each in numbers if is_input(int(each) if each.is_integer() else each)}


def digits_of(number: float) -> str:
    return f"{number:.11e}".partition("e")[0]


def _figures(result: str) -> list[Mention]:
    return [each for each in in_text(result[:MAX_CHARACTERS]) if each.value]
