"""finance-data: a Parquet table of investment-banking tasks that share one deal room."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from tieout import BadInput, Benchmark, Criterion, Record, Rubric, write_task
from tieout.adapters.tasks.files import list_files, parse_json, read_records, reading
from tieout.domain.errors import located
from tieout.domain.model import as_list

APPS = ".apps_data"
LFS_POINTER = b"version https://git-lfs"
WHERE = """\
The deal room is in /workspace/dataroom. Any mail, calendar and chat are files in its apps/ folder. Give your answer in
your final message, and save any file that you make or change under /workspace."""
GUIDANCE = (
    "Give a credit of 1 or 0, and nothing between. The expert's answer, and any workbook in its expected final state, "
    "are the sources named `original gold/...`. The attempt did not make or see them."
)


class LenientRecord(Record):
    """A record in which a null is the same as a key left out, and keys that play no part in grading are ignored."""

    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        kept = {key: value for key, value in given.items() if value is not None}
        dotted = {key.partition(".")[2]: value for key, value in kept.items() if key.startswith("tolerance.")}
        return ({"tolerance": dotted} if dotted else {}) | kept


class Tolerance(LenientRecord):
    type: str = ""
    low: str = ""
    high: str = ""
    units: str = ""

    def described(self) -> str:
        """The tolerance in words, for the judge. Whether `low` and `high` are ends or distances is not published."""
        given = "; ".join(f"{key}: {value}" for key, value in self if value)
        if self.type == "exact" and self.low == self.high:
            return f"Tolerance ({given}). The figure must match at the precision that the criterion states."
        if self.low or self.high:
            return (
                f"Tolerance ({given}). Where the criterion's own figure lies within low and high, accept any figure "
                "within them, ends included. Otherwise they are how far below and above it a figure may be."
            )
        return given and f"Tolerance ({given})."


class VerifierRecord(LenientRecord):
    verifier_id: str = Field(min_length=1)
    index: str | None = None
    criteria: str = Field(min_length=1)
    criteria_explanation: str = ""
    weight: float = 1
    is_primary_objective: bool = False
    tolerance: Tolerance = Tolerance()
    dependencies: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    evaluation_scope: Any = None
    expected_file_type: Any = None

    def as_criterion(self, among: Sequence["VerifierRecord"]) -> Criterion:
        ids = {each.index: each.verifier_id for each in among} | {each.verifier_id: each.verifier_id for each in among}
        guidance = [
            self.criteria_explanation and f"Reference working: {self.criteria_explanation}",
            self.tolerance.described(),
            self.evaluation_scope and f"Scope: {self.evaluation_scope}",
            self.expected_file_type and f"Expected in: {self.expected_file_type}",
            GUIDANCE,
        ]
        return Criterion(
            id=self.verifier_id,
            text=self.criteria,
            weight=self.weight,
            critical=self.is_primary_objective,
            depends_on=tuple(ids.get(name, name) for name in self.dependencies),
            guidance="\n".join(filter(None, guidance)),
        )


class TaskRecord(LenientRecord):
    task_id: str
    prompt: str = Field(min_length=1)
    reference_folder: str
    deliverable_files: tuple[str, ...] = ()
    gold_response: str = ""
    rubric_json: str
    sector: str | None = None
    occupation: str | None = None

    def rubric(self) -> Rubric:
        with located("rubric_json"):
            written = parse_json(self.rubric_json)
            if not isinstance(written, list):
                raise BadInput("this is not a JSON array. Give one object for each criterion, in an array.")
            verifiers = []
            for number, each in enumerate(written, 1):
                with located(f"item {number}"):
                    verifiers.append(VerifierRecord.model_validate(each))
            return Rubric(criteria=tuple(each.as_criterion(verifiers) for each in verifiers))


class FinanceData(Benchmark):
    path: Path
    """The folder of the user's copy."""

    def write_tasks(self, folder: Path) -> None:
        tables = sorted(self.path.glob("data/train-*"))
        if not tables:
            raise BadInput(
                f"{self.path} has no data/train-* table. Give the folder that holds data/ and the deal room."
            )
        rows: dict[str, TaskRecord] = {}
        for table in tables:
            for place, written in read_records(table, ".parquet").items():
                with located(place):
                    rows[place] = TaskRecord.model_validate(written)
        gold = [self.path / path for row in rows.values() for path in row.deliverable_files]
        answers = {path.resolve() for path in (*tables, *gold)}
        for place, row in rows.items():
            with located(place):
                self._write_task(folder, row, answers)

    def _write_task(self, parent: Path, row: TaskRecord, answers: set[Path]) -> None:
        room = list_files(self._inside(row.reference_folder))
        if not room:
            raise BadInput(f"{self.path / row.reference_folder} is not a folder with files. Download the deal room.")
        for path in room.values():
            if path.resolve() in answers:
                raise BadInput(f"{path} holds answers, and the agent would see it. Move it out of the deal room.")
        metadata = {"group": row.reference_folder, "sector": row.sector, "occupation": row.occupation}
        task = write_task(parent, row.task_id, f"{row.prompt}\n\n{WHERE}\n", row.rubric(), metadata)
        for name, path in room.items():
            # An agent that lists the deal room would pass over a hidden folder.
            shown = f"apps{name.removeprefix(APPS)}" if name.startswith(f"{APPS}/") else name
            _link(task / "dataroom" / shown, path)
        gold = task / "tests/gold"
        gold.mkdir(parents=True)
        (task / "tests/rubric.json").write_text(row.rubric_json, encoding="utf-8")
        if row.gold_response:
            (gold / "response.md").write_text(row.gold_response, encoding="utf-8")
        for name in row.deliverable_files:
            _link(gold / name, self._inside(name))

    def _inside(self, path: str) -> Path:
        """A path inside the copy. A table from elsewhere must not bring this machine's own files before a model."""
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            raise BadInput(f"'{path}' leads out of {self.path}. Give a path inside that folder.")
        return self.path / path


def _link(link: Path, target: Path) -> None:
    with reading(), target.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise BadInput(f"{target} is only a Git LFS pointer. Run `git lfs pull` in that copy.")
    if link.exists():
        raise BadInput(f"{target} and {link.readlink()} would have the same name in the task. Keep one.")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(target.absolute())
