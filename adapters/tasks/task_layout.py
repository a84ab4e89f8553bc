"""Finds what a task's author meant tieout to read, but named or placed so that it would be passed over."""

import re
from difflib import SequenceMatcher
from pathlib import Path

import structlog

from tieout.adapters.tasks.dataroom_files import MISPLACED, ROOM, SYSTEM_PROMPT, TOOLS
from tieout.adapters.tasks.files import LITTER
from tieout.domain.errors import BadInput
from tieout.domain.task import STEPS, Task

INSTRUCTION = "instruction.md"
RUBRICS = ("rubric.yaml", "rubric.csv", "rubric.xlsx")
DATAROOM = "dataroom"
FILES = (INSTRUCTION, *RUBRICS, "task.toml", ROOM, SYSTEM_PROMPT, TOOLS)
FOLDERS = (DATAROOM, "solution", "tests", "environment")
FOR_DOCUMENTS = re.compile(r"(attachment|data|doc|document|exhibit|file|input|material|room|source|vdr)s?")
DOCUMENT = re.compile(r"\.(csv|docx?|eml|pdf|pptx?|tsv|xls[xm]?|zip)", re.IGNORECASE)
SET_ASIDE = "If it is only for you, start its name with an underscore."

log = structlog.get_logger()


def misspelt(folder: Path) -> dict[Path, str]:
    """Each entry that is one of ours but for case, separators or `.yml`, with the name that it should have."""
    found = {}
    for entry in _others(folder):
        for name in FOLDERS if entry.is_dir() else FILES:
            # Two data rooms are a mistake, whereas an old copy of anything else does no harm.
            if _plain(entry.name) == _plain(name) and (name == DATAROOM or not (folder / name).exists()):
                found[entry] = name
    return found


def refuse_misspellings(folder: Path) -> None:
    for entry, name in misspelt(folder).items():
        remedy = f"Move what it holds into {name}/." if (folder / name).exists() else f"Rename it to {name}."
        raise BadInput(f"{entry} would be ignored. {remedy} {SET_ASIDE}")


def check_for_stray_documents(task: Task) -> None:
    """Of a task with no data room. One with an image of its own may have its documents there."""
    if task.dataroom:
        return
    if (room := task.folder / DATAROOM).is_symlink() and not room.exists():
        raise BadInput(f"{room} is a broken link, so the agent would get no documents. Mend or remove it.")
    has_image = bool(task.environment.docker_image or task.environment.build_context)
    strays = []
    for entry in _others(task.folder):
        name = _plain(entry.name)
        is_a_room = DATAROOM in name or SequenceMatcher(None, name, DATAROOM).ratio() > 0.85
        if not (entry.is_dir() or DOCUMENT.fullmatch(entry.suffix)) or (task.steps and entry.name == STEPS):
            continue
        if is_a_room or (not has_image and FOR_DOCUMENTS.fullmatch(name)):
            raise BadInput(f"{entry} would not be given to the agent. Put the documents in {DATAROOM}/. {SET_ASIDE}")
        strays.append(entry.name)
    if strays and not has_image:
        log.warning(
            f"{task.folder} has no documents in {DATAROOM}/, and the agent is not given {', '.join(strays)}.", show=True
        )


def _others(folder: Path) -> list[Path]:
    """The entries that tieout has no other rule for, and that their author has not set aside."""
    entries = (each for each in sorted(folder.iterdir()) if each.name not in (*FILES, *FOLDERS, *MISPLACED))
    return [each for each in entries if not each.name.startswith((".", "_")) and not LITTER.fullmatch(each.name)]


def _plain(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold()).replace(".yml", ".yaml")
