"""Makes a sweep of attempts that were made elsewhere. All that can be refused is refused before anything is stored."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import structlog

from tieout.adapters.interchange.imported import UNKNOWN, Imported, is_name
from tieout.adapters.interchange.submission import with_submission
from tieout.adapters.tasks.files import digest_files, reading
from tieout.domain.call import Call
from tieout.domain.errors import BadInput, suggest
from tieout.domain.grading import Verdict
from tieout.domain.records import Json, content_digest, digest
from tieout.domain.rubric import scored_elsewhere
from tieout.domain.task import RUN_ELSEWHERE, Task
from tieout.domain.trajectory import IMPORTED_TOTAL
from tieout.graders.scoring.score import score
from tieout.graders.versions import grading_version
from tieout.orchestrator.planning.config import Sweep
from tieout.orchestrator.planning.identity import ID_LENGTH
from tieout.orchestrator.planning.plan import load_tasks
from tieout.orchestrator.reports.prices import read_prices
from tieout.orchestrator.running.run import writing_to
from tieout.orchestrator.store.imports import FinishedImport, Graded, Grading, store_import
from tieout.orchestrator.store.location import Location

RUBRIC = scored_elsewhere()
CRITERION = RUBRIC.criteria[0].id
GRADING_VERSION = digest(RUBRIC)
NO_FOLDER = Path("/dev/null")

log = structlog.get_logger()


def grading_sweep(name: str, tasks: Path | None, benchmark: str | None) -> Sweep | None:
    """The tasks to grade against, and any judge, as a sweep in which no agent runs."""
    if not tasks and not benchmark:
        return None
    if tasks and tasks.suffix in (".yaml", ".yml") and not benchmark:
        return Sweep.from_file(tasks, _no_agents(name))
    path = tasks and str(tasks.absolute())
    entry = {"benchmark": benchmark} | ({"path": path} if path else {}) if benchmark else path
    return Sweep.from_settings({"tasks": [entry]} | _no_agents(name), "the command line", Path())


def _no_agents(name: str) -> Json:
    return {"name": name, "agents": [{"harness": "nop"}]}


def priced(attempts: Sequence[Imported], path: Path) -> list[Imported]:
    """With a cost from a price table for each call that has tokens and no cost."""
    models = {call.model for each in attempts for call in each.calls if call.usage and call.cost_usd is None}
    if not models:
        raise BadInput(
            "--prices is for attempts that have tokens and no cost, and there are none. To replace a cost, give it "
            "to `tieout report`."
        )
    prices, _ = read_prices(path, models)
    if rest := sorted(models - prices.keys()):
        log.warning(f"Not in {path.name}, and so unpriced: {', '.join(rest)}.", show=True)

    def with_cost(call: Call) -> Call:
        if call.cost_usd is not None or not call.usage or not (price := prices.get(call.model)):
            return call
        # A total does not tell the size of any one prompt, and so not its tier.
        if call.thread == IMPORTED_TOTAL and price.above and call.usage.prompt > min(price.above):
            return call
        return call.model_copy(update={"cost_usd": price.cost(call.usage), "price_source": path.name})

    found = [replace(each, calls=list(map(with_cost, each.calls))) for each in attempts]
    listed = (call for each in found for call in each.calls if call.usage and call.model in prices)
    if left := sorted({call.model for call in listed if call.cost_usd is None}):
        log.warning(
            f"Some attempts of {', '.join(left)} stay unpriced. {path.name} has no rate for a kind of token that they "
            "used, or its rate depends on the size of each prompt, which a total does not tell.",
            show=True,
        )
    return found


def import_attempts(
    name: str, attempts: Sequence[Imported], sweep: Sweep | None, location: Location, answer_file: str | None = None
) -> bool:
    """False where the store already has this very import under this name."""
    if not name.strip():
        raise BadInput("the sweep's name is empty. Give one with --name.")
    if answer_file and (Path(answer_file).is_absolute() or ".." in Path(answer_file).parts):
        raise BadInput(f"--answer-file {answer_file} is outside the workspace. Write it as a rubric's `file` is.")
    ours = {task.name: task for task in load_tasks(sweep)} if sweep else {}
    attempts = _named_apart([replace(each, task=_match(each, ours)) for each in attempts] if ours else attempts)
    rooms = {name: task.room for name, task in ours.items()}
    attempts = [with_submission(each, rooms.get(each.task)) for each in _numbered(attempts)]
    scored = _tasks_as_scored(attempts, ours)
    versions = {task.name: task.version for task in scored}
    rubric_version = scored[0].rubric_version
    contents: dict[str, Path | bytes] = {}
    finished = [_finished(each, versions[each.task], rubric_version, answer_file, contents) for each in attempts]
    # Turns count only where they are given, so that an import made without them is known again.
    digests = [digest(each[1:-1] if each.turns is None else each[1:]) for each in finished]
    whole = digest(sorted(digests))
    # An attempt with an id of its own is known again in another import. Two equal rows of two tables are two attempts.
    finished = [
        each._replace(id=digest(attempt.source_id or whole, its_digest)[:ID_LENGTH])
        for each, attempt, its_digest in zip(finished, attempts, digests, strict=True)
    ]

    gradings = [Grading([(task, GRADING_VERSION) for task in scored])]
    if sweep:
        tasks = [ours[task.name].model_copy(update={"metadata": task.metadata}) for task in scored]
        contents |= {content: task.folder / path for task in tasks for path, content in task.stored_files.items()}
        own = Grading([(task, grading_version(task, sweep.judge)) for task in tasks], sweep.described()["judge"])
        gradings = [*gradings, own] if any(each.graded for each in finished) else [own]
    described = sweep or Sweep.from_settings({"tasks": ["."]} | _no_agents(name), "the command line", Path())
    counted_last = sorted(finished, key=lambda each: each.result.outcome.counts)
    agents = {each.agent: {"name": each.agent} | each.settings for each in (*finished, *counted_last)}
    what = digest(whole, [task.metadata for task in scored], bool(sweep))
    settings = described.described() | {
        "agents": list(agents.values()),
        "imported": {"digest": what, "has_rubrics": bool(sweep)},
    }
    # The whole store, since a large import would keep a running sweep from writing.
    with writing_to(location) as writer:
        if earlier := next((row for row in writer.sweeps() if row.name == name), None):
            if earlier.settings.get("imported") == settings["imported"]:
                return False
            raise BadInput(f"there is already a sweep named '{name}', with other attempts. Choose another --name.")
        with reading():
            for content, source in contents.items():
                writer.blobs.put_file(content, source)
        store_import(writer, name, settings, gradings, finished)
    if unanswered := sorted(ours.keys() - versions.keys()):
        log.warning(
            f"{len(unanswered)} of the tasks have no attempt and are left out, such as {unanswered[0]}.", show=True
        )
    _note_uneven_means(attempts)
    return True


def _match(attempt: Imported, ours: Mapping[str, Task]) -> str:
    """Harbor's and Inspect's names for a task start with that of its dataset."""
    for name in (attempt.task, attempt.task.rpartition("/")[2]):
        if name in ours:
            return name
    remedy = suggest(attempt.task, ours)[:300]
    raise BadInput(f"{attempt.place}: none of the tasks is '{attempt.task}'. {remedy} --task NAME sets it.")


def _settings(attempt: Imported) -> Json:
    return {
        "harness": attempt.harness,
        "harness_version": attempt.harness_version,
        "model": attempt.model and {"id": attempt.model},
        "effort": attempt.effort,
        "options": {"digest": attempt.variant} if attempt.variant else {},
        "sandbox": UNKNOWN,
    }


def _named_apart(attempts: Sequence[Imported]) -> list[Imported]:
    """Agents of one name with different settings are different agents. Names that are nearly alike are a slip."""
    for kind in ("agent", "task"):
        spelt: dict[str, str] = {}
        for attempt in attempts:
            name = getattr(attempt, kind)
            if not is_name(name):
                raise BadInput(f"{attempt.place}: the {kind}'s name {name!a} is not plain text. Rename it.")
            plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
            if (first := spelt.setdefault(plain, name)) != name:
                raise BadInput(f"{attempt.place}: the {kind} '{name}' is elsewhere spelt '{first}'. Spell them alike.")

    def variant(attempt: Imported) -> object:
        return attempt.harness, attempt.harness_version, attempt.model, attempt.effort, attempt.variant

    names: dict[str, dict[object, str]] = defaultdict(dict)
    for attempt in attempts:
        # An attempt that failed may not have got as far as recording its settings.
        if attempt.result.outcome.counts and variant(attempt) not in (own := names[attempt.agent]):
            own[variant(attempt)] = name = f"{attempt.agent} ({len(own) + 1})" if own else attempt.agent
            if len(own) > 1:
                log.warning(f"{attempt.place} has other settings than '{attempt.agent}', so it is '{name}'.", show=True)
    return [replace(each, agent=names[each.agent].get(variant(each), each.agent)) for each in attempts]


def _numbered(attempts: Sequence[Imported]) -> list[Imported]:
    """Those that have no number take the first that is free."""
    seen: dict[object, Imported] = {}
    for attempt in attempts:
        for key in filter(None, (attempt.source_id, attempt.number and (attempt.agent, attempt.task, attempt.number))):
            if (first := seen.setdefault(key, attempt)) is not attempt:
                raise BadInput(f"{attempt.place} is the same attempt as {first.place}. Give only one of them.")
    last: Counter[tuple[str, str]] = Counter()

    def free(agent: str, task: str) -> int:
        last[agent, task] += 1
        while (agent, task, last[agent, task]) in seen:
            last[agent, task] += 1
        return last[agent, task]

    return [each if each.number else replace(each, number=free(each.agent, each.task)) for each in attempts]


def _tasks_as_scored(attempts: Iterable[Imported], ours: Mapping[str, Task]) -> list[Task]:
    """Each task under the rubric that stands for another tool's score."""
    facts: dict[str, dict[str | None, tuple[object, str]]] = defaultdict(dict)
    for attempt in attempts:
        own = facts[attempt.task]
        version = {None: attempt.instruction} if attempt.instruction and not ours else {}
        for key, value in (*attempt.metadata.items(), *version.items()):
            first, place = own.setdefault(key, (value, attempt.place))
            if first != value:
                raise BadInput(
                    f"{attempt.place}: the task '{attempt.task}' has another {key or 'version'} than in {place}. "
                    "A task has only one. Mend that, or import the two apart."
                )
    tasks = []
    for name, own in sorted(facts.items()):
        given = ours.get(name)
        instruction = str(own[None][0]) if None in own else f"The task '{name}', {RUN_ELSEWHERE}"
        task = given or Task(name=name, folder=NO_FOLDER, instruction=instruction, rubric=RUBRIC)
        metadata = task.metadata | {key: value for key, (value, _) in own.items() if key}
        tasks.append(task.model_copy(update={"rubric": RUBRIC, "tests": {}, "metadata": metadata}))
    return tasks


