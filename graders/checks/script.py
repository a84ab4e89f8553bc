"""The check `script`: the task's own code, in a fresh sandbox with no network."""

import asyncio
import json
import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from domain.grading import Verdict
from domain.model import as_list
from domain.rubric import Criterion
from domain.task import Task
from domain.verifier import AGENT_LOGS, TESTS
from graders.checks.base import Check, TestsPath, Ungradable, validate_in_tests
from graders.record import AttemptRecord
from sandboxes.protocol import SandboxFailed


class Script(Check):
    run: TestsPath
    """A file in the task's tests/ folder."""
    args: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    seconds: PositiveFloat = 60
    memory_mb: PositiveInt = 2048

    def validate_for(self, task: Task) -> None:
        validate_in_tests(self.run, task)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        with tempfile.TemporaryDirectory() as folder:
            try:
                printed = await self._run(record, await _mounts(record, Path(folder)))
            except TimeoutError:
                raise Ungradable(f"{self.run} took over its limit of {self.seconds:g} seconds") from None
            except SandboxFailed as failure:
                raise Ungradable(f"{self.run} could not be run: {failure}") from None
        last_line = printed.strip().rpartition("\n")[2]
        try:
            answer = json.loads(last_line)
            answer = answer if isinstance(answer, dict) else {"credit": answer}
            return Verdict(
                credit=answer["credit"], reason=str(answer.get("reason") or f"{self.run} printed {last_line}")
            )
        except (ValueError, KeyError):
            raise Ungradable(
                f"the last line from {self.run} gives no credit from 0 to 1: {last_line[:200]!r}"
            ) from None

    async def _run(self, record: AttemptRecord, mounts: dict[str, str]) -> str:
        workspace = {f"dataroom/{path}": content for path, content in record.dataroom.items()} | record.result.files
        files = {path: await record.library.file(content) for path, content in workspace.items()}
        interpreter = "python3" if self.run.endswith(".py") else "bash"
        limited = f'ulimit -d {self.memory_mb * 1024}; exec "$@"'
        async with record.library.open_sandbox(files, mounts) as sandbox:
            # PYTHONSAFEPATH keeps a module that the agent left in the workspace from being imported by accident.
            env = {"PYTHONSAFEPATH": "1", "PYTHONPATH": TESTS, "OPENBLAS_NUM_THREADS": "1"}
            process = await sandbox.spawn(
                ["bash", "-c", limited, "-", interpreter, f"{TESTS}/{self.run}", *self.args], env
            )
            process.end_input()
            if status := await asyncio.wait_for(process.wait(), self.seconds):
                raise Ungradable(f"{self.run} exited with status {status}: {process.stderr.text[-500:].strip()}")
            return process.stdout.text


async def _mounts(record: AttemptRecord, folder: Path) -> dict[str, str]:
    contents = {f"tests/{path}": await record.load(content) for path, content in record.grader_files.items()} | {
        "logs/trajectory.json": json.dumps(record.atif()).encode(),
        "logs/final_message.txt": record.result.final_message.encode(),
    }
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for each in folder.rglob("*"):
        each.chmod(0o755)
    return {TESTS: str(folder / "tests"), AGENT_LOGS: str(folder / "logs")}
