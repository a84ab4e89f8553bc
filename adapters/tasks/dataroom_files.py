"""The files by which a task folder asks for a served data room, and gives its own system prompt and tools."""

import re
from pathlib import Path

from tieout.adapters.dataroom.tables import is_table, load_table
from tieout.adapters.tasks.files import MAX_SETTINGS_BYTES, digest_file, read_json, read_text, read_yaml
from tieout.adapters.tasks.tables import read_table
from tieout.domain.dataroom import Listing, ServedDataroom, Tool, is_after
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.records import Json
from tieout.domain.schemas import check_schema
from tieout.domain.task import Files, Task

ROOM, SYSTEM_PROMPT, TOOLS = "dataroom.yaml", "system.md", "tools.json"
MISPLACED = ("dataroom.yml", "dataroom/dataroom.yml", "dataroom/dataroom.yaml")
LISTING_COLUMNS = ("date", "title", "date_column")
DATE_HEADING = re.compile(r"(^|_)(dated?|publi\w+|filed|released?|as_?of|created|timestamp)($|_)")

_dated_tables: set[tuple[str, str]] = set()


def with_room_and_tools(task: Task) -> Task:
    """The task as these files amend it. Documents dated after its cutoff are no part of it."""
    folder, changes = task.folder, Json()
    for name in MISPLACED:
        if (folder / name).exists():
            raise BadInput(f"{folder / name} would not be read, and every document be shown. Make it {folder / ROOM}.")
    if (folder / ROOM).exists():
        room = _read_room(folder / ROOM, task.dataroom)
        dates = {path: listing.date for path, listing in room.documents.items() if listing.date}
        later = {path for path, date in dates.items() if room.cutoff and is_after(date, room.cutoff)}
        listed = {path: listing for path, listing in room.documents.items() if path not in later}
        changes["room"] = room.model_copy(update={"documents": listed})
        changes["dataroom"] = {path: content for path, content in task.dataroom.items() if path not in later}
    if (folder / SYSTEM_PROMPT).exists():
        changes["system_prompt"] = read_text(folder / SYSTEM_PROMPT).strip() or None
    if (folder / TOOLS).exists():
        changes["tools"] = _read_tools(folder / TOOLS)
    return task.model_copy(update=changes) if changes else task


def _read_room(path: Path, files: Files) -> ServedDataroom:
    written = read_yaml(path)
    if isinstance(written, dict):
        if isinstance(schema := written.get("submission_schema"), str):
            written["submission_schema"] = read_json(path.parent / schema, MAX_SETTINGS_BYTES)
        if isinstance(documents := written.get("documents"), str):
            if digest_file(path.parent / documents) in files.values():
                raise BadInput(f"{path}: dataroom/ holds {documents}, which names the later documents. Move it out.")
            written["documents"] = read_listings(path.parent / documents)
        elif isinstance(documents, dict):
            written["documents"] = {
                name: each if isinstance(each, dict) else {"date": each} for name, each in documents.items()
            }
    with located(path):
        room = ServedDataroom.model_validate(written)
        for name, listing in room.documents.items():
            # Passed over, a misspelt name would leave the real document undated, and so visible.
            if name not in files:
                remedy = suggest(name, files)[:300] if files else "Put it there."
                raise BadInput(f"documents: dataroom/ has no '{name}'. {remedy}")
            if listing.date_column:
                _check_dates(name, path.parent / "dataroom" / name, files[name], listing.date_column)
        if room.submission_schema is not None:
            with located("submission_schema"):
                check_schema(room.submission_schema)
    return room


def _check_dates(name: str, file: Path, content: str, column: str) -> None:
    if not is_table(name):
        raise BadInput(f"documents: '{name}' cannot have a date_column. Save it as CSV or Parquet.")
    # A benchmark's tasks share their tables, which are large.
    if (content, column) not in _dated_tables:
        load_table(name, file, column)
        _dated_tables.add((content, column))


def read_listings(path: Path) -> dict[str, Listing]:
    """Any column beyond ours is a label."""
    listings: dict[str, Listing] = {}
    for row in read_table(path, ["path"], {"file": "path", "published": "date"}, LISTING_COLUMNS):
        labels = dict(row.cells)
        name, known = labels.pop("path", ""), {column: labels.pop(column, None) for column in LISTING_COLUMNS}
        with located(row.place):
            if not known["date"] and (dated := next(filter(DATE_HEADING.search, labels), None)):
                raise BadInput(
                    f"it has '{dated}' but no 'date', so the cutoff would not apply. Fill in a column 'date'."
                )
            if name in listings:
                raise BadInput(f"'{name}' is listed twice. Keep one row.")
            listings[name] = Listing.model_validate(known | {"labels": labels})
    return listings


def _read_tools(path: Path) -> tuple[Tool, ...]:
    written = read_json(path, MAX_SETTINGS_BYTES)
    with located(path):
        if not isinstance(written, list):
            raise BadInput("expected a list of tools. Put them between [ and ].")
        tools = tuple(map(_tool, written))
        names = [tool.name for tool in tools]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise BadInput(f"the tool '{twice}' is given twice. Keep one.")
    return tools


def _tool(written: object) -> Tool:
    if isinstance(written, str):
        return Tool(name=written)
    function = written.get("function", written) if isinstance(written, dict) else None
    if not isinstance(function, dict) or not re.fullmatch(r"[\w-]{1,64}", name := str(function.get("name", "")), re.A):
        raise BadInput(f'{written!r:.80} is not a tool. Give it a "name" of letters, digits, _ and -.')
    assert isinstance(written, dict)
    definition = {key: value for key, value in function.items() if key not in ("type", "command")}
    with located(name):
        for key in definition.keys() - (known := {"name", "description", "parameters", "strict"}):
            raise BadInput(f"unknown key '{key}'. {suggest(key, {*known, 'command'})}")
        check_schema(definition.get("parameters", {}))
        return Tool(name=name, definition=definition, command=written.get("command") or function.get("command"))
