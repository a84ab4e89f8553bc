"""An ATIF file as steps and calls, with the files that continue it and those of its sub-agents."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlog

from tieout.adapters.harnesses.tools import name_tools
from tieout.adapters.interchange.atif import NO_TIME, OBSERVATION
from tieout.adapters.interchange.imported import (
    UNKNOWN,
    Imported,
    Options,
    adding_up_to,
    call,
    deliverables_in,
    shaped_as,
    share,
    time_of,
    total_call,
    usage_of,
)
from tieout.adapters.tasks.files import read_json
from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json
from tieout.domain.trajectory import MAIN, Step, Thread, ToolCall
from tieout.domain.usage import Usage

KIND = "an ATIF trajectory"

log = structlog.get_logger()


def is_atif(document: object) -> bool:
    return isinstance(document, dict) and (
        str(document.get("schema_version")).startswith("ATIF") or {"agent", "steps"} <= document.keys()
    )


class Trajectory:
    """An ATIF file that has been read, with the files that it refers to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.root: Json = read_json(path)
        self.files = {path.resolve()}
        """All that it was read from."""
        self.missing: list[str] = []
        self._steps: list[tuple[object, Step]] = []
        self._calls: list[Call] = []
        self._threads = {MAIN}
        self._totals: Json = {}
        with shaped_as(KIND, path):
            self._read(self.root, MAIN)

    @property
    def steps(self) -> list[Step]:
        """Our own exports say where each step stood among those of all threads."""
        if all(isinstance(number, int) for number, _ in self._steps):
            return [step for _, step in sorted(self._steps, key=lambda each: int(str(each[0])))]
        return [step for _, step in self._steps]

    def attempt(self, total: Call | None = None) -> Imported:
        """`total` is what the attempt used, where a better source than the file says so."""
        for name in self.missing:
            log.warning(f"{self.path} refers to {name}, which is not beside it, so those steps are missing.", show=True)
        with shaped_as(KIND, self.path):
            agent, steps = self.root["agent"], self.steps
            model = agent.get("model_name")
            totals = {name.removeprefix("total_"): value for name, value in self._totals.items()}
            calls = adding_up_to(total or total_call(model, _usage(totals), totals.get("cost_usd")), self._calls)
            kept = {each.id for each in calls}
            said = [step.message for step in steps if step.is_turn]
            times = [step.time for step in steps if step.time != NO_TIME]
            return Imported(
                place=str(self.path),
                agent="/".join(filter(None, (agent["name"], model))),
                task=self.path.resolve().parent.name if self.path.stem == "trajectory" else self.path.stem,
                result=TryResult(
                    outcome=Outcome.COMPLETED,
                    steps=tuple(
                        step if step.call in kept else step.model_copy(update={"call": None}) for step in steps
                    ),
                    final_message=said[-1] if said else "",
                ),
                calls=calls,
                harness=agent["name"],
                harness_version=str(agent.get("version") or UNKNOWN),
                model=model,
                started=min(times, default=None),
                ended=max(times, default=None),
            )

    def _read(self, document: Json, thread: str) -> None:
        embedded = {each["trajectory_id"]: each for each in document.get("subagent_trajectories") or ()}
        for written in document["steps"]:
            self._add(written, thread, document["agent"].get("model_name"))
            for result in _results(written):
                for reference in result.get("subagent_trajectory_ref") or ():
                    found = embedded.pop(reference.get("trajectory_id"), None)
                    if found := found or self._beside(reference.get("trajectory_path")):
                        self._read(found, self._new_thread(found))
        for unreferenced in embedded.values():
            self._read(unreferenced, self._new_thread(unreferenced))
        if thread == MAIN:
            # Those of a continuation cover the whole run.
            self._totals = document.get("final_metrics") or {}
        if continuation := self._beside(document.get("continued_trajectory_ref")):
            self._read(continuation, thread)

    def _beside(self, name: str | None) -> Json | None:
        """A file that is referred to. Only those within the trajectory's own folder are read."""
        path = (self.path.parent / (name or "")).resolve()
        if not name or path in self.files:
            return None
        if not path.is_relative_to(self.path.parent.resolve()) or not path.is_file():
            self.missing.append(name)
            return None
        self.files.add(path)
        document: Json = read_json(path)
        return document

    def _new_thread(self, document: Json) -> str:
        own = str(document.get("trajectory_id")).partition(f"{document.get('session_id')}/")[2]
        name = own or str(document["agent"]["name"])
        name = f"{name} {len(self._threads)}" if name in self._threads else name
        self._threads.add(name)
        return name

    def _add(self, written: Json, thread_name: str, model: str | None) -> None:
        extra, metrics = written.get("extra") or {}, written.get("metrics") or {}
        purpose = extra.get("purpose")
        thread = Thread(name=thread_name, purpose=purpose if purpose in ("compaction", "auxiliary") else "work")
        time, id = time_of(written.get("timestamp")) or NO_TIME, None
        is_reply = written["source"] == "agent" and written.get("llm_call_count") != 0
        if metrics or (is_reply and not written.get("is_copied_context")):
            id, model = str(len(self._calls)), written.get("model_name") or model
            self._calls.append(call(id, model, thread, _usage(metrics), metrics.get("cost_usd"), time))
        step = Step(
            source=written["source"],
            message=_text(written["message"]),
            reasoning=written.get("reasoning_content") or "",
            tool_calls=_tool_calls(written),
            thread=thread,
            call=id if written["source"] == "agent" else None,
            time=time,
        )
        self._steps.append((extra.get("step"), name_tools(step)))


