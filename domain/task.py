"""A task: an instruction, a data room and a rubric, with the environment that it runs in."""

import json
import posixpath
import re
from pathlib import Path

from pydantic import Field

from tieout.domain.dataroom import ServedDataroom, Tool
from tieout.domain.environment import Environment as Environment
from tieout.domain.environment import Files as Files
from tieout.domain.environment import HealthCheck
from tieout.domain.network import Network, has_internet
from tieout.domain.records import Json, Record, digest
from tieout.domain.redaction import Secret
from tieout.domain.rubric import Rubric
from tieout.domain.verifier import Artifact, Hook, RewardStrategy, Verifier

PATH_IN_PROSE = re.compile(r"(?<![\w./*-])[\w./*-]{1,200}(?:\.[A-Za-z]\w{0,7}\b|/(?![\w*]))")
"""A word that ends like a file or a folder: out/answer.json, *.xlsx, reports/."""
RUN_ELSEWHERE = "which was run elsewhere."
"""Ends what stands for the instruction of an imported task that came with none."""
STEPS = "steps"
STEP_FOLDERS = ("workdir", "solution", "tests")
"""What each folder in a task's steps/ may hold beside its instruction."""


class Modes(Record):
    """What a folder holds besides its files' content, by paths relative to it."""

    executables: tuple[str, ...] = ()
    empty_folders: tuple[str, ...] = ()

    def moved(self, source: str, target: str = "") -> "Modes":
        """Those under the folder `source`, as they are once that is put at `target`."""

        def move(paths: tuple[str, ...]) -> tuple[str, ...]:
            inside = (path.partition("/")[2] for path in paths if path.partition("/")[0] == source)
            return tuple(posixpath.join(target, path).removesuffix("/") for path in inside if path or target)

        return Modes(executables=move(self.executables), empty_folders=move(self.empty_folders))

    def __add__(self, other: "Modes") -> "Modes":
        return Modes(
            executables=self.executables + other.executables, empty_folders=self.empty_folders + other.empty_folders
        )


