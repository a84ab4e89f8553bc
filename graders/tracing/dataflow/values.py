"""The values of a program that is being followed: terms, and the lists, dicts, texts and files that hold them."""

import ast
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tieout.graders.tracing.dataflow.terms import Term, choice, constant, part_of

Value = Any
"""A Term, a str, a bool, None, or one of the classes below."""
Scope = ChainMap[str, Value]
HOLE = "\0"
UNKNOWN: Any = object()
CHARACTERS_A_STEP = 200

steps_left: ContextVar[int] = ContextVar("steps_left")


class CannotFollow(Exception):
    """The program is too long, or uses a part of Python that is not modelled."""


def spend(steps: int = 1) -> None:
    steps_left.set(left := steps_left.get() - steps)
    if left < 0:
        raise CannotFollow


class Items(list[Value]):
    """A list, a tuple or a set."""

    is_loose = False
    """It may not have all of these, or each only once, or in this order."""


class Entries(dict[Any, Value]):
    """A dict, by plain keys. A key that is not known is a Term."""

    is_loose = False


class Instance(Entries):
    """An object of one of the program's own classes, by attribute. Its methods are among them."""


@dataclass(eq=False)
class Class:
    attributes: dict[str, Value]
    fields: list[str]
    """Those that are annotated, which a dataclass takes as its arguments."""


@dataclass(frozen=True)
class Text:
    """A string with a hole for each term in it."""

    template: str
    holes: tuple[Term, ...] = ()


@dataclass(eq=False)
class FileState:
    """A file as the code and the agent have left it."""

    path: str
    terms: list[Term] = field(default_factory=list)
    stored: Value = None
    """The value itself, where one was dumped to be loaded again."""


@dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Value]


@dataclass(frozen=True)
class ImportedName:
    """A built-in, or a name from a package that is not the agent's."""

    name: str


def items(values: Iterable[Value], is_loose: bool = False) -> Items:
    made = Items(values)
    made.is_loose = is_loose
    spend(len(made))
    return made


def plain(value: Value) -> Any:
    """As Python would have it, to serve as a key or be compared. UNKNOWN where any part of it is not known."""
    spend()
    match value:
        case Term():
            return UNKNOWN if value.number is None else value.number
        case Items(is_loose=False):
            found = tuple(map(plain, value))
            return UNKNOWN if UNKNOWN in found else found
        case str() | bool() | None:
            return value
        case Text() if all(isinstance(each.number, int) for each in value.holes):
            numbers = (str(each.number) for each in value.holes)
            return re.sub(HOLE, lambda _: next(numbers), value.template)
    return UNKNOWN


def key_of(value: Value) -> Any:
    return term_of(value) if (key := plain(value)) is UNKNOWN else key


def from_key(key: Any) -> Value:
    if isinstance(key, tuple):
        return items(map(from_key, key))
    return constant(key) if type(key) in (int, float) else key


def truth(value: Value) -> bool | None:
    if isinstance(value, Items | Entries):
        return None if value.is_loose else bool(value)
    return None if (known := plain(value)) is UNKNOWN else bool(known)


def terms_in(value: Value) -> Iterator[Term]:
    """All the terms that a value holds, however deep."""
    met, waiting = set(), [value]
    while waiting:
        spend()
        if id(each := waiting.pop()) in met:
            continue
        met.add(id(each))
        match each:
            case Term():
                yield each
                waiting += each.parts.values()
            case Text():
                waiting += reversed(each.holes)
            case FileState():
                waiting += each.terms
            case dict():
                waiting += reversed([*each.values(), *(key for key in each if isinstance(key, Term))])
            case list():
                waiting += reversed(each)


def holes_in(texts: Iterable[Text | str]) -> list[Term]:
    return [hole for each in texts if isinstance(each, Text) for hole in each.holes]


def term_of(value: Value) -> Term:
    if isinstance(value, bool):
        return constant(value)
    return value if isinstance(value, Term) and not value.parts else choice(terms_in(value))


def elements(value: Value) -> Items:
    """What a loop over it takes. One term stands for all the rows of a table."""
    match value:
        case Items():
            return value
        case Entries():
            return items(map(from_key, value), value.is_loose)
        case str():
            return items(value)
    return items([part_of(term_of(value))], is_loose=True)


def merged(options: Sequence[Value]) -> Value:
    """A value after branches, of which any may have been taken."""
    spend(len(options))
    given = list({id(each): each for each in options if each is not None}.values())
    if len(given) < len(options) and None in options and not any(isinstance(each, Items | Entries) for each in given):
        return term_of(given)
    if len(given) <= 1 or all(isinstance(each, Function | Class | ImportedName) for each in given):
        return given[0] if given else None
    if all(isinstance(each, Items) for each in given):
        if len(set(map(len, given))) == 1 and not any(each.is_loose for each in given):
            return items(map(merged, zip(*given, strict=True)))
        return items((item for each in given for item in each), is_loose=True)
    if all(isinstance(each, Entries) for each in given):
        keys = dict.fromkeys(key for each in given for key in each)
        return Entries({key: merged([each[key] for each in given if key in each]) for key in keys})
    return term_of(given)


def joined(pieces: Iterable[Value], separator: str = "") -> Text | str:
    """Joins values as they would be printed, apart from the padding and the digits of each hole."""
    texts = list(map(_as_text, pieces))
    spend(sum(1 + len(each.holes) + (len(each.template) + len(separator)) // CHARACTERS_A_STEP for each in texts))
    template = separator.join(each.template for each in texts)
    holes = tuple(hole for each in texts for hole in each.holes)
    return Text(template, holes) if holes else template


def as_json(value: Value, separator: str) -> Text | str:
    """A value as JSON. `separator` stands between entries: a new line where the JSON is indented."""
    if isinstance(value, Entries):
        rows = (joined([from_key(key), ": ", as_json(each, separator)]) for key, each in value.items())
        return joined(["{", *rows, "}"], separator)
    if isinstance(value, Items):
        return joined(["[", *(as_json(each, separator) for each in value), "]"], separator)
    return "null" if value is None else joined([value])


def _as_text(value: Value) -> Text:
    match value:
        case Text():
            return value
        case str() | bool() | None:
            return Text(str(value))
        case Term(kind="constant", number=int()):
            # So that f"B{row}" and f"FY{year}" can be keys.
            return Text(str(value.number))
        case Items() | Entries():
            return _as_text(as_json(value, ", "))
    return Text(HOLE, (term_of(value),))
