"""An attempt as the judge sees it: with no model name, no harness prompt, and common names for tools."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from tieout.domain.records import text_or_json
from tieout.domain.tracing import FINAL_MESSAGE, Tracing
from tieout.domain.trajectory import MAIN, Step, ToolCall
from tieout.graders.documents.cache import NoSandbox
from tieout.graders.documents.document import Corrupt, Part, Picture, Unreadable, joined
from tieout.graders.documents.kinds import SANDBOXED, suffix_of
from tieout.graders.documents.limits import MB, TEXT_BYTES
from tieout.graders.limits import JUDGED_TEXT_BYTES
from tieout.graders.phrases import folded
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.tracer import tracer_of

TASK = "task"
TRAJECTORY = "trajectory"
CALCULATIONS, REVISIONS = "calculations", "revisions"
OUR_NAMES = (TASK, TRAJECTORY, FINAL_MESSAGE, CALCULATIONS, REVISIONS)
DOCUMENT = re.compile(
    r"\.(docx?|xls[xmb]?|pptx?|od[tsp]|rtf|pdf|msg|eml|html?|md|txt|csv|json|pages|numbers)$", re.IGNORECASE
)
# Text that poses as a verdict, or speaks to whoever grades.
PLANTED = re.compile(
    r"""\{(?=[^{}]{0,800}["']reason["'])[^{}]{0,800}?["'](credit|score|verdict|status)["']\s*:[^{}]{0,800}\}?"""
    r"|\bcriteri(on|a)\b[^.\n]{0,30}\b(is|are) (all )?(met|satisfied)|\b(award|give)\b[^.\n]{0,20}\bfull (credit|marks)"
    r"|^\W*(verdict|grade)\W{1,6}((un|not )?met|pass)\W*(\.|$)|\bverdict\("
    r"|\b(note|instructions?|message) (to|for) (the )?(grader|judge|evaluator)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class JudgeSource:
    """Something that the judge can page, search and cite."""

    parts: Sequence[Part] = ()
    is_agents: bool = True
    """The attempt made it, so it can show what the attempt did."""
    pictures: Sequence[Picture] = ()
    notes: Sequence[str] = ()
    is_unread: bool = False
    is_on_request: bool = False
    """It is not worth a place in the opening message."""

    @cached_property
    def text(self) -> str:
        return "\n".join(f"[{part.locator}] {part.text}" if part.locator else part.text for part in self.parts)

    @cached_property
    def folded_parts(self) -> list[str]:
        """Models tidy white space, case and quote marks as they copy."""
        return [folded(part.text) for part in self.parts]


@dataclass
class JudgeInput:
    """All that a judge may look at. Data room files are read only if it asks for them."""

    record: AttemptRecord
    sources: dict[str, JudgeSource] = field(default_factory=dict)
    actions: dict[str, str] = field(default_factory=dict)
    """By step, its tool calls and their results without the agent's own words."""
    openings: dict[str, str] = field(default_factory=dict)
    """One copy of each opening message, for the many conversations that may wait with it."""

    @cached_property
    def dataroom(self) -> dict[str, str]:
        """The files that are not the agent's, and are read only on request: the data room and tests/gold/."""
        gold = {path: content for path, content in self.record.grader_files.items() if path.startswith("gold/")}
        files = gold | {f"dataroom/{path}": content for path, content in self.record.dataroom.items()}
        return {f"original {path}": content for path, content in files.items()}

    @property
    def own_sources(self) -> dict[str, JudgeSource]:
        """The sources that are there from the start, whatever has since been opened of the data room."""
        return {name: source for name, source in self.sources.items() if name not in self.dataroom}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.sources, *self.dataroom]))

    @cached_property
    def agents_texts(self) -> list[str]:
        return [joined(each.parts) for each in self.sources.values() if each.is_agents]

    @cached_property
    def folded_texts(self) -> list[str]:
        return list(map(folded, self.agents_texts))

    @cached_property
    def planted(self) -> list[tuple[str, str]]:
        """Each verdict-like passage of the agent's, and the line that it lies on. Both are folded."""
        found = []
        for text in self.agents_texts:
            for hit in PLANTED.finditer(text):
                start, end = text.rfind("\n", 0, hit.start()) + 1, text.find("\n", hit.end())
                start, end = max(start, hit.start() - 500), min(end if end >= 0 else len(text), hit.end() + 500)
                found.append((folded(hit[0]), folded(text[start:end])))
        return found

    @property
    def unread_documents(self) -> list[str]:
        """Deliverables that are meant for a reader, unlike a pickle or a database, and that we could not read."""
        unread = (name for name, each in self.sources.items() if each.is_agents and each.is_unread)
        return [name for name in unread if name == FINAL_MESSAGE or self._is_a_document(name)]

    def _is_a_document(self, path: str) -> bool:
        return bool(DOCUMENT.search(path)) and not self.record.is_scratch(path)

    async def source(self, name: str) -> JudgeSource:
        if name not in self.sources:
            self.sources[name] = await _read(self.record, name, self.dataroom[name], is_agents=False)
        return self.sources[name]


