"""The pages about sweeps, tasks and agents. Each gives its template's name and values."""

from collections import Counter, defaultdict
from functools import partial

from tieout.domain.errors import BadInput, suggest
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.explanations import explain_sweep
from tieout.orchestrator.reports.leaderboard import LeaderboardReport, TaskScores
from tieout.orchestrator.reports.ranking import Over
from tieout.orchestrator.reports.sweeps import list_sweeps
from tieout.orchestrator.store.runs import current_run
from tieout.orchestrator.store.scoped import Scoped
from tieout.orchestrator.store.totals import task_versions
from tieout.orchestrator.viewer.caching import CachingStore
from tieout.orchestrator.viewer.charts.catalog import FAILURES, MAX_FAILURES, dimensions_chart
from tieout.orchestrator.viewer.charts.frontier import frontier_chart
from tieout.orchestrator.viewer.charts.rankings import failures_chart
from tieout.orchestrator.viewer.links import ListPage, Query, number, page_of, required, url
from tieout.orchestrator.viewer.matrices import hardest_first, heat_map, pairs_matrix
from tieout.orchestrator.viewer.report import detail_tables
from tieout.orchestrator.viewer.settings import as_yaml, settings_of
from tieout.orchestrator.viewer.verdicts import standing

Content = tuple[str, Json]
TASKS_BESIDE_LEADERBOARD, TASKS, ATTEMPTS = 15, 100, 200


def sweeps(store: Scoped, _: Query) -> Content:
    return "sweeps.html", {"sweeps": list_sweeps(store)}


def standings(store: CachingStore, query: Query) -> Content:
    _, values = sweep_values(store, query)
    board = board_of(store, query)
    shown = {"size": str(TASKS_BESIDE_LEADERBOARD)}
    hardest = heat_map(board, listed_tasks(board, shown).items, values["link"])
    values |= {"board": board, "frontier": frontier_chart(board), "hardest": hardest, "shown": shown}
    return "leaderboard.html", values


def tasks(store: CachingStore, query: Query) -> Content:
    _, values = sweep_values(store, query)
    board, shown = board_of(store, query), {key: query.get(key, "").strip() for key in ("q", "page")}
    page = listed_tasks(board, shown)
    return "tasks.html", values | {"page": page, "shown": shown, "chart": heat_map(board, page.items, values["link"])}


def listed_tasks(board: LeaderboardReport, query: Query) -> ListPage[TaskScores]:
    """Those that a page shows, and so those that its chart is saved with."""
    search = query.get("q", "").casefold()
    found = [task for task in hardest_first(board.by_task) if search in task.name.casefold()]
    return page_of(found, min(number(query, "size") or TASKS, TASKS), number(query, "page"))


def pairs(store: CachingStore, query: Query) -> Content:
    _, values = sweep_values(store, query)
    board = board_of(store, query)
    return "pairs.html", values | {"board": board, "chart": pairs_matrix(board)}


def breakdown(store: CachingStore, query: Query) -> Content:
    _, values = sweep_values(store, query)
    board = board_of(store, query, query.get("by") or "dimension")
    return "breakdown.html", values | {"board": board, "chart": dimensions_chart(board)}


def failures(store: CachingStore, query: Query) -> Content:
    sweep, values = sweep_values(store, query)
    explained = store.explanation(sweep)
    chart = failures_chart(FAILURES, explained.root_failures[:MAX_FAILURES])
    return "failures.html", values | {"explained": explained, "chart": chart}


def details(store: CachingStore, query: Query) -> Content:
    sweep, values = sweep_values(store, query)
    board = board_of(store, query)
    return "details.html", values | {
        "board": board,
        "tables": detail_tables(board),
        "settings": settings_of(store, sweep),
    }


def task(store: Scoped, query: Query) -> Content:
    sweep, values = sweep_values(store, query)
    found, only = find_task(store, sweep, required(query, "task")), query.get("agent") or None
    scoped = store.only(sweep, found.name, only)
    attempts = attempt_reports(scoped, sweep)
    if only and not attempts:
        raise BadInput(f"'{only}' has no attempt at '{found.name}'.")
    explained = explain_sweep(scoped, sweep)
    places = {each.name: place for place, each in enumerate(explained.agents)}
    attempts.sort(key=lambda each: places.get(each.agent, len(places)))
    tones: dict[str, Counter[str]] = defaultdict(Counter)
    for verdict in (each for attempt in attempts for each in attempt.verdicts if each.credit is not None):
        tones[verdict.criterion][standing(verdict.status, verdict.weight).tone] += 1
    return "task.html", values | {
        "task": found,
        "only": only,
        "page": page_of(attempts, ATTEMPTS, number(query, "page")),
        "summary": next(iter(explained.tasks), None),
        "tones": tones,
    }


def agent(store: Scoped, query: Query) -> Content:
    (sweep, values), name = sweep_values(store, query), required(query, "agent")
    agents = {each["name"]: each for each in store.sweep(sweep).settings["agents"]}
    if name not in agents:
        raise BadInput(f"'{sweep}' has no agent '{name}'. {suggest(name, agents)}")
    scoped = store.only(sweep, agent=name)
    return "agent.html", values | {
        "name": name,
        "settings": as_yaml(agents[name]),
        "page": page_of(attempt_reports(scoped, sweep), ATTEMPTS, number(query, "page")),
        "summary": next(iter(explain_sweep(scoped, sweep).agents), None),
    }


def board_of(store: CachingStore, query: Query, by: str = "dimension") -> LeaderboardReport:
    over: Over = "attempts" if query.get("over") == "attempts" else "tasks"
    return store.board(required(query, "sweep"), over, by)


def find_task(store: Scoped, sweep: str, name: str) -> Task:
    if not (found := store.only(store.sweep(sweep).name, name).tasks(sweep)):
        raise BadInput(
            f"'{sweep}' has no task '{name}'. {suggest(name, [e.name for e in task_versions(store, sweep)])}"
        )
    return found[0]


def sweep_values(store: Scoped, query: Query) -> tuple[str, Json]:
    name = store.sweep(required(query, "sweep")).name
    link = partial(url, sweep=name, over=query.get("over"))
    return name, {"sweep": name, "run": current_run(store, name), "link": link}


PAGES = {
    "/": sweeps,
    "/leaderboard": standings,
    **{f"/{page.__name__}": page for page in (tasks, pairs, breakdown, failures, details, task, agent)},
}
