"""The check `script`: the task's own code, in a fresh sandbox with no network."""

import asyncio
import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from tieout.domain.grading import Evidence, Verdict
from tieout.domain.model import as_list
from tieout.domain.rubric import Criterion
from tieout.domain.task import Modes, Task
from tieout.domain.verifier import AGENT_LOGS, TESTS
from tieout.graders.checks.base import Check, TestsPath, Ungradable, validate_in_tests
from tieout.graders.documents.document import some
from tieout.graders.record import AttemptRecord
from tieout.sandboxes.line_ends import mended_scripts, windows_data, with_unix_line_ends
from tieout.sandboxes.protocol import SandboxFailed
from tieout.sandboxes.sandbox import Sandbox


class Script(Check):
    """A script of the task's own gives the credit."""

    run: TestsPath
    """A file in the task's `tests/` folder. It runs under `python3` if it ends in `.py`, and otherwise under bash."""
    args: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Arguments for the script."""
    seconds: PositiveFloat = 60
    """Its time limit."""
    memory_mb: PositiveInt = 2048
    """Its memory limit."""

    def validate_for(self, task: Task) -> None:
        validate_in_tests(self.run, task)

    def looks_at(self, record: AttemptRecord) -> tuple[Evidence, ...]:
        """Only the script knows, so it is itself cited."""
        return (Evidence(source=f"tests/{self.run}", quote=""),)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> Verdict:
        tests = {path: await record.document_cache.file(content) for path, content in record.grader_files.items()}
        mended = await asyncio.to_thread(mended_scripts, tests, self.run)
        verdict = await self._verdict(record, tests, mended)
        is_best = verdict.credit == (0 if criterion.is_pitfall else 1)
        # Only the task's author knows whether CRLF in a data file is meant, so credit is not lost where that decides.
        if not is_best and (data := await asyncio.to_thread(windows_data, tests, self.run)):
            mended |= {path: with_unix_line_ends(tests[path].read_bytes()) for path in data}
            with suppress(Ungradable):
                other = (await self._verdict(record, tests, mended)).credit or 0
                if (other - (verdict.credit or 0)) * (-1 if criterion.is_pitfall else 1) > 0:
                    reason = (
                        f"{self.run} gives {verdict.credit:g}, but {other:g} without the Windows line endings or BOM "
                        f"of {some(data, 3)} in tests/. Save with LF and no BOM, or have the script handle them."
                    )
                    return Verdict(credit=None, reason=reason)
        return verdict

    async def _verdict(self, record: AttemptRecord, tests: Mapping[str, Path], mended: Mapping[str, bytes]) -> Verdict:
        with tempfile.TemporaryDirectory() as folder:
            try:
                printed = await self._run(record, await asyncio.to_thread(_mounts, record, tests, mended, Path(folder)))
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
        files = {path: await record.document_cache.file(content) for path, content in workspace.items()}
        # Deliverables are stored without their modes. One that names its interpreter was written to be run.
        scripts = tuple(path for path in record.result.files if _has_shebang(files[path]))
        modes = record.modes.moved("dataroom", "dataroom") + Modes(executables=scripts)
        interpreter = "python3" if self.run.endswith(".py") else "bash"
        limited = f'ulimit -d {self.memory_mb * 1024}; exec "$@"'
        async with record.document_cache.open_sandbox(files, mounts) as sandbox:
            await _restore(sandbox, modes)
            # PYTHONSAFEPATH keeps a module that the agent left in the workspace from being imported by accident.
            env = {"PYTHONSAFEPATH": "1", "PYTHONPATH": TESTS, "OPENBLAS_NUM_THREADS": "1"}
            process = await sandbox.spawn(
                ["bash", "-c", limited, "-", interpreter, f"{TESTS}/{self.run}", *self.args], env, input=""
            )
            if status := await asyncio.wait_for(process.wait(), self.seconds):
                raise Ungradable(f"{self.run} exited with status {status}: {process.stderr.text[-500:].strip()}")
            return process.stdout.text


def _has_shebang(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(2) == b"#!"


async def _restore(sandbox: Sandbox, modes: Modes) -> None:
    """Restores empty folders and executable files. A path that the agent replaced with another kind stays so."""
    for command, paths in {"mkdir -p": modes.empty_folders, "chmod 755": modes.executables}.items():
        if paths:
            process = await sandbox.spawn(["bash", "-c", f"xargs -0 {command} --"], input="\0".join(paths))
            await process.wait()


def _mounts(
    record: AttemptRecord, tests: Mapping[str, Path], mended: Mapping[str, bytes], folder: Path
) -> dict[str, str]:
    contents = {f"tests/{path}": mended[path] if path in mended else file.read_bytes() for path, file in tests.items()}
    contents["logs/trajectory.json"] = json.dumps(record.atif()).encode()
    contents["logs/final_message.txt"] = record.result.final_message.encode()
    for path in record.modes.moved("tests", "tests").empty_folders:
        (folder / path).mkdir(parents=True)
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for each in folder.rglob("*"):
        each.chmod(0o755)
    return {TESTS: str(folder / "tests"), AGENT_LOGS: str(folder / "logs")}
