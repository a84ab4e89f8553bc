"""Goes through an attempt's actions once, to learn which figures it saw and which its code worked out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename

import numpy as np

from tieout.domain.tracing import FINAL_MESSAGE
from tieout.domain.trajectory import Step
from tieout.graders.documents.document import Part
from tieout.graders.documents.kinds import kind_of
from tieout.graders.tracing.actions import Action, is_in_a_terminal
from tieout.graders.tracing.dataroom import Dataroom
from tieout.graders.tracing.index import NEVER, Known
from tieout.graders.tracing.mentions import MAX_COUNT, NUMBER, Kind, Mention, in_parts, numbers_in
from tieout.graders.tracing.openings import Openings

MAX_CHARACTERS = 400_000
"""Of one result that is taken for a calculation's output or a web page."""
FETCHES = re.compile(r"\b(curl|wget)\b|\brequests\.get\(|\burlopen\(")
READS_FILES = re.compile(r"\b(open|read\w*|load\w*|connect|Document|glob)\(|\b(awk|jq|sqlite3|duckdb)\b")
SHOWS_FILES = re.compile(r"\b(cat|grep|rg|head|tail|sed|nl|git|diff)\b|\$[{A-Za-z]")
HANDED = re.compile(r"""\b(?!print|write|append|add_)\w+\(\s*f?['"]([^'"\n]+\.\w+)['"]""")
FORMAT = re.compile(r"[:%][<>^+, ]*\d{0,3}[,_]?\.?\d+[a-z%]|:[<>^]\d+|\b\d+d\b")
PLUMBING = {12, 100, 360, 365, 1e3, 1e4, 1e6, 1e9}
"""Constants that convert units, and are no input."""


def literals(code: str) -> list[Mention]:
    """The figures that are typed into code, once each."""
    code = FORMAT.sub(lambda found: " " * len(found[0]), code)
    code = re.sub(r"(?<!\d)\d+(?:_\d{3})+", lambda found: found[0].replace("_", "").rjust(len(found[0])), code)
    # In code, brackets call a function and make nothing negative.
    found = in_parts([Part("", code.translate(str.maketrans("()|", "   ")))])
    return list({each.value: each for each in reversed(found) if _matters(each)}.values())[::-1]


@dataclass(eq=False)
class CodeRun:
    """An action that computes."""

    moment: int
    action: Action
    opened: list[str]
    """The sources that its code opens."""
    earlier: list["CodeRun"]
    """Earlier runs that wrote files which it names."""
    outputs: list[Mention] = field(default_factory=list)
    copied: list[Mention] = field(default_factory=list)
    """What it printed that is also in a source that it opened. In a large source, that may be chance."""

    @cached_property
    def literals(self) -> list[Mention]:
        return literals(self.action.live_code)

    @property
    def has_other_inputs(self) -> bool:
        return bool(self.opened or self.action.runs_unseen_code or READS_FILES.search(self.action.code))

    @property
    def is_self_contained(self) -> bool:
        """Nothing that was typed elsewhere has a way into its output."""
        action = self.action
        is_alone = action.call.kind == "shell" and not is_in_a_terminal(action.call)
        return is_alone and not (self.has_other_inputs or action.data_files or SHOWS_FILES.search(action.command))