def _finished(
    attempt: Imported, version: str, rubric_version: str, answer_file: str | None, contents: dict[str, Path | bytes]
) -> FinishedImport:
    """Adds its deliverables to `contents`, by digest."""
    result, files = attempt.result, digest_files(attempt.files)
    contents.update({content: attempt.files[path] for path, content in files.items()})
    if answer_file and result.final_message:
        answer = result.final_message.encode(errors="backslashreplace")
        files[Path(answer_file).as_posix()] = content_digest(answer)
        contents[content_digest(answer)] = answer
    graded = None
    if attempt.score is not None and result.outcome.counts:
        verdict = Verdict(credit=attempt.score, reason="as imported", metrics=dict(attempt.metrics))
        scored = score(RUBRIC, {CRITERION: attempt.score}, attempt.metrics)
        graded = Graded(GRADING_VERSION, rubric_version, CRITERION, verdict, scored)
    return FinishedImport(
        *("", attempt.agent, attempt.task, version, attempt.number or 1, _settings(attempt)),
        result=result.model_copy(update={"files": files}) if files else result,
        calls=attempt.calls,
        span=(attempt.started, attempt.ended) if attempt.started and attempt.ended else None,
        graded=graded,
        turns=attempt.turns,
    )


def _note_uneven_means(attempts: Iterable[Imported]) -> None:
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for attempt in attempts:
        if attempt.score is not None:
            scores[attempt.agent][attempt.task].append(attempt.score)
    for agent, by_task in scores.items():
        flat, even = fmean(each for task in by_task.values() for each in task), fmean(map(fmean, by_task.values()))
        if f"{flat:.1%}" != f"{even:.1%}":
            log.info(
                f"{agent}: its tasks have unequal numbers of scored attempts. Its plain mean over attempts "
                f"is {flat:.1%}. Reports weigh tasks equally, which gives {even:.1%}.",
                show=True,
            )
