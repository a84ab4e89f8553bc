"""The pages about one attempt or two, and the label that a reviewer gives there."""

from collections.abc import Sequence

from tieout.domain.errors import BadInput, suggest
from tieout.orchestrator.reports.attempt_detail import connections_of, last_try
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.calls import show_call
from tieout.orchestrator.reports.settings import differing_settings
from tieout.orchestrator.review.labels import Given, add_labels, withdraw_labels
from tieout.orchestrator.store.audits import findings_of
from tieout.orchestrator.store.reader import SweepAttempt
from tieout.orchestrator.store.scoped import Scoped
from tieout.orchestrator.viewer.links import Query, number, required
from tieout.orchestrator.viewer.places import DATAROOM, FOLDERS, TESTS, Places
from tieout.orchestrator.viewer.settings import as_yaml
from tieout.orchestrator.viewer.sweep_pages import Content, find_task
from tieout.orchestrator.viewer.trajectory import TrajectoryView, trajectory_of
from tieout.orchestrator.viewer.verdicts import sections

MAX_OF_A_CALL = 200_000
TABS = ("trajectory", *FOLDERS, "details")


def places_of(store: Scoped, query: Query) -> Places:
    """Of an attempt where the address has an id, and otherwise of a task."""
    if query.get("task") and not query.get("id"):
        return Places(sweep := required(query, "sweep"), find_task(store, sweep, query["task"]))
    return _attempts_places(store, *_find_attempt(store, query))


def attempt(store: Scoped, query: Query) -> Content:
    sweep, entry = _find_attempt(store, query)
    places, tab = _attempts_places(store, sweep, entry), query.get("tab", TABS[0])
    assert places.attempt
    if tab not in TABS:
        raise BadInput(f"an attempt has no tab '{tab}'. {suggest(tab, TABS)}")
    audited = findings_of(store, sweep, entry.try_id).get(entry.try_id) if entry.try_id else None
    tries = store.tries(entry.id)
    return "attempt.html", {
        "sweep": sweep,
        "places": places,
        "attempt": places.attempt,
        "tab": tab,
        "sections": sections(places.attempt),
        "critical": {each.id for each in places.task.rubric.criteria if each.critical},
        "trajectory": _trajectory(store, places, query) if tab == TABS[0] else None,
        "flags": audited.findings.flags if audited else (),
        "started": tries[-1].started if places.attempt.running else None,
        "tries": [(each, len(store.calls(each.id))) for each in tries if tab == "details"],
        "connections": connections_of(store, places.result),
        "settings": as_yaml(store.settings(entry.id)),
    }


def call(store: Scoped, query: Query) -> Content:
    sweep, entry = _find_attempt(store, query)
    stored = show_call(store.only(sweep), entry.id, number(query, "call") or 0)
    return "call.html", {"sweep": sweep, "entry": entry, "report": stored, "most": MAX_OF_A_CALL}


def source(store: Scoped, query: Query) -> Content:
    sweep = required(query, "sweep")
    if query.get("tab") not in (DATAROOM, TESTS):
        raise BadInput(f"a task's files are under `tab={DATAROOM}` and `tab={TESTS}`.")
    return "source.html", {"sweep": sweep, "places": Places(sweep, find_task(store, sweep, required(query, "task")))}


def side_by_side(store: Scoped, query: Query, ids: Sequence[str]) -> Content:
    if len(set(ids)) != 2 or len(ids) != 2:
        raise BadInput(f"two attempts can stand side by side, and {len(set(ids))} were chosen. Go back and tick two.")
    sides = [places_of(store, {"sweep": query.get("sweep", ""), "id": each}) for each in ids]
    attempts = [each.attempt for each in sides if each.attempt]
    # On two tasks a criterion may have other figures in its words, so it goes by its id.
    first, second = ({each.criterion: each for each in own.verdicts} for own in attempts)
    pairs = [(first[name], second[name]) for name in first if name in second]
    return "compare.html", {
        "sweep": sides[0].sweep,
        "sides": sides,
        "alike": [(a, b) for a, b in pairs if a.credit == b.credit],
        "unlike": [(a, b) for a, b in pairs if a.credit != b.credit],
        "alone": [
            [each for each in own.verdicts if each.criterion not in first.keys() & second.keys()] for own in attempts
        ],
        "differences": differing_settings(*({"": store.settings(own.id)} for own in attempts)),
        "trajectories": [_trajectory(store, side, {}) for side in sides],
    }


def label(store: Scoped, query: Query, form: Query) -> None:
    verdict, person, reason = (form.get(key, "") for key in ("verdict", "by", "reason"))
    if "withdraw" in form:
        withdraw_labels(
            _within(store, query), required(query, "id"), required(query, "criterion"), form["withdraw"], reason
        )
        return
    if not (person.strip() and reason.strip()):
        raise BadInput("a label needs your name and a reason. Go back and give both.")
    given = Given("the label", required(query, "id"), required(query, "criterion"), verdict, person, reason)
    add_labels(_within(store, query), [given])


def _trajectory(store: Scoped, places: Places, query: Query) -> TrajectoryView:
    assert places.attempt
    calls = [each.call for each in store.attempts_calls(places.attempt.id)]
    return trajectory_of(places.result.steps, calls, query, places.attempt.running)


def _find_attempt(store: Scoped, query: Query) -> tuple[str, SweepAttempt]:
    return _within(store, query).find_attempt(required(query, "id"))


def _attempts_places(store: Scoped, sweep: str, entry: SweepAttempt) -> Places:
    (listed,) = attempt_reports(store.only(sweep, entry.task), sweep, entry.id)
    return Places(sweep, find_task(store, sweep, entry.task), listed, *last_try(store, entry))


def _within(store: Scoped, query: Query) -> Scoped:
    return store.only(store.sweep(query["sweep"]).name) if query.get("sweep") else store
