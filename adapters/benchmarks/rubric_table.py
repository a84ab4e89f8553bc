"""A rubric as a table, one criterion a row."""

import re
from pathlib import Path

import yaml

from adapters.benchmarks.files import Loader
from adapters.benchmarks.tables import Row, column_name, read_table
from domain.errors import BadInput, located, suggest
from domain.records import Json
from domain.rubric import Criterion, Rubric

ALIASES = {
    **dict.fromkeys(("criterion", "criteria", "description"), "text"),
    **dict.fromkeys(("points", "weighting"), "weight"),
    **dict.fromkeys(("criterion_id", "no", "number"), "id"),
    **dict.fromkeys(("check_type", "type"), "check"),
    "dependencies": "depends_on",
}
CHECK_COLUMNS = {
    *("file", "path", "sheet", "cell", "label", "source"),
    *("expected", "tolerance", "unit", "pattern", "find", "must_be_formula"),
}
IGNORED_COLUMNS = {"notes", "note", "comments", "comment"}
YES = {"yes", "y", "true", "1", "x", "critical"}
NO = {"no", "n", "false", "0", "-"}


def read_rubric_table(path: Path) -> Rubric:
    criteria = [_criterion(row, number) for number, row in enumerate(read_table(path, ["text"], ALIASES), 1)]
    with located(path):
        return Rubric(criteria=tuple(criteria))


def _criterion(row: Row, number: int) -> Criterion:
    cells: Json = {name: text for name, text in row.cells.items() if name not in IGNORED_COLUMNS}
    cells |= {name: row.number(name) for name in ("weight", "expected", "tolerance") if name in cells}
    with located(row.place):
        for name in cells.keys() - (valid := {*Criterion.model_fields, *CHECK_COLUMNS}):
            raise BadInput(f"unknown column '{name}'. {suggest(name, valid | {'notes'})}")
        if "text" not in cells:
            raise BadInput("it has no text for a criterion. Fill that in, or remove the row.")
        settings = {
            "text" if name == "find" else name: cells.pop(name) for name in sorted(CHECK_COLUMNS & cells.keys())
        }
        if "check" in cells or settings:
            cells["check"] = _check(cells.get("check", ""), settings)
        if "dimension" in cells:
            cells["dimension"] = column_name(cells["dimension"]).replace("judgement", "judgment")
        if "critical" in cells:
            if (answer := cells["critical"].casefold()) not in YES | NO:
                raise BadInput(f"'{answer}' under critical is neither yes nor no. Write one of those.")
            cells["critical"] = answer in YES
        cells |= {name: _items(cells[name]) for name in ("depends_on", "sources") if name in cells}
        return Criterion.model_validate({"id": number} | cells)


def _check(written: str, settings: Json) -> Json:
    """The cell holds a check's type, or a whole check as in rubric.yaml."""
    if not written:
        raise BadInput(f"it has {', '.join(settings)} but no check. Put the check's type in the check column.")
    try:
        check: Json = (
            yaml.load(written, Loader)
            if written.startswith("{")
            else {"type": written.lower() if ":" not in written else written}
        )
    except yaml.YAMLError as error:
        raise BadInput(f"its check is not YAML: {getattr(error, 'problem', error)}. Mend it.") from None
    if check.get("type") == "set" and "expected" in settings:
        settings["expected"] = _items(settings["expected"])
    return check | settings


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;\n]", text) if item.strip()]
