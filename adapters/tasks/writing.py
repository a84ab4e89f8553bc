"""Writes a task folder for a benchmark's loader."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from tieout.domain.errors import BadInput
from tieout.domain.rubric import Rubric


class _Dumper(yaml.CSafeDumper):
    """Quotes all text, since our reader and PyYAML differ on what looks like a number."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))


def write_task(parent: Path, name: str, instruction: str, rubric: Rubric, metadata: Mapping[str, str | None]) -> Path:
    """Makes a task's folder under `parent`, with its instruction, rubric and metadata, and returns it."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.:+@= -]{0,199}", name, re.ASCII):
        raise BadInput(f"'{name}' cannot name a task's folder. Use up to 200 letters, digits, dots and dashes.")
    folder = parent / name
    if folder.exists():
        raise BadInput(f"more than one task is called '{name}'. Give each its own id.")
    folder.mkdir()
    keys = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in metadata.items() if value is not None]
    files = {
        "instruction.md": instruction,
        "rubric.yaml": yaml.dump(rubric.model_dump(mode="json", exclude_defaults=True), Dumper=_Dumper),
        "task.toml": "\n".join(["[metadata]", *keys, ""]),
    }
    for path, text in files.items():
        (folder / path).write_text(text, encoding="utf-8", errors="backslashreplace")
    return folder
