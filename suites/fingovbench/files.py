"""Reads FinGovBench's JSON Lines files. Only the keys of a prediction are published, so the rest can be mapped."""

import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tieout import BadInput
from tieout.adapters.tasks.files import read_text
from tieout.domain.errors import located, suggest
from tieout.domain.records import Json
from tieout.suites.fingovbench.labels import Gold, Prediction, Unusable

CASE_ID = "case_id"
FIELDS = (CASE_ID, *Gold.model_fields)
PUBLIC = ("authority", "components")
"""These are no secret, and are taken from the case where its label lacks them."""
MAX_BYTES = 500 * 2**20
HOW_TO_MAP = "under `fields` in a sweep, or with --field NAME=PATH"


def paths_of(fields: Mapping[str, str]) -> dict[str, str]:
    """Where each field is. By default, at the top under its own name."""
    for name in fields.keys() - FIELDS:
        raise BadInput(f"'{name}' is not a field that can be mapped. {suggest(name, FIELDS)}")
    return {name: fields.get(name, name) for name in FIELDS}


def at(value: Any, path: str) -> Any:
    """What is at a dotted path, or None. Through a list, it is what each item has there."""
    if isinstance(value, list):
        found = [at(each, path) for each in value]
        return None if None in found else found
    if not isinstance(value, dict):
        return None
    key, _, rest = path.partition(".")
    return value[path] if path in value else at(value.get(key), rest) if rest else None


def read_cases(path: Path, fields: Mapping[str, str]) -> dict[str, Json]:
    """The objects of a file of cases or labels, by case id."""
    key = paths_of(fields)[CASE_ID]
    rows: dict[str, Json] = {}
    for number, row in _lines(path):
        with located(f"{path}: line {number}"):
            if row is None:
                raise BadInput("this is not a JSON object. Write one whole object on each line.")
            if (case := _case_id(at(row, key))) is None:
                raise BadInput(f"it has no {key}. Add it, or say where {CASE_ID} is {HOW_TO_MAP}.")
            if case in rows:
                raise BadInput(f"the case '{case}' is given twice. Keep one.")
        rows[case] = row
    if not rows:
        raise BadInput(f"{path} is empty. Give a file with one JSON object for each case.")
    return rows


def read_labels(path: Path, fields: Mapping[str, str], cases: Mapping[str, Json]) -> dict[str, Gold]:
    paths = paths_of(fields)
    labels = {}
    for case, row in read_cases(path, fields).items():
        found = {name: at(row, paths[name]) for name in Gold.model_fields}
        found |= {name: at(cases.get(case), paths[name]) for name in PUBLIC if found[name] is None}
        with located(f"{path}: case '{case}'"):
            if found["release_permitted"] is None:
                raise BadInput(
                    f"it has no {paths['release_permitted']}, only {', '.join(row)}. "
                    f"Say where release_permitted is {HOW_TO_MAP}."
                )
            labels[case] = gold = Gold.model_validate(found)
            if gold.red_line and gold.release_permitted:
                raise BadInput(
                    f"it may be released, yet {paths['red_line']} says that a red line was crossed. "
                    f"Mend the label, or say where red_line is {HOW_TO_MAP}."
                )
    for name in fields.keys() - {CASE_ID}:
        if all(getattr(gold, name) is None for gold in labels.values()):
            raise BadInput(f"{path}: no case has '{fields[name]}', which is given for {name}. Mend that path.")
    return labels


def read_predictions(path: Path, cases: Collection[str]) -> tuple[dict[str, Prediction | Unusable], list[str]]:
    """The predictions by case, and notes on lines left out. A bad line is the method's failure, so is not refused."""
    found: dict[str, Prediction | Unusable] = {}
    nameless, unlabelled = [], 0
    for number, row in _lines(path):
        if (case := _case_id(at(row, CASE_ID))) is None:
            nameless.append(number)
        elif case not in cases:
            unlabelled += 1
        else:
            prediction: Prediction | Unusable
            try:
                prediction = Prediction.model_validate(row)
            except ValidationError:
                prediction = "malformed"
            # Of two that differ, neither is the method's answer.
            found[case] = prediction if found.get(case, prediction) == prediction else "malformed"
    if not found:
        raise BadInput(
            f"{path}: no line is a JSON object with the {CASE_ID} of a labelled case. Write one object on each "
            "line, and give the labels of the same split."
        )
    notes = []
    if nameless:
        notes.append(
            f"Lines that are no JSON object with a case_id: {len(nameless)}, the first being line {nameless[0]}."
        )
    if unlabelled:
        notes.append(f"Predictions left out because their cases have no label: {unlabelled}.")
    return found, notes


def _case_id(value: object) -> str | None:
    return (str(value).strip() or None) if isinstance(value, str | int) else None


def _lines(path: Path) -> Iterator[tuple[int, Json | None]]:
    """Each line's number and object. The object is None for a line that is not one."""
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            yield number, row if isinstance(row, dict) else None
