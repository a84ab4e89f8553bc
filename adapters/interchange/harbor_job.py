"""Attempts from a Harbor job's folder, which has a folder for each trial."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlog

from tieout.adapters.interchange.imported import (
    UNKNOWN,
    Imported,
    Options,
    chosen_score,
    deliverables_in,
    shaped_as,
    share,
    time_of,
    total_call,
    usage_of,
)
from tieout.adapters.interchange.trajectory import Trajectory
from tieout.adapters.tasks.files import read_json
from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json, digest

KIND = "the result of a Harbor trial"
LIMITS = r"AgentTimeoutError|(Context|Output)(Window|Length|Token)ExceededError"
WORKSPACES = r"^(workspace|app|logs/artifacts)/"

log = structlog.get_logger()


def is_trial(folder: Path) -> bool:
    return (folder / "trial.log").is_file() or _has_key(folder / "result.json", "trial_name")


def is_job(folder: Path) -> bool:
    return _has_key(folder / "result.json", "n_total_trials")


def _has_key(path: Path, key: str) -> bool:
    return path.is_file() and isinstance(document := read_json(path), dict) and key in document


def read_job(folder: Path, options: Options) -> list[Imported]:
    trials = [folder] if is_trial(folder) else [each for each in sorted(folder.iterdir()) if is_trial(each)]
    results = {each: read_json(each / "result.json") for each in trials if (each / "result.json").is_file()}
    planned = read_json(folder / "result.json")["n_total_trials"] if is_job(folder) else len(trials)
    with shaped_as(KIND, folder):
        if len(results) < planned:
            log.warning(f"{folder}: only {len(results)} of its {planned} trials have a result.", show=True)
        names = sorted({name for result in results.values() if _is_valid(result) for name in _rewards(result)})
        reward = chosen_score(names, options.score, "reward")
        in_order = sorted(results, key=lambda trial: results[trial].get("started_at") or "")
    return [_attempt(trial, results[trial], reward, options) for trial in in_order]


def _rewards(result: Json) -> dict[str, float]:
    return {name: float(value) for name, value in ((result.get("verifier_result") or {}).get("rewards") or {}).items()}


def _is_valid(result: Json) -> bool:
    """As Harbor judged it. Releases that did not say so counted every reward."""
    return bool(result.get("reward_valid", True) and _rewards(result))


def _attempt(trial: Path, result: Json, reward: str | None, options: Options) -> Imported:
    with shaped_as(KIND, trial / "result.json"):
        info, config = result["agent_info"], (result.get("config") or {}).get("agent") or {}
        model_info = info.get("model_info") or {}
        model = "/".join(filter(None, (model_info.get("provider"), model_info.get("name")))) or None
        parts = result.get("step_results") or []
        total = _total(model, [each["agent_result"] for each in parts or [result] if each.get("agent_result")])
        outcome, reason = _outcome(result, parts, is_verified=reward is not None)
        rewards = _rewards(result) if outcome.counts else {}
        # In Harbor's means, a key that a valid reward lacks counts as 0.
        score = share(rewards.get(reward, 0), options.out_of) if reward and rewards else None
        folders = [trial / "steps" / Path(each["step_name"]).name for each in parts] or [trial]
        span = result.get("agent_execution") or {}
        kwargs = config.get("kwargs") or {}
        attempt = Imported(
            place=str(trial),
            agent=options.agent or "/".join(filter(None, (info["name"], model))),
            task=options.task or result["task_name"],
            result=TryResult(outcome=outcome, reason=reason),
            calls=[total],
            score=score,
            metrics=rewards,
            harness=info["name"],
            harness_version=str(info.get("version") or UNKNOWN),
            model=model,
            effort=(effort := config.get("effort") or kwargs.get("reasoning_effort")) and str(effort),
            variant=digest(kwargs),
            instruction=(checksum := result.get("task_checksum")) and f"The Harbor task with the checksum {checksum}.",
            metadata={"dataset": result["source"]} if result.get("source") else {},
            started=time_of(span.get("started_at")),
            ended=time_of(span.get("finished_at")),
            source_id=result.get("id"),
        )
    return _with_files(_with_steps(attempt, folders), folders[-1] / "artifacts")


def _outcome(result: Json, parts: Sequence[Json], is_verified: bool) -> tuple[Outcome, str | None]:
    failure = next((each["exception_info"] for each in (result, *parts) if each.get("exception_info")), None)
    if not failure:
        is_lost = is_verified and not _is_valid(result)
        return (Outcome.ERROR, "the trial has no reward") if is_lost else (Outcome.COMPLETED, None)
    reason = f"{failure['exception_type']}: {failure.get('exception_message', '')}"[:2000]
    if not _is_valid(result):
        return Outcome.ERROR, reason
    return Outcome.LIMIT if re.fullmatch(LIMITS, failure["exception_type"]) else Outcome.CRASHED, reason


def _total(model: str | None, contexts: Sequence[Json]) -> Call:
    def of(key: str) -> Any:
        values = [each.get(key) for each in contexts]
        return None if not values or None in values else sum(filter(None, values))

    return total_call(
        model, usage_of(of("n_input_tokens"), of("n_cache_tokens"), of("n_output_tokens")), of("cost_usd")
    )


def _with_steps(attempt: Imported, folders: Sequence[Path]) -> Imported:
    paths = [path for folder in folders if (path := folder / "agent/trajectory.json").is_file()]
    (total,) = attempt.calls
    has_total = total.usage is not None or total.cost_usd is not None
    parts = [Trajectory(path).attempt(total if has_total else None) for path in paths]
    if not parts:
        return attempt
    steps, calls = parts[0].result.steps, parts[0].calls
    if len(parts) > 1:
        steps = tuple(step.model_copy(update={"call": None}) for part in parts for step in part.result.steps)
        calls = [total]
    result = attempt.result.model_copy(update={"steps": steps, "final_message": parts[-1].result.final_message})
    return replace(attempt, result=result, calls=calls)


def _with_files(attempt: Imported, folder: Path) -> Imported:
    """Artifacts lie under their paths in the container. Deliverables are named from the folder that the agent used."""
    found, skipped = deliverables_in(folder)
    found.pop("manifest.json", None)
    files: dict[str, Path] = {}
    for name, path in found.items():
        short = re.sub(WORKSPACES, "", name)
        files[name if short in files or short in found else short] = path
    return replace(attempt, files=files, result=attempt.result.model_copy(update={"skipped": skipped}))