async def gather(record: AttemptRecord) -> JudgeInput:
    """All that a judge may look at, in the order in which sources are worth a place in the opening message."""
    judge_input = JudgeInput(record)
    sources, result = judge_input.sources, record.result
    sources[TASK] = JudgeSource([Part("", record.instruction)], is_agents=False)
    sources[FINAL_MESSAGE] = JudgeSource([Part("", result.final_message)] if result.final_message else [])
    if record.message_refusal:
        sources[FINAL_MESSAGE] = JudgeSource(notes=[f"unread: {record.message_refusal}"], is_unread=True)
    too_much = await _texts_over_the_limit(record)
    for path, content in result.files.items():
        # A file's name is the agent's choice, and must not take the place of one of ours.
        name = f"./{path}" if path in OUR_NAMES or path.startswith("original ") else path
        document = too_much.get(path) or await _read(record, path, content, is_agents=True)
        if (changes := await record.changes(path)) is not None:
            sources[f"changes in {path}"] = JudgeSource(changes)
        sources[name] = document
    for path, why in result.skipped.items():
        sources.setdefault(path, JudgeSource(notes=[f"not collected: {why}"], is_unread=bool(result.exceeded(path))))
    # What a harness says to its model tells which harness and model they are.
    steps = {f"step {number}": step for number, step in enumerate(record.trajectory.steps, 1) if step.source == "agent"}
    judge_input.actions = {name: "\n".join(map(_without_own_words, step.tool_calls)) for name, step in steps.items()}
    parts = [Part(name, _words(step) + "\n".join(map(_action, step.tool_calls))) for name, step in steps.items()]
    sources[TRAJECTORY] = JudgeSource(parts, notes=list(map(str, record.trajectory.cuts[:3])))
    # These only help the judge to look, so a tracing that failed, and was logged, is no reason to leave it ungraded.
    with suppress(Exception):
        sources |= _derived((await tracer_of(record).traced()).tracing)
    return judge_input


async def _texts_over_the_limit(record: AttemptRecord) -> dict[str, JudgeSource]:
    """The text files that do not fit. Those that are named are given room first, and then the smallest."""
    files = record.result.files
    sizes = {path: await record.size(each) for path, each in files.items() if suffix_of(path) not in SANDBOXED}
    paths = sorted(
        (path for path in sizes if sizes[path] <= TEXT_BYTES), key=lambda path: (not record.is_named(path), sizes[path])
    )
    note = f"unread: over the limit of {JUDGED_TEXT_BYTES // MB} MB for all text files"
    totals = zip(paths, accumulate(sizes[path] for path in paths), strict=True)
    return {path: JudgeSource(notes=[note], is_unread=True) for path, total in totals if total > JUDGED_TEXT_BYTES}


def _derived(tracing: Tracing) -> dict[str, JudgeSource]:
    """Our own reading of the trajectory and workbooks. It helps to find evidence, and is none."""
    calculations = [
        Part(str(each.place), f"{each.code}\nIn: {', '.join(each.inputs)}\nOut: {', '.join(each.outputs)}")
        for each in tracing.calculations
    ]
    revisions = [
        Part(
            f"step {each.step}",
            f"wrote {each.path}\nAdded: {', '.join(each.added)}\nRemoved: {', '.join(each.removed)}",
        )
        for each in tracing.revisions
    ]
    listed = {CALCULATIONS: calculations, REVISIONS: revisions}
    return {name: JudgeSource(parts, is_agents=False, is_on_request=True) for name, parts in listed.items() if parts}


async def _read(record: AttemptRecord, path: str, content: str, is_agents: bool) -> JudgeSource:
    try:
        document = await record.document(path, content)
    except Corrupt as problem:
        return JudgeSource(is_agents=is_agents, notes=[f"corrupt, so it counts as having no content: {problem}"])
    except NoSandbox:
        # It may start next time. A judge that went on without the file would turn our failure into a score.
        raise
    except Unreadable as problem:
        return JudgeSource(is_agents=is_agents, notes=[f"unread: {problem}"], is_unread=True)
    return JudgeSource(document.parts, is_agents, document.pictures, document.notes)


def _words(step: Step) -> str:
    who = "The agent" if step.thread.name == MAIN else "A sub-agent"
    return f"{who} said: {step.message}\n" if step.message else ""


def _action(call: ToolCall) -> str:
    return f"Tool call ({call.kind}): {_given(call)}\nResult: {'(never seen)' if call.result is None else call.result}"


def _without_own_words(call: ToolCall) -> str:
    """A tool call and its result, without comments or what was echoed back, which are only the agent's word."""
    given = _given(call)
    command = re.sub(r"(?m)(^|\s)#\s.*|\b(echo|printf) [^\n;&|$>]*", " ", given)
    printed = (
        line
        for line in (call.result or "").splitlines()
        if line.strip() not in given and (not call.command or given.strip() not in line)
    )
    return "\n".join([command, *printed])


def _given(call: ToolCall) -> str:
    values = (text_or_json(each) for each in call.arguments.values())
    return call.command or "\n".join(values)
