"""Why attempts failed: root failures, the evidence funnel, and the share of figures that are traced."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple, get_args

from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import exact
from tieout.domain.records import Record
from tieout.domain.rubric import Rubric, scored_elsewhere
from tieout.domain.tracing import Stage, TracingSummary
from tieout.graders.scoring.cascades import Cascade, Dependencies
from tieout.graders.scoring.funnel import Funnel
from tieout.graders.scoring.policy import Credits
from tieout.graders.scoring.score import score as score_of
from tieout.orchestrator.reports.scores import scored_attempts, with_labels
from tieout.orchestrator.store import totals
from tieout.orchestrator.store.reader import Reader

STAGES: tuple[Stage, ...] = get_args(Stage)
FIGURE = re.compile(r"-?\$?-?\d[\d,.]*")


@dataclass(frozen=True, slots=True)
class RootFailure:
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
    """Why one attempt lost points."""

    own_figure_score: float | None = None
    root_failures: list[RootFailure] = []
    funnel: dict[str, Stage] = {}
    traced_share: float | None = None


class CommonFailure(Record):
    criterion: str
    task: str
    """The first of its tasks."""
    text: str
    """As that task has it."""
    share_lost: float
    """Averaged as scores are, over the attempts that it did not cost anything too."""
    attempts: int
    tasks: int


class Summary(Record):
    """What the explanations of an agent's attempts, or a task's, have in common."""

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
    """Explains the attempts at one task."""

    def __init__(self, rubric: Rubric) -> None:
        self.rubric = rubric
        self._texts = {each.id: each.text for each in rubric.criteria}
        self._possible = rubric.possible_points
        self._dependencies = Dependencies(rubric)
        self._funnel = Funnel(rubric)
        self._is_imported = rubric == scored_elsewhere()

    def explain(
        self, score: float | None, credits: Credits, figures: Mapping[str, float | None], tracing: TracingSummary | None
    ) -> tuple[Explanation, Cascade]:
        # A score from elsewhere does not say what was lost on.
        cascade = self._dependencies.cascade({} if self._is_imported else credits, figures)
        excused = {name: 1.0 for name, follows in cascade.follows_own_figures.items() if follows}
        failures = [
            RootFailure(
                criterion=root,
                text=self._texts[root],
                points_lost=points,
                share_lost=points / self._possible,
                beneath=beneath,
                following=[each for each in beneath if each in excused],
            )
            for root, points in sorted(cascade.points_lost.items(), key=lambda each: -each[1])
            for beneath in [cascade.beneath(root)]
        ]
        return Explanation(
            own_figure_score=exact(score_of(self.rubric, {**credits, **excused}).bounds) if excused else score,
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


def explain_sweep(
    reader: Reader, sweep: str, agent: str | None = None, task: str | None = None, with_tasks: bool = True
) -> SweepExplanation:
    labels = reader.labels(reader.sweep(sweep).name)
    listed = scored_attempts(reader, sweep, labels)
    for kind, asked, names in (("agent", agent, listed.agent), ("task", task, listed.task)):
        if asked is not None and asked not in names:
            raise BadInput(f"'{sweep}' has no {kind} '{asked}'. {suggest(asked, set(names))}")
    chosen = sorted(
        (its_task, its_agent, i)
        for i, (its_task, its_agent) in enumerate(zip(listed.task, listed.agent, strict=True))
        if agent in (None, its_agent) and task in (None, its_task)
    )
    explainers = {name: Explainer(each) for name, each in reader.rubrics(sweep, [task] if task else None).items()}
    graded, tracings = totals.credits(reader, sweep, agent), reader.tracing_summaries(sweep)
    attempts, known = [], dict[Hashable, Explanation]()
    for its_task, its_agent, i in chosen:
        if listed.is_graded[i] and (stored := listed.score[i]):
            score = exact(stored["bounds"])
            explainer, try_id, (credits, figures) = explainers[its_task], listed.try_id[i], graded[listed.grading_id[i]]
            if try_id in labels:
                credits = with_labels(explainer.rubric, credits, labels[try_id])
            tracing = tracings.get(try_id)
            # Many attempts at a task end alike.
            key = its_task, score, *credits.items(), *figures.values(), tracing and try_id
            if not (explanation := known.get(key)):
                explanation = known[key] = explainer.explain(score, credits, figures, tracing)[0]
            attempts.append(Explained(its_task, its_agent, score, credits, explanation))
    agents = [_summary(name, own) for name, own in _grouped(attempts, lambda each: each.agent).items()]
    by_task = _grouped(attempts, lambda each: each.task) if with_tasks else {}
    return SweepExplanation(
        sweep=sweep,
        left_out=len(chosen) - len(attempts),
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
    """Two tasks have the same criterion where its id is the same, and its words are, apart from any figures."""
    sizes = Counter((each.task, each.agent) for each in attempts)
    found: dict[tuple[str, str], list[tuple[Explained, RootFailure]]] = defaultdict(list)
    for attempt in attempts:
        for failure in attempt.explanation.root_failures:
            found[failure.criterion, _wording(failure.text)].append((attempt, failure))
    failures = [
        CommonFailure(
            criterion=criterion,
            task=cases[0][0].task,
            text=cases[0][1].text,
            share_lost=sum(failure.share_lost / sizes[each.task, each.agent] for each, failure in cases) / len(sizes),
            attempts=len(cases),
            tasks=len({each.task for each, _ in cases}),
        )
        for (criterion, _), cases in found.items()
    ]
    return sorted(failures, key=lambda each: -each.share_lost)


@lru_cache(maxsize=10_000)
def _wording(text: str) -> str:
    return FIGURE.sub("#", text)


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
