"""What claude-code, codex, gemini-cli and opencode share: each is its maker's program, installed once and mounted."""

import hashlib
import re
import shutil
import subprocess
import tarfile
import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from tieout.adapters.harnesses.base import Assignment, Harness, HarnessCrashed
from tieout.adapters.mcp.client import connected
from tieout.domain.agent import Installation
from tieout.domain.errors import BadInput
from tieout.domain.model import Model
from tieout.domain.records import Record
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import cached, run_installer, run_uv
from tieout.sandboxes.protocol import SetupFailed

MOUNT = "/tieout/harness"
PATIENCE_MS = str(24 * 3600 * 1000)
"""How long a program is told to wait for a reply. The gateway, not the harness, decides when to give up."""


class NativeOptions(Record):
    version: str | None = None
    """Another version than the pinned and tested one. For claude-code, installing it needs `npm`."""
    path: Path | None = None
    """A native program file of your own, in place of the download."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.version and self.path:
            raise ValueError("both `version` and `path` are given. Keep one.")
        if self.version and not re.fullmatch(r"\d[\w.+-]*", self.version):
            raise ValueError(f"'{self.version}' is not a version. Give an exact one, so that results can be repeated.")
        return self


class NativeHarness(Harness):
    """A harness that is its maker's own program, and runs inside the sandbox."""

    Options: ClassVar[type[NativeOptions]] = NativeOptions
    options: NativeOptions
    takes_extras = True
    takes_side_model = True
    name: ClassVar[str]
    pinned_version: ClassVar[str]
    program: ClassVar[str]
    """The program's path inside its installed folder."""
    skills_folder: ClassVar[str]
    """Where it looks for skills, as a shell would be told."""

    @abstractmethod
    def download(self, version: str, folder: Path, downloads: Path) -> None:
        """Fills `folder`. `downloads` is a scratch folder."""

    def mounts_for(self, program: Path) -> dict[str, str]:
        return {f"{MOUNT}/{self.program}": str(program)}

    @property
    def model(self) -> Model:
        assert self.agent.model
        return self.agent.model

    @property
    def side_model(self) -> Model:
        return self.agent.side_model or self.model

    def install(self, cache: Path) -> Installation:
        if self.options.path:
            return self._own_copy(self.options.path.resolve())
        version = self.options.version or self.pinned_version

        def fill(folder: Path) -> None:
            with tempfile.TemporaryDirectory(dir=folder.parent) as downloads:
                self.download(version, folder, Path(downloads))
            if toolkit.is_linux() and (found := _reported_version(folder / self.program)) != version:
                raise BadInput(f"The package for {self.name} {version} holds {found}. Ask for that `version`.")

        folder = cached(cache / "harnesses" / f"{self.name}-{version}", f"{self.name} {version}", fill)
        return Installation(version=version, mounts={MOUNT: str(folder)})

    async def ways_to_start(self, assignment: Assignment) -> tuple[str, list[str]]:
        """The sandbox's bash, and the command for the program, which cannot start by itself with no glibc."""
        found = await assignment.sandbox.shell("type -P bash; compgen -G '/lib*/ld-linux*'")
        bash, *loaders = found.split("\n")
        program = f"{MOUNT}/{self.program}"
        return bash, [program] if any(loaders) else toolkit.with_own_libraries(program)

    async def run_program(self, assignment: Assignment, command: Sequence[str], env: Mapping[str, str]) -> str:
        """Runs the command on the instruction, and gives what it printed. Raises HarnessCrashed."""
        if skills := assignment.sandbox.environment.skills_dir:
            copy = f'[ ! -d "$0" ] || {{ mkdir -p "{self.skills_folder}" && cp -R "$0/." "{self.skills_folder}"; }}'
            copying = await assignment.sandbox.spawn(["bash", "-c", copy, skills])
            if await copying.wait():
                raise SetupFailed(f"the skills could not be copied: {copying.stderr.text[-500:]}")
        if assignment.sandbox.environment.mcp_servers:
            # Most of these programs would go on without a server that is down, and the agent be scored for that.
            async with connected(assignment.sandbox):
                pass
        # On standard input an instruction can be of any length, and cannot be taken for a flag.
        process = await assignment.sandbox.spawn(command, env)
        process.end_input(assignment.instruction.encode())
        if (status := await process.wait()) and not self.has_finished(process.stdout.text):
            said = f"{process.stdout.text[-500:]}\n{process.stderr.text[-500:]}".strip()
            raise HarnessCrashed(f"{self.name} exited with status {status}: {said}")
        return process.stdout.text

    def has_finished(self, output: str) -> bool:
        """Whether a program that exited with a failure has nonetheless ended its work."""
        return False

    def _own_copy(self, program: Path) -> Installation:
        version = _reported_version(program)
        with program.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return Installation(version=version, mounts=self.mounts_for(program), content=content)


def from_pypi(package: str, downloads: Path) -> None:
    run_uv(package, "pip", "install", "--no-deps", "--target", downloads, package, *toolkit.wheel_options())


def from_npm(package: str, member: str, target: Path, downloads: Path) -> None:
    """Takes one file or folder out of a package, and runs none of its scripts."""
    npm = shutil.which("npm")
    if not npm:
        raise BadInput(
            f"{package} comes from npm, which is not installed. Install it, or use `path` if the harness has that key."
        )
    run_installer(package, npm, "pack", "--pack-destination", downloads, package)
    with tarfile.open(packed := next(downloads.glob("*.tgz"))) as archive:
        wanted = [each for each in archive if Path(each.name).is_relative_to(f"package/{member}")]
        archive.extractall(downloads, wanted, filter="data")
    packed.unlink()
    (downloads / "package" / member).rename(target)


def _reported_version(program: Path) -> str:
    try:
        with tempfile.TemporaryDirectory() as home:
            said = subprocess.run(
                [program, "--version"], env={"HOME": home}, capture_output=True, text=True, timeout=60
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BadInput(f"{program} cannot be run: {error}. Set `path` to the harness's program file.") from None
    if version := re.search(r"\d+\.\d+\.\d+\S*", said.stdout):
        return version[0]
    raise BadInput(f"{program} prints no version. Set `path` to the harness's native program, not to a launcher.")
