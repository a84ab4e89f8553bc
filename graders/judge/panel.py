"""Gathers every vote that a judge's settings call for, and makes verdicts of them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import NamedTuple

from tieout.domain.form import Form
from tieout.domain.grading import JudgeSettings, Verdict, Vote
from tieout.domain.rubric import Criterion
from tieout.graders.checks.number.unlocated import Unlocated
from tieout.graders.documents.cache import NoSandbox
from tieout.graders.judge.form import FormConversation
from tieout.graders.judge.input import JudgeInput, gather
from tieout.graders.judge.judge import JudgeConversation
from tieout.graders.judge.locating import locate_figure
from tieout.graders.judge.model import JudgeModel, NoVerdict, Undecided
from tieout.graders.record import AttemptRecord

CONVERSATIONS_AT_ONCE = 4

Keep = Callable[[Mapping[str, Verdict]], Awaitable[None]]
"""Stores verdicts, by criterion."""
Poll = Callable[[JudgeModel, Sequence[Criterion], dict[str, Vote]], Awaitable[None]]
"""Asks one model about some criteria, and adds each vote as it comes, so that a later failure loses none."""


class Quorum(NamedTuple):
    """The votes that make a verdict: so many from each of these models."""

    models: Sequence[JudgeModel]
    votes: int


@dataclass
class Panel:
    """A judge's models. It collects their votes, and makes a verdict of them."""

    settings: JudgeSettings
    judge_models: Sequence[JudgeModel]
    votes: dict[str, list[Vote]]
    """By criterion. It starts with those from an earlier grading that did not finish."""
    _undecided: set[str] = field(default_factory=set)
    """The criteria on which a model gave no verdict that counts."""

    @property
    def is_batched(self) -> bool:
        return any(each.is_batched for each in self.judge_models)

    async def judge(self, criteria: Sequence[Criterion], record: AttemptRecord, keep: Keep) -> None:
        """Judges criteria on the whole attempt. A verdict is kept after each vote, so that no paid one is lost."""
        try:
            judge_input = await gather(record)
        except NoSandbox as failure:
            kept = {each.id: tuple(self.votes.get(each.id, ())) for each in criteria}
            await keep({name: Verdict(credit=None, reason=str(failure), votes=kept[name]) for name in kept})
            return
        await self._collect(
            criteria,
            self.settings.batch,
            lambda judge_model, batch, votes: JudgeConversation(judge_input, judge_model, batch, votes).run(),
            lambda criterion, verdict: self._qualified(criterion, verdict, judge_input),
            keep,
        )

    async def fill_in(self, form: Form, criteria: Sequence[Criterion], message: str, keep: Keep) -> None:
        """Has a task's form filled in. The judge sees it and the final message, and nothing else of the attempt."""

        async def poll(judge_model: JudgeModel, _: object, votes: dict[str, Vote]) -> None:
            votes |= await FormConversation(judge_model, form, message).run()

        await self._collect(criteria, len(criteria), poll, lambda _, verdict: verdict, keep)

    async def locate(self, criterion: Criterion, unlocated: Unlocated, keep: Keep) -> None:
        """Asks which figure is claimed, in the one deliverable that the judge is shown."""

        async def poll(judge_model: JudgeModel, _: object, votes: dict[str, Vote]) -> None:
            votes[criterion.id] = await locate_figure(judge_model, criterion, unlocated)

        def unless_split(_: Criterion, verdict: Verdict) -> Verdict:
            if verdict.credit is None or 0 < verdict.credit < 1:
                cause = verdict.reason if verdict.credit is None else "the judge's votes are evenly split"
                return Verdict(credit=None, reason=f"{unlocated}, and {cause}", votes=verdict.votes)
            return verdict

        await self._collect([criterion], 1, poll, unless_split, keep)

    async def _collect(
        self,
        criteria: Sequence[Criterion],
        batch_size: int,
        poll: Poll,
        qualify: Callable[[Criterion, Verdict], Verdict],
        keep: Keep,
    ) -> None:
        slots = nullcontext() if self.is_batched else asyncio.Semaphore(CONVERSATIONS_AT_ONCE)
        failures: dict[str, str] = {}

        async def keep_verdicts(on: Iterable[Criterion]) -> None:
            await keep({each.id: qualify(each, self._verdict(each, failures.get(each.id))) for each in on})

        async def ask_once(judge_model: JudgeModel, batch: Sequence[Criterion]) -> None:
            votes: dict[str, Vote] = {}
            async with slots:
                try:
                    await poll(judge_model, batch, votes)
                except (NoVerdict, NoSandbox) as failure:
                    failures.update({each.id: f"the judge {judge_model.name} {failure}" for each in batch})
                    if isinstance(failure, Undecided):
                        self._undecided |= {each.id for each in batch} - votes.keys()
            for name in (each.id for each in batch if each.id in votes):
                self.votes.setdefault(name, []).append(votes[name])
            await keep_verdicts(batch)

        async def ask_model(judge_model: JudgeModel, on: Sequence[Criterion], votes: int) -> None:
            batches = self._batches(judge_model, on, votes, batch_size)
            # The first goes alone, so that the others find the opening message in the provider's cache. A model that is
            # asked in batches sees to that itself, and need not wait for a whole conversation.
            for group in [batches] if self.is_batched else [batches[:1], batches[1:]]:
                await asyncio.gather(*(ask_once(judge_model, batch) for batch in group))

        await keep_verdicts(each for each in criteria if self._has_voted(self._deciding(each), each))
        for quorum in filter(None, (self._first, self._further)):
            asked = [each for each in criteria if self._deciding(each) is quorum]
            await asyncio.gather(*(ask_model(judge_model, asked, quorum.votes) for judge_model in quorum.models))

    @cached_property
    def _first(self) -> Quorum:
        stronger = self.settings.if_unsure.model if self.settings.if_unsure else ()
        return Quorum([each for each in self.judge_models if each.name not in stronger], self.settings.votes)

    @cached_property
    def _further(self) -> Quorum | None:
        if not (further := self.settings.if_unsure):
            return None
        return Quorum(
            [each for each in self.judge_models if each.name in further.model] or self._first.models, further.votes
        )

    def _deciding(self, criterion: Criterion) -> Quorum:
        """The quorum that decides: the first, unless its votes so far leave the criterion to the further one."""
        if not self._further:
            return self._first
        is_stronger = self._further.models is not self._first.models
        if is_stronger and (criterion.id in self._undecided or self._votes_of(self._further.models, criterion)):
            return self._further
        votes = self._votes_of(self._first.models, criterion)
        is_unsure = any(vote.unsure or 0 < vote.credit < 1 or vote.credit != votes[0].credit for vote in votes)
        return self._further if is_unsure else self._first

    def _batches(
        self, judge_model: JudgeModel, criteria: Sequence[Criterion], votes: int, size: int
    ) -> list[Sequence[Criterion]]:
        batches: list[Sequence[Criterion]] = []
        for round_number in range(votes):
            lacking = [each for each in criteria if len(self._votes_of([judge_model], each)) <= round_number]
            batches += [lacking[start : start + size] for start in range(0, len(lacking), size)]
        return batches

    def _votes_of(self, judge_models: Sequence[JudgeModel], criterion: Criterion) -> tuple[Vote, ...]:
        names = {judge_model.name for judge_model in judge_models}
        return tuple(vote for vote in self.votes.get(criterion.id, []) if vote.judge in names)

    def _has_voted(self, quorum: Quorum, criterion: Criterion) -> bool:
        return all(len(self._votes_of([each], criterion)) >= quorum.votes for each in quorum.models)

    def _verdict(self, criterion: Criterion, failure: str | None) -> Verdict:
        """The median of the votes, and only once all are in: a judge that drops out must not shift it."""
        quorum, votes = self._deciding(criterion), self._votes_of(self.judge_models, criterion)
        if not self._has_voted(quorum, criterion):
            return Verdict(credit=None, reason=failure or "not every vote is in", votes=votes)
        counted = self._votes_of(quorum.models, criterion)
        credit = median(vote.credit for vote in counted)
        nearest = min(counted, key=lambda vote: (abs(vote.credit - credit), -vote.credit))
        return Verdict(
            credit=credit, reason=nearest.reason, evidence=nearest.evidence, figure=nearest.figure, votes=votes
        )

    def _qualified(self, criterion: Criterion, verdict: Verdict, judge_input: JudgeInput) -> Verdict:
        """The verdict, in the light of what the judge could not read."""
        if verdict.credit is None:
            return verdict
        if (
            (missed := judge_input.unread_documents)
            and criterion.dimension != "workflow"
            and not (verdict.credit == 1 and verdict.evidence)
        ):
            notes = "; ".join(judge_input.sources[missed[0]].notes)
            reason = f"the verdict could turn on {missed[0]}, which is {notes}"
            return Verdict(credit=None, reason=reason, votes=verdict.votes)
        all_see = all(judge_model.can_see for judge_model in self.judge_models)
        unread = [
            name
            for name, each in judge_input.sources.items()
            if each.is_agents and (each.is_unread or (each.pictures and not all_see))
        ]
        note = f" (Not read, in whole or part: {', '.join(unread[:10])}.)" if unread else ""
        return verdict.model_copy(update={"reason": verdict.reason + note})
