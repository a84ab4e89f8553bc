"""A number in a program, with the terms that it comes from. A table that cannot be seen into is one term too."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from tieout.graders.tracing.dataflow.constants import is_input, typed_in

TermKind = Literal["constant", "literal", "read", "unseen", "copy", "choice", "result"]
"""A constant rests on no input. A copy is its one input, rounded or in another unit. A choice is one of its inputs."""


@dataclass(eq=False, slots=True)
class Term:
    kind: TermKind
    number: float | None = None
    """None where it depends on a file, or on a function that is not known."""
    inputs: tuple["Term", ...] = ()
    is_exact: bool = True
    """Each of its inputs feeds it. Otherwise, each only may."""
    text: str = ""
    """A literal as it was typed, a result's expression, or in words what was unseen."""
    name: str = ""
    files: frozenset[str] = frozenset()
    """Those that it was read from, as the code names them."""
    has_result: bool = False
    """For a choice, that one of its options was worked out."""
    parts: dict[Any, Any] = field(default_factory=dict)
    """What the code has stored in it, such as a table's new column."""

    @property
    def original(self) -> "Term":
        return self.inputs[0] if self.kind == "copy" else self

    @property
    def is_worked_out(self) -> bool:
        return self.original.kind == "result" or self.original.has_result


def constant(number: float | None = None) -> Term:
    return Term("constant", number)


def literal(text: str, name: str = "") -> Term:
    """The term of a typed number. Raises ValueError for text that is no number."""
    number = float(text)
    if text.strip().lstrip("-").replace("_", "").isdigit() and abs(number) < 1e18:
        number = int(number)
    return Term("literal" if is_input(number, name) else "constant", number, text=text.strip(), name=name)


def literals_in(code: str) -> list[Term]:
    return [each for each in map(literal, typed_in(code)) if each.kind == "literal"]


def copy(term: Term, number: float | None) -> Term:
    return constant(number) if term.kind == "constant" else Term("copy", number, (term.original,))


def result(inputs: Iterable[Term], number: float | None = None, is_exact: bool = True) -> Term:
    kept = _without_constants(inputs)
    return Term("result", number, kept, is_exact) if kept else constant(number)


def choice(options: Iterable[Term]) -> Term:
    """One of several terms, where the code does not show which."""
    kept = _without_constants(options)
    if len({each.original for each in kept}) <= 1:
        return copy(kept[0], None) if kept else constant()
    if all(each.original.kind == "read" for each in kept):
        return Term("read", files=frozenset().union(*(each.original.files for each in kept)))
    return Term("choice", inputs=kept, is_exact=False, has_result=any(each.is_worked_out for each in kept))


def part_of(whole: Term) -> Term:
    """A cell, a row or a match. It is a term of its own, since it has its own name and value."""
    original = whole.original
    if original.kind == "read":
        return Term("read", files=original.files)
    if original.kind == "result":
        return Term("result", None, (original,), text=original.text)
    return copy(original, None)


def _without_constants(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(each for each in terms if each.kind != "constant"))
