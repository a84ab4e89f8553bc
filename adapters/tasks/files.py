"""Reads the files and folders that users write."""

import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import yaml

from tieout.domain.errors import BadInput
from tieout.domain.task import Files, Modes

MAX_SETTINGS_BYTES = 5 * 2**20
MAX_DATA_BYTES = 1024 * 2**20
# What version control, Python, Office and file managers leave in folders.
LITTER = re.compile(r"\.git|__pycache__|\.DS_Store|Thumbs\.db|desktop\.ini|__MACOSX|\._.*|~\$.*|\.~lock\..*")
SETTLING_SECONDS = 3

_digests: dict[tuple[int, ...], str] = {}


class TypedFloat(float):
    """Remembers how it was typed, so that `id: 1.10` is not taken for `id: 1.1`."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        return float, (float(self),)


class Loader(yaml.CSafeLoader):
    """YAML without its surprises: `no`, `012`, `1:30` and dates stay text, and a repeated key is refused."""

    yaml_implicit_resolvers = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: set[str] = set()
        for key, value in node.value:
            # In {expected: 41,200}, YAML sees the number 41 and then a key called 200.
            if node.flow_style and value.value == "" and not value.style:
                problem = f"a comma cuts '{key.value}' off from the value before it"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: TypedFloat(node.value))


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise BadInput(f"{error.filename} does not exist. Check the path.") from None
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}.") from None


def check_size(path: Path, max_bytes: int) -> None:
    if path.stat().st_size > max_bytes:
        raise BadInput(f"{path} is over the limit of {max_bytes // 2**20} MB. Make it smaller.")


@reading()
def read_text(path: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str:
    check_size(path, max_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again with that encoding.") from None


def parse_json(text: str | bytes, what: object = "this") -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{what} is not JSON: {error}. Mend that place, or copy it again if it was cut short.") from None


@reading()
def read_json(path: Path, max_bytes: int = MAX_DATA_BYTES) -> Any:
    check_size(path, max_bytes)
    return parse_json(path.read_bytes(), path)


def read_records(path: Path, suffix: str = "") -> dict[str, Any]:
    """The rows of a Parquet file, the lines of a JSONL file or the items of a JSON file, each under its place."""
    suffix = suffix or path.suffix.lower()
    if suffix == ".parquet":
        unit, records = "row", _parquet_rows(path)
    elif suffix in (".jsonl", ".ndjson"):
        lines = enumerate(read_text(path, MAX_DATA_BYTES).split("\n"), 1)
        texts = {f"{path}: line {number}": line for number, line in lines if line.strip()}
        return {place: parse_json(text, place) for place, text in texts.items()}
    elif isinstance(written := read_json(path), list):
        unit, records = "item", written
    else:
        return {str(path): written}
    return {f"{path}: {unit} {number}": record for number, record in enumerate(records, 1)}


def _parquet_rows(path: Path) -> list[Any]:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(path).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"{path} is not a Parquet table: {error} Download it again, or run `git lfs pull`.") from None


def read_yaml(path: Path) -> Any:
    """An empty file, or a key with nothing after it, is the same as one left out."""
    text = read_text(path)
    try:
        return _without_empty_keys(yaml.load(text, Loader)) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(
            f"{path}: line {line}: {error.problem}. Indent with spaces, give each key once, and put quotes "
            f"around text that holds a colon or comma, or starts with a symbol.{unseen_fault(text)}"
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not YAML: {error}. Save it as plain UTF-8 text.") from None


def unseen_fault(text: str) -> str:
    """A sentence to add where settings do not parse. Text from a web page has spaces that only look like spaces."""
    before, found, _ = text.partition("\u00a0")
    line = before.count("\n") + 1
    return f" Line {line} has a no-break space: replace it with a plain one." if found else ""


def _without_empty_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty_keys(each) for key, each in value.items() if each is not None}
    return [_without_empty_keys(each) for each in value] if isinstance(value, list) else value


def list_files(folder: Path, _above: tuple[tuple[int, int], ...] = ()) -> dict[str, Path]:
    """The files under a folder, by relative path. Links are followed, since tasks often share documents."""
    found: dict[str, Path] = {}
    if not os.path.lexists(folder):
        return found
    if not folder.is_dir():
        raise BadInput(f"{folder} is a broken link, or not a folder. Mend or remove it.")
    with reading():
        status = folder.stat()
        if (real := (status.st_dev, status.st_ino)) in _above:
            raise BadInput(f"{folder} is a link to a folder that contains it. Remove the link.")
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            if LITTER.fullmatch(entry.name):
                continue
            if entry.name != entry.name.encode(errors="replace").decode():
                raise BadInput(f"{folder} has a file whose name is not UTF-8: {entry.name!a}. Rename it.")
            path = folder / entry.name
            if entry.is_dir():
                inside = list_files(path, (*_above, real))
                found |= {f"{entry.name}/{name}": each for name, each in inside.items()}
            elif entry.is_file():
                found[entry.name] = path
            else:
                raise BadInput(f"{path} is a broken link, or not a regular file. Mend or remove it.")
    return found


def modes_of(folder: Path, names: Sequence[str]) -> Modes:
    """Of the named subfolders, which `list_files` has accepted. A folder with nothing but litter counts as empty."""
    executables, empty = [], []
    with reading():
        for top in (folder / name for name in names):
            for parent, folders, files in os.walk(top, followlinks=True):
                folders[:], files = ([each for each in own if not LITTER.fullmatch(each)] for own in (folders, files))
                place = Path(parent).relative_to(folder)
                executables += [str(place / each) for each in files if Path(parent, each).stat().st_mode & stat.S_IXUSR]
                if not folders and not files and Path(parent) != top:
                    empty.append(str(place))
    return Modes(executables=tuple(sorted(executables)), empty_folders=tuple(sorted(empty)))


def digest_files(files: Mapping[str, Path]) -> Files:
    return {name: digest_file(path) for name, path in files.items()}


def digest_file(path: Path) -> str:
    """Many tasks may link to one document, which is then read once."""
    with reading():
        status = path.stat()
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if identity in _digests:
            return _digests[identity]
        # An edit just after another can leave a file's times as they were.
        has_settled = time.time() - status.st_ctime > SETTLING_SECONDS
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    if has_settled:
        _digests[identity] = found
    return found
