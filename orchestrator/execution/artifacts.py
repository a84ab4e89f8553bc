"""Keeps a sandbox's files in the store, and puts them into another."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path

from tieout.adapters.interchange.atif import to_atif
from tieout.domain.environment import Environment, Files, Image
from tieout.domain.records import Json
from tieout.domain.task import Task
from tieout.domain.trajectory import Step
from tieout.domain.verifier import AGENT_LOGS
from tieout.orchestrator.execution.context import WorkerContext
from tieout.orchestrator.execution.storing import put_content, put_file
from tieout.sandboxes.collect import Collected
from tieout.sandboxes.sandbox import Sandbox

DECLARED = "declared.json"
"""The artifact that lists which were asked for, so that one which was absent is told from one never looked for."""
TRAJECTORY = f"{AGENT_LOGS}/trajectory.json"


async def keep(context: WorkerContext, collected: Collected) -> Collected:
    # A file in which a secret is masked has another digest.
    stored = {
        each: await put_file(context.coordinator, collected.folder / each) for each in set(collected.files.values())
    }
    collected.files = {path: stored[content] for path, content in collected.files.items()}
    return collected


async def keep_json(context: WorkerContext, value: object) -> str:
    return await put_content(context.coordinator, json.dumps(value).encode())


async def keep_artifacts(
    context: WorkerContext, sandbox: Sandbox, task: Task, steps: Sequence[Step]
) -> tuple[Files, Files]:
    """The artifacts, and what was left out of them with the reason."""
    files: Files = {}
    skipped: Files = {}
    for artifact in task.artifacts:
        collected = await keep(
            context, await sandbox.service(artifact.service).collect_path(artifact.source, artifact.exclude)
        )
        files |= collected.files
        skipped |= collected.skipped
        if Path(TRAJECTORY).is_relative_to(artifact.source):
            files[TRAJECTORY] = await keep_json(context, trajectory(task, steps))
    if task.artifacts:
        files[DECLARED] = await keep_json(context, [each.model_dump() for each in task.artifacts])
    return files, skipped


def trajectory(task: Task, steps: Sequence[Step], session: str = "") -> Json:
    """With no harness or model named, as for the judge."""
    return to_atif(session or task.name, {"name": "agent", "version": "unknown"}, steps, [], {"task": task.name})


async def under(context: WorkerContext, folder: str, files: Mapping[str, str]) -> dict[str, Path]:
    """Stored files, by the paths that they are to have in a sandbox."""
    return {posixpath.join(folder, path): await context.file(content) for path, content in files.items()}


async def uploads(context: WorkerContext, environment: Environment, image: Image) -> dict[str, Path]:
    return await under(context, image.workdir, environment.uploads)