def read_attempt(trajectory: Trajectory, options: Options) -> Imported:
    """With its deliverables, and with what `tieout export` puts under `extra`."""
    attempt = trajectory.attempt()
    folder = options.deliverables or trajectory.path.with_suffix("")
    files, skipped = deliverables_in(folder)
    with shaped_as(KIND, trajectory.path):
        extra = trajectory.root.get("extra") or {}
        own = extra if {"task", "agent", "number", "outcome"} <= extra.keys() else {}
        result = dict(attempt.result) | {key: own[key] for key in ("outcome", "reason", "final_message") if key in own}
        for lost in own.get("files", {}).keys() - files.keys():
            skipped[lost] = "not found beside the trajectory"
        settings = (own and trajectory.root["agent"].get("extra")) or {}
        if options.score and options.score not in (figures := own.get("metrics", {}) | extra):
            log.warning(f"{trajectory.path} has no '{options.score}' under `extra`, so it has no score.", show=True)
        score = figures.get(options.score) if options.score else own.get("score")
        return replace(
            attempt,
            agent=options.agent or own.get("agent") or attempt.agent,
            task=options.task or own.get("task") or attempt.task,
            number=int(own["number"]) if own and not (options.agent or options.task) else None,
            result=TryResult(**result | {"skipped": own.get("skipped", {}) | skipped}),
            score=None if score is None else share(score, options.out_of),
            metrics=own.get("metrics", {}),
            metadata=own.get("metadata", {}),
            files=files,
            effort=settings.get("effort"),
            source_id=trajectory.root.get("trajectory_id") if own else None,
            is_export="final_message" in own,
        )


def _results(step: Json) -> list[Json]:
    return list((step.get("observation") or {}).get("results") or ())


def _tool_calls(step: Json) -> tuple[ToolCall, ...]:
    """A result that names no call is the last one's, as Terminus-2 means it, or else gets a call to hold it."""
    written = step.get("tool_calls") or []
    ids = [each["tool_call_id"] for each in written]
    shell_ids = [each["tool_call_id"] for each in written if each["function_name"] != "mark_task_complete"]
    texts: dict[str, list[str]] = {}
    for result in _results(step):
        id = str(result.get("source_call_id"))
        references = result.get("subagent_trajectory_ref")
        if result.get("content") is not None or references:
            text = _text(result.get("content")) or (json.dumps(references) if references else "")
            texts.setdefault(id if id in ids else (shell_ids or ids or [OBSERVATION])[-1], []).append(text)
    if not written and texts:
        written = [{"tool_call_id": OBSERVATION, "function_name": OBSERVATION, "arguments": {}}]
    return tuple(
        ToolCall(
            id=each["tool_call_id"],
            name=each["function_name"],
            arguments=each["arguments"],
            parent=(each.get("extra") or {}).get("parent"),
            result="\n".join(texts[each["tool_call_id"]]) if each["tool_call_id"] in texts else None,
        )
        for each in written
    )


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(
        part["text"] if part["type"] == "text" else f"[{part['type']}: {part['source']['path'][:200]}]"
        for part in content
    )


def _usage(metrics: Json) -> Usage | None:
    own = (metrics.get("extra") or {}).get("usage")
    if isinstance(own, dict) and own.keys() == Usage.model_fields.keys():
        return Usage(**own)
    return usage_of(metrics.get("prompt_tokens"), metrics.get("cached_tokens"), metrics.get("completion_tokens"))
