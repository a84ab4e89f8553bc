"""Why attempts failed: root failures, the evidence funnel, and the share of figures that are traced."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, get_args

from domain.errors import BadInput, suggest
from domain.grading import exact
from domain.records import Record
from domain.rubric import Rubric
from domain.tracing import Stage, TracingSummary
from graders.cascades import Cascade, Dependencies
from graders.funnel import Funnel
from graders.policies.base import Credits
from graders.scoring import score
from orchestrator.reports.scores import scored_entries, with_labels
from orchestrator.store.credits import credits_and_figures
from orchestrator.store.reader import Reader

STAGES: tuple[Stage, ...] = get_args(Stage)


class RootFailure(Record):
    criterion: str
    text: str
    points_lost: float
    """Its own, and those beneath it."""
    share_lost: float
    """Of all the rubric's points."""
    beneath: list[str]
    following: list[str]
    """Those beneath it that follow the agent's own figures."""


class Explanation(Record):
    """Of one attempt."""

    own_figure_score: float | None = None
    root_failures: list[RootFailure] = []
    funnel: dict[str, Stage] = {}
    traced_share: float | None = None


class CommonFailure(Record):
    criterion: str
    text: str
    """As one of its tasks has it."""
    share_lost: float
    """Averaged as scores are, over the attempts that it did not cost anything too."""
    attempts: int
    tasks: int


class Summary(Record):
    """Of an agent's attempts, or a task's."""

    name: str
    attempts: int
    score: float | None
    own_figure_score: float | None
    traced_share: float | None
    funnel: dict[Stage, int]
    """How often a source that was needed got how far."""
    root_failures: list[CommonFailure]


class TaskSummary(Summary):
    sources: dict[str, dict[Stage, int]]
    met_by_nobody: list[str]
    met_by_everybody: list[str]
    """A pitfall counts as met where it is avoided. An ungraded verdict counts neither way."""


class SweepExplanation(Record):
    sweep: str
    left_out: int
    """Attempts that have no score yet."""
    root_failures: list[CommonFailure]
    agents: list[Summary]
    tasks: list[TaskSummary]


class Explainer:
    """For the attempts at one task."""

    def __init__(self, rubric: Rubric) -> None:
        self.rubric = rubric
        self._texts = {each.id: each.text for each in rubric.criteria}
        self._possible = sum(each.weight for each in rubric.criteria if each.weight > 0)
        self._dependencies = Dependencies(rubric)
        self._funnel = Funnel(rubric)

    def explain(
        self, credits: Credits, figures: Mapping[str, float | None], tracing: TracingSummary | None
    ) -> tuple[Explanation, Cascade]:
        cascade = self._dependencies.cascade(credits, figures)
        excused = {name: 1.0 for name, follows in cascade.follows_own_figures.items() if follows}
        failures = [
            RootFailure(
                criterion=root,
                text=self._texts[root],
                points_lost=points,
                share_lost=points / self._possible,
                beneath=cascade.beneath(root),
                following=[each for each in cascade.beneath(root) if each in excused],
            )
            for root, points in sorted(cascade.points_lost.items(), key=lambda each: -each[1])
        ]
        return Explanation(
            own_figure_score=exact(score(self.rubric, {**credits, **excused}).bounds),
            root_failures=failures,
            funnel=self._funnel.stages(tracing, credits) if tracing else {},
            traced_share=tracing.traced_share if tracing else None,
        ), cascade


class Explained(NamedTuple):
    task: str
    agent: str
    score: float | None
    credits: Credits
    explanation: Explanation


