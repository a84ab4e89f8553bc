"""Writes each task of Investor's Last Exam as a task folder with a served data room."""

import json
from pathlib import Path

import structlog

from tieout import BadInput, Benchmark, write_task
from tieout.adapters.tasks.dataroom_files import ROOM, SYSTEM_PROMPT, TOOLS, read_listings
from tieout.adapters.tasks.files import LITTER, list_files, read_json
from tieout.domain.errors import located
from tieout.suites.ile.records import TABLES, Exam, read_exams, task_files
from tieout.suites.ile.rubric import FORM, form_of, rubric_of

LISTING, SCHEMA = "documents.csv", "submission-schema.json"
TIMEZONES = "environment/task-timezones.json"
"""In the authors' repository: by task, the zone in which their data service reads a date."""

log = structlog.get_logger()


class InvestorsLastExam(Benchmark):
    path: Path
    """The user's copy, its tasks/ folder, or one Parquet, JSONL or JSON file."""
    corpus: Path | None = None
    """A folder of documents and tables for the tools to work on. With none, they find nothing."""

    def write_tasks(self, folder: Path) -> None:
        exams, corpus = read_exams(self.path), self._corpus()
        timezones = read_json(self.path / TIMEZONES) if (self.path / TIMEZONES).is_file() else {}
        for place, exam in exams.items():
            with located(place):
                task = _write_task(folder, exam, timezones.get(exam.id), is_listed=LISTING in corpus)
            for name, entry in corpus.items():
                # The listing names later documents too, so it stays out of the data room.
                link = task / name if name == LISTING else task / "dataroom" / name
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(entry.absolute())

    def _corpus(self) -> dict[str, Path]:
        if self.corpus is None:
            return {}
        if not self.corpus.is_dir():
            raise BadInput(f"corpus: there is no folder at {self.corpus}. Check the path.")
        answers = {each.resolve() for each in (*task_files(self.path), *(self.path / name for name in TABLES))}
        documents = list_files(self.corpus)
        if any(each.resolve() in answers for each in documents.values()):
            raise BadInput(f"corpus: {self.corpus} holds the tasks, whose answers the agent would see. Move them out.")
        if LISTING not in documents:
            log.warning(f"{self.corpus} has no {LISTING}, so no document is dated and no cutoff hides any.", show=True)
        elif unlisted := sorted(documents.keys() - {LISTING, *read_listings(documents[LISTING])}):
            log.warning(
                f"{documents[LISTING]} leaves out {len(unlisted)} documents, such as '{unlisted[0]}', so no cutoff "
                "hides them. Give each a row, with an empty date if it has none.",
                show=True,
            )
        return {each.name: each for each in self.corpus.iterdir() if not LITTER.fullmatch(each.name)}


def _write_task(parent: Path, exam: Exam, timezone: str | None, is_listed: bool) -> Path:
    metadata = {
        "group": exam.ticker or exam.company,
        "company": exam.company,
        "category": exam.category_name,
        "category_id": exam.category_id,
        "mode": exam.submission_mode,
    } | ({"timezone": timezone} if timezone else {})
    task = write_task(parent, exam.id, exam.question, rubric_of(exam), metadata)
    room = {
        "cutoff": exam.cutoff.isoformat(),
        "documents": LISTING if is_listed else {},
        "submission_schema": SCHEMA,
        "submission_tries": exam.evaluation_policy.submission_attempts,
        "submission_required": False,
    }
    # JSON, and not YAML, wherever a null has a meaning.
    files = {ROOM: room, SCHEMA: exam.submission_schema, TOOLS: exam.tools}
    if form := form_of(exam):
        (task / "tests").mkdir()
        files[f"tests/{FORM}"] = form.model_dump()
    for name, content in files.items():
        (task / name).write_text(json.dumps(content, indent=1), encoding="ascii")
    (task / SYSTEM_PROMPT).write_text(exam.solver_system_prompt, encoding="utf-8", errors="backslashreplace")
    with (task / "task.toml").open("a") as settings:
        settings.write(f"\n[agent]\ntimeout_sec = {exam.evaluation_policy.wall_clock_seconds}\n")
    return task