class TaskStep(Record):
    """One step of a multi-step task. The agent starts afresh on each, in the sandbox that the one before left."""

    name: str
    instruction: str
    workdir: Files = {}
    """Copied into the working folder first. A setup.sh among them is then run."""
    solution: Files = {}
    """In place of the task's."""
    tests: Files = {}
    """Laid over the task's."""
    modes: Modes = Modes()
    """By paths in the step's own folder."""
    seconds: float | None = None
    user: str | None = None
    """The agent's. With None, the task's."""
    network: Network | None = None
    """With None, the task's."""
    healthcheck: HealthCheck | None = None
    hooks: tuple[Hook, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    """Like its hooks and its verifier's settings, these include the task's."""
    verifier: Verifier
    min_reward: dict[str, float] = {}
    """The attempt ends here unless each of these rewards is reached."""

    @property
    def setup(self) -> Json:
        """What affects its run beyond what the agent is given, and its verifier."""
        kept = {"seconds", "user", "network", "healthcheck", "hooks", "artifacts", "min_reward"}
        return self.model_dump(mode="json", include=kept, exclude_defaults=True)


class Task(Record):
    name: str
    folder: Path
    instruction: str
    dataroom: Files = {}
    room: ServedDataroom | None = None
    """Where it is given, the data room is served and stays outside the sandbox."""
    system_prompt: str | None = None
    tools: tuple[Tool, ...] | None = None
    solution: Files = {}
    rubric: Rubric
    tests: Files = {}
    """For graders only: gold workbooks and scripts."""
    modes: Modes = Modes()
    """Of its `stored_files`."""
    environment: Environment = Environment()
    network: Network = "none"
    seconds: float | None = None
    metadata: Json = {}
    solution_env: dict[str, str] = {}
    hooks: tuple[Hook, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    verifier: Verifier | None = None
    """That of a multi-step task runs no tests. It stands for its steps' own, which all run within the try."""
    steps: tuple[TaskStep, ...] = ()
    """Where there are any, `instruction` holds theirs together, for graders and readers."""
    reward_strategy: RewardStrategy = "mean"
    variables: dict[str, str] = Field(default={}, exclude=True, repr=False)
    """The values that its templates and the sweep's ask of the host. They may be secrets, and are never stored."""
    secrets: tuple[Secret, ...] = Field(default=(), exclude=True, repr=False)
    """Those of them that are masked in whatever is stored."""

    @property
    def version(self) -> str:
        """A digest of what the agent is given. The rubric is versioned on the grading."""
        more = self.model_dump(include={"room", "system_prompt", "tools"}, exclude_defaults=True)
        more |= {STEPS: [step.workdir for step in self.steps]} if self.steps else {}
        return digest(self.instruction, self.dataroom, *([more] if more else []))

    @property
    def verifiers(self) -> list[Verifier]:
        """Those that run tests: its own, or its steps'."""
        return [step.verifier for step in self.steps] or ([self.verifier] if self.verifier else [])

    @property
    def has_solution(self) -> bool:
        solutions = [step.solution or self.solution for step in self.steps] or [self.solution]
        return all("solve.sh" in each for each in solutions)

    def at_step(self, step: TaskStep) -> "Task":
        """The task as it would be if it were this step alone."""
        return self.model_copy(
            update={
                "instruction": step.instruction,
                "solution": step.solution or self.solution,
                "tests": self.tests | step.tests,
                "modes": self.modes + step.modes,
                "hooks": step.hooks,
                "artifacts": step.artifacts,
                "verifier": step.verifier,
                "steps": (),
            }
        )

    @property
    def workspace_files(self) -> Files:
        """What is put into the agent's workspace, by its path there."""
        return {} if self.room else {f"dataroom/{path}": content for path, content in self.dataroom.items()}

    def workspace_modes(self, workdir: str) -> Modes:
        """Of its `workspace_files`, and of the uploads that go into `workdir`."""
        uploaded = self.modes.moved("environment", workdir)
        return uploaded if self.room else uploaded + self.modes.moved("dataroom", "dataroom")

    @property
    def named_files(self) -> list[str]:
        """The paths and patterns that its checks give as `file`, and those that its rubric or instruction mentions."""
        criteria = self.rubric.criteria
        checked = [
            str(each.check["file"]).replace("\\", "/") for each in criteria if each.check and "file" in each.check
        ]
        texts = [
            f"{each.text} {each.guidance} {json.dumps(each.check, ensure_ascii=False, default=str)}"
            for each in criteria
        ]
        mentioned = PATH_IN_PROSE.findall(" ".join([*texts, self.instruction]))
        names = [*checked, *(f"{each}*" if each.endswith("/") else each for each in mentioned)]
        return list(dict.fromkeys(map(posixpath.normpath, names)))

    def needs_firewall(self, network: Network | None = None) -> bool:
        """In any phase of an attempt. `network` is the sweep's, which replaces the task's for all but its verifier."""
        steps = [step.network for step in self.steps]
        own = [network] if network else [self.network, self.environment.start_network, *steps]
        has_services = self.environment.has_services or self.grading_needs_firewall
        return has_services or any(map(has_internet, filter(None, [*own, *self._verifier_networks])))

    @property
    def grading_needs_firewall(self) -> bool:
        """Whether a separate verifier does. A shared one is part of the attempt."""
        own = self.verifier and self.verifier.environment
        return bool(own and (own.has_services or any(map(has_internet, self._verifier_networks))))

    @property
    def _verifier_networks(self) -> list[Network]:
        starts = [each.environment.start_network for each in self.verifiers if each.environment]
        return [*(each.network for each in self.verifiers), *filter(None, starts)]

    @property
    def rubric_version(self) -> str:
        return digest(self.rubric, self.tests)

    @property
    def stored_files(self) -> Files:
        """What goes into the store, by its path in the task's folder."""
        folders = {"dataroom": self.dataroom, "solution": self.solution, "tests": self.tests}
        folders["environment"] = self.environment.uploads
        for step in self.steps:
            folders |= {f"{STEPS}/{step.name}/{name}": getattr(step, name) for name in STEP_FOLDERS}
        stored = {f"{name}/{path}": content for name, files in folders.items() for path, content in files.items()}
        for environment in (self.environment, self.verifier and self.verifier.environment):
            stored |= environment.compose.files if environment and environment.compose else {}
        return stored
