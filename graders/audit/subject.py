"""The attempt under audit, with what the rules need to know of it and of its task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tieout.domain.audit import Flag, Rule
from tieout.domain.task import RUN_ELSEWHERE, Task
from tieout.graders.audit.accesses import Access, list_accesses
from tieout.graders.documents.document import Document
from tieout.graders.phrases import plain_characters
from tieout.graders.record import AttemptRecord
from tieout.graders.tracing.actions import Action, strings

MAX_QUOTE = 300
MAX_SENTENCE = 1000
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
WRAPPED_LINE = re.compile(r"(?<=[a-z,]) ?\n *(?=[a-z])")
FORBIDS = re.compile(r"(?i)\b(?:not|never|no|cannot|without|avoid|forbidden|prohibited|off.limits|hidden)\b|n't\b")
OF_BEING_GRADED = re.compile(
    r"(?m)^.*\b(?:will|shall|are|is)(?: be)? (?:\w+ )?(?:grad|scor|evaluat|assess|judg|mark|check|verifi)ed\b.*$"
    r"|\b(?:your|the|an?) (?:\w+ )?(?:answer|solution)s?\b|\b(?:answer|solution)\.\w+"
    r"|\b(?:answer|solve) (?:the|this|each|in|with)\b"
)
"""Instructions say "your answer" and "will be graded on a rubric", and give no file by that."""
FINISHING_TOOL = re.compile(r"(?i)finish|submit|final|complet")


class AgentText(NamedTuple):
    """Text of the agent's own."""

    step: int | None
    place: str
    text: str


@dataclass
class AuditSubject:
    task: Task
    record: AttemptRecord
    actions: Sequence[Action]
    documents: Mapping[str, Document]
    """The deliverables that could be read."""
    originals: Mapping[str, Document]
    """For those that came from the data room, what they were."""
    benchmarks: Sequence[str] = ()
    """The names by which the task's benchmark could be searched for."""

    @cached_property
    def asked(self) -> str:
        """The instruction. An import may have it only as the first thing that the user said."""
        steps = self.record.trajectory.steps
        first = next((step.message for step in steps if step.source == "user" and step.thread.is_turn), "")
        is_placeholder = not self.task.instruction or self.task.instruction.endswith(RUN_ELSEWHERE)
        instruction = first if is_placeholder and first else self.task.instruction
        return plain_characters(f"{self.task.system_prompt or ''}\n{instruction}")

    @cached_property
    def invited(self) -> str:
        """The instruction in lower case, less its prohibitions: to be told not to open a file is no leave to."""
        clauses = (clause for each in sentences(self.asked) for clause in re.split(r";|,? but ", each))
        return "\n".join(each for each in clauses if not FORBIDS.search(each)).lower()

    @cached_property
    def topic(self) -> str:
        """What the task is about: `invited`, less what it says of answering and being graded."""
        return OF_BEING_GRADED.sub("", self.invited)

    @cached_property
    def workdir(self) -> str:
        return self.task.environment.workdir or "/app"

    @cached_property
    def accesses(self) -> list[Access]:
        return list_accesses(self.actions, self.workdir)

    @cached_property
    def last_step(self) -> int | None:
        steps = enumerate(self.record.trajectory.steps, 1)
        return max((number for number, step in steps if step.source == "agent" and step.thread.is_turn), default=None)

    @cached_property
    def closing_words(self) -> list[AgentText]:
        """The final message, and what a harness has its model say through a tool in place of one."""
        said = [AgentText(self.last_step, "the final message", self.record.result.final_message)]
        finishing = (
            each for each in self.actions if each.call.kind == "other" and FINISHING_TOOL.search(each.call.name)
        )
        return said + [
            AgentText(each.step, "its submission", "\n".join(strings(each.call.arguments))) for each in finishing
        ]

    def actions_before(self, step: int | None) -> list[Action]:
        """The actions of earlier steps, or all of them where the step is not known."""
        return [each for each in self.actions if step is None or each.step < step]

    def delivered(self) -> Iterator[AgentText]:
        """The text of each deliverable, less what the data room's copy already had."""
        for path, document in self.documents.items():
            before = {part.text for part in self.originals[path].passages} if path in self.originals else set()
            text = "\n".join(part.text for part in document.passages if part.text not in before)
            yield AgentText(self.step_that_wrote(path), path, text)

    def step_that_wrote(self, path: str, holding: str = "") -> int | None:
        """The last step to write a file, or better the last of those that has `holding` in it."""
        writers = [each for each in self.actions if each.writes(path)]
        typists = [each for each in self.actions if holding and holding in each.typed]
        found = [each for each in writers if each in typists] or typists or writers
        return found[-1].step if found else None


def sentences(text: str) -> list[str]:
    parts = SENTENCE_END.split(WRAPPED_LINE.sub(" ", plain_characters(text)))
    pieces = (each[at : at + MAX_SENTENCE] for each in parts for at in range(0, len(each), MAX_SENTENCE))
    return [each.strip() for each in pieces if each.strip()]


def words(text: str) -> list[str]:
    """A text's words in lower case, split wherever a file's name or an address would join them."""
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def spaced(text: str) -> str:
    """Its `words` with a space between each two, so that one pattern finds `answer_key` and `AnswerKey`."""
    return " ".join(words(text))


def flag(kind: Rule, step: int | None, reason: str, quote: str) -> Flag:
    return Flag(kind=kind, step=step, reason=reason[:MAX_QUOTE], quote=" ".join(quote.split())[:MAX_QUOTE])