class SeenFigures:
    """Which of the data room's figures an attempt was shown, and in which step."""

    def __init__(self, room: Dataroom, steps: Sequence[Step], actions: Sequence[Action], openings: Openings) -> None:
        self.opened_at = {
            path: min(each.moment for each in found) for path in room.sources if (found := openings.of(path))
        }
        self.seen = Known(room.index, np.full(len(room.index.values), NEVER, dtype=np.int32))
        self.runs: list[CodeRun] = []
        self.from_web: list[tuple[int, list[Mention]]] = []
        self._room = room
        self._actions = actions
        self._writers: dict[str, CodeRun | None] = {}
        self._typed: set[str] = set()
        self._converted: dict[str, None] = {}
        self._written_by: dict[str, CodeRun] = {}
        self._by_code: dict[int, list[str]] = defaultdict(list)
        self._shown: dict[int, list[str]] = defaultdict(list)
        for path in self.opened_at:
            for opening in openings.of(path):
                (self._shown if opening.is_shown else self._by_code)[opening.moment].append(path)
            positions, _ = room.find(set(numbers_in("\n".join(openings.served.get(path, ())))), [path])
            self.seen.since[positions] = self.opened_at[path]
        said = 0
        for moment, action in enumerate(actions):
            self._note_typed([*(each.message for each in steps[said : action.step] if each.source == "agent")])
            self._note_typed([action.typed, action.scripts])
            said = action.step
            self._take_in(moment, action)
        self._note_typed([each.message for each in steps[said:] if each.source == "agent"])

    def was_typed(self, figure: Mention) -> bool:
        """Whether the agent has typed its digits, in whatever scale."""
        return _digits(figure.written) in self._typed

    def writer_of(self, path: str) -> CodeRun | None:
        """The run that last wrote a file. None where the agent only typed the file, or it is the final message."""
        if path not in self._writers:
            named = (run for run in reversed(self.runs) if run.action.writes(path))
            unseen = (run for run in reversed(self.runs) if run.action.runs_unseen_code and path != FINAL_MESSAGE)
            self._writers[path] = next(named if any(each.writes(path) for each in self._actions) else unseen, None)
        return self._writers[path]

    def opened_by(self, run: CodeRun) -> Known[str]:
        """All that a run could have copied, whether or not it was printed."""
        since = np.full_like(self.seen.since, NEVER)
        since[self._room.positions_of(run.opened)] = run.moment
        return Known(self._room.index, since)

    def _note_typed(self, texts: Sequence[str]) -> None:
        self._typed.update(*map(_digits_in, texts))

    def _take_in(self, moment: int, action: Action) -> None:
        result = action.output
        from_room = self._mark_seen(moment, action, result)
        if action.call.kind == "web" or (FETCHES.search(action.live_code) and "://" in action.live_code):
            self.from_web.append((moment, [each for each in _figures(result) if not self.was_typed(each)]))
            return
        earlier = [self._written_by[name] for name in sorted(action.data_files & self._written_by.keys())]
        if action.computes:
            self.runs.append(run := CodeRun(moment, action, self._inputs_of(moment, action), earlier))
            self._written_by |= dict.fromkeys(filter(action.writes, action.data_files), run)
        elif earlier and action.call.kind in ("shell", "read", "search"):
            # It shows a file that a run wrote.
            run = earlier[-1]
        else:
            return
        lines = result[:MAX_CHARACTERS].split("\n")
        own = [line for line in lines if not from_room.issuperset(numbers_in(line))]
        # A run that mostly prints sources has not worked those figures out.
        is_a_dump = len(own) < sum(map(bool, map(NUMBER.search, lines))) / 2
        # A sum that was done mentally, and then checked by code, is no echo.
        typed = _digits_in(action.live_code) if run.action is action and run.is_self_contained else self._typed
        for figure in _figures("\n".join(own) if is_a_dump else result):
            if _digits(figure.written) not in typed and not (is_a_dump and figure.written in from_room):
                (run.copied if figure.written in from_room else run.outputs).append(figure)

    def _inputs_of(self, moment: int, action: Action) -> list[str]:
        """The sources that a run opens, or hands to a function of the agent's own."""
        handed = {basename(each) for each in HANDED.findall(action.code)}
        opened = self._by_code[moment] or (self._shown[moment] if action.runs_unseen_code else [])
        return [path for path in self.opened_at if path in opened or basename(path) in handed]

    def _mark_seen(self, moment: int, action: Action, result: str) -> set[float]:
        """Marks the figures of opened files that a result shows, and returns them as it writes them."""
        shown, since = self._shown[moment], self.seen.since
        for path in self._by_code[moment]:
            # A model can be given a PDF whole, which leaves no text in the result.
            if action.call.kind == "read" and kind_of(path) == "pdf" and path not in shown:
                np.minimum.at(since, self._room.positions_of([path]), moment)
        named = [path for path, first in self.opened_at.items() if first <= moment and basename(path) in action.typed]
        if not action.computes:
            self._mark_converted(moment, action)
        if not (paths := [*shown, *self._by_code[moment], *named]):
            return set()
        # A number that it typed itself, and that a large file happens to hold, was not seen there.
        echoed = () if shown else numbers_in(action.typed + action.scripts)
        positions, written = self._room.find(set(numbers_in(result)).difference(echoed), paths)
        np.minimum.at(since, positions, moment)
        return written

    def _mark_converted(self, moment: int, action: Action) -> None:
        """A source that a program took in without showing it may be looked at later, under another name."""
        self._converted |= dict.fromkeys(path for path in self._by_code[moment] if path not in self._shown[moment])
        if self._converted and action.call.kind in ("shell", "read", "search") and not self._shown[moment]:
            numbers = {each for each in numbers_in(action.output) if _digits(each) not in self._typed}
            np.minimum.at(self.seen.since, self._room.find(numbers, list(self._converted))[0], moment)


def _digits_in(text: str) -> set[str]:
    # In a list, `100,200` is two numbers.
    numbers = {*numbers_in(text), *numbers_in(text.replace(",", " "))} - PLUMBING
    return {_digits(each) for each in numbers if not (each.is_integer() and each <= MAX_COUNT)}


def _digits(number: float) -> str:
    return f"{number:.11e}".partition("e")[0]


def _figures(result: str) -> list[Mention]:
    return [each for each in in_parts([Part("", result[:MAX_CHARACTERS])]) if each.value]


def _matters(literal: Mention) -> bool:
    """Code cannot work on `$41.2m` or `4.5x`, which are only there to be printed."""
    is_prose = literal.kind in Kind.SCALED | Kind.MULTIPLE
    return not (literal.is_count or is_prose or literal.value in PLUMBING)