def explain_sweep(reader: Reader, sweep: str, agent: str | None = None, task: str | None = None) -> SweepExplanation:
    reader.sweep(sweep)
    entries = scored_entries(reader, sweep)
    for kind, asked in (("agent", agent), ("task", task)):
        if asked is not None and asked not in (names := {getattr(entry, kind) for entry in entries}):
            raise BadInput(f"'{sweep}' has no {kind} '{asked}'. {suggest(asked, names)}")
    entries = [entry for entry in entries if agent in (None, entry.agent) and task in (None, entry.task)]
    explainers = {name: Explainer(rubric) for name, rubric in reader.rubrics(sweep).items() if task in (None, name)}
    graded, labels, tracings = credits_and_figures(reader, sweep), reader.labels(sweep), reader.tracing_summaries(sweep)
    attempts = []
    for entry in entries:
        if entry.is_graded and entry.score:
            explainer, (credits, figures) = explainers[entry.task], graded[entry.grading_id]
            if entry.try_id in labels:
                credits = with_labels(explainer.rubric, credits, labels[entry.try_id])
            explanation, _ = explainer.explain(credits, figures, tracings.get(entry.try_id))
            attempts.append(Explained(entry.task, entry.agent, exact(entry.score.bounds), credits, explanation))
    agents = [_summary(name, own) for name, own in _grouped(attempts, lambda each: each.agent).items()]
    by_task = _grouped(attempts, lambda each: each.task)
    return SweepExplanation(
        sweep=sweep,
        left_out=len(entries) - len(attempts),
        root_failures=_common_failures(attempts),
        agents=sorted(agents, key=lambda each: -(each.score or 0)),
        tasks=[_task_summary(name, own, explainers[name].rubric) for name, own in by_task.items()],
    )


def _summary(name: str, attempts: Sequence[Explained]) -> Summary:
    return Summary(
        name=name,
        attempts=len(attempts),
        score=_mean(attempts, lambda each: each.score),
        own_figure_score=_mean(attempts, lambda each: each.explanation.own_figure_score),
        traced_share=_mean(attempts, lambda each: each.explanation.traced_share),
        funnel=_counted(stage for each in attempts for stage in each.explanation.funnel.values()),
        root_failures=_common_failures(attempts),
    )


def _task_summary(name: str, attempts: Sequence[Explained], rubric: Rubric) -> TaskSummary:
    funnels = [each.explanation.funnel for each in attempts if each.explanation.funnel]
    is_met = {
        criterion.id: {
            credit == (0 if criterion.is_pitfall else 1)
            for each in attempts
            if (credit := each.credits.get(criterion.id)) is not None
        }
        for criterion in rubric.criteria
    }
    return TaskSummary(
        **dict(_summary(name, attempts)),
        sources={source: _counted(each[source] for each in funnels) for source in (funnels[0] if funnels else ())},
        met_by_nobody=[criterion for criterion, answers in is_met.items() if answers == {False}],
        met_by_everybody=[criterion for criterion, answers in is_met.items() if answers == {True}],
    )


def _common_failures(attempts: Sequence[Explained]) -> list[CommonFailure]:
    """Criteria of different tasks that have one id are taken together."""
    sizes = Counter((each.task, each.agent) for each in attempts)
    found: dict[str, list[tuple[Explained, RootFailure]]] = defaultdict(list)
    for attempt in attempts:
        for failure in attempt.explanation.root_failures:
            found[failure.criterion].append((attempt, failure))
    failures = [
        CommonFailure(
            criterion=criterion,
            text=cases[0][1].text,
            share_lost=sum(failure.share_lost / sizes[each.task, each.agent] for each, failure in cases) / len(sizes),
            attempts=len(cases),
            tasks=len({each.task for each, _ in cases}),
        )
        for criterion, cases in found.items()
    ]
    return sorted(failures, key=lambda each: -each.share_lost)


def _grouped(attempts: Iterable[Explained], key: Callable[[Explained], str]) -> dict[str, list[Explained]]:
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return groups


def _mean(attempts: Sequence[Explained], measure: Callable[[Explained], float | None]) -> float | None:
    """Over the attempts of each agent on each task, and then over those."""
    values = defaultdict(list)
    for attempt in attempts:
        if (value := measure(attempt)) is not None:
            values[attempt.task, attempt.agent].append(value)
    return fmean(map(fmean, values.values())) if values else None


def _counted(stages: Iterable[Stage]) -> dict[Stage, int]:
    counts = Counter(stages)
    return {stage: counts[stage] for stage in STAGES}
