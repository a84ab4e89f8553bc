"""Reads the benchmark's task records, from any of the three forms in which they are published."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from tieout import BadInput
from tieout.adapters.tasks.files import list_files, parse_json, read_records
from tieout.domain.errors import located
from tieout.domain.records import Json

TABLES = ("data/test.parquet", "data/test.jsonl")
AUTHORS_RULE = "author_original_rule"
"""A checker that stands for several rules, which its parameter `type` tells apart."""


class Published(BaseModel):
    """A published record, in which a null is a key left out. In the tables, a `_json` key holds its value as text."""

    @model_validator(mode="before")
    @classmethod
    def _unpacked(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        unpacked = {}
        for key, value in given.items():
            is_packed = key.endswith("_json") and isinstance(value, str)
            with located(key):
                unpacked[key.removesuffix("_json")] = parse_json(value) if is_packed else value
        if isinstance(definition := unpacked.get("definition"), dict):
            unpacked |= definition
        return {key: value for key, value in unpacked.items() if value is not None}


class Checker(Published):
    checker_id: str
    parameters: Json = {}


class SourceDetail(Published):
    allowed_credit: tuple[float, ...] | None = None
    component_count: int = 0
    ground_truth: Any = None


class Item(Published):
    """One of a task's `rubrics`, which we call a criterion."""

    rubric_id: str
    type: Literal["llm_judge", "programmatic"]
    criterion: str
    max_score_exact: Annotated[Fraction, BeforeValidator(str), Field(ge=0)]
    category: str = ""
    verification: str = ""
    evaluation_type: str = ""
    primary_output_path: str | None = None
    deterministic: Checker | None = None
    future_truth: Json | None = None
    source_detail: SourceDetail = SourceDetail()


class EvaluationPolicy(Published):
    submission_attempts: PositiveInt = 3
    wall_clock_seconds: PositiveFloat = 7200
    market: Json | None = None


class Exam(Published):
    """One task."""

    id: str
    submission_mode: Literal["structured", "report", "market"]
    cutoff: AwareDatetime
    question: str = Field(min_length=1)
    solver_system_prompt: str
    tools: list[Json]
    submission_schema: Json
    rubrics: list[Item] = Field(min_length=1)
    max_score: PositiveFloat = 100
    evaluation_policy: EvaluationPolicy
    judge_kind: str = "none"
    judge_system_prompt: str | None = None
    judge_tools: list[Json] = []
    judge_input_template: Json | None = None
    judge_response_schema: Json | None = None
    company: str | None = None
    ticker: str | None = None
    category_id: str | None = None
    category_name: str | None = None


def read_exams(path: Path) -> dict[str, Exam]:
    """The tasks, by the place at which each was found."""
    exams = {}
    for file in task_files(path):
        for place, written in read_records(file).items():
            with located(place):
                exams[place] = Exam.model_validate(written)
    if not exams:
        raise BadInput(f"{path} holds no task. Give the folder that has tasks/*.json or {TABLES[0]}, or one such file.")
    return exams


def task_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    has_tasks = (path / "tasks").is_dir()
    if not has_tasks and (tables := [path / name for name in TABLES if (path / name).is_file()]):
        return tables[:1]
    found = list_files(path / "tasks" if has_tasks else path)
    return [file for name, file in found.items() if name.endswith(".json") and "/" not in name]
