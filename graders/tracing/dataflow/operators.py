"""What Python's operators, subscripts and string formats do with the values of a program that is being followed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any

from tieout.graders.tracing.dataflow.constants import is_a_scale
from tieout.graders.tracing.dataflow.terms import Term, choice, constant, copy, part_of, result
from tieout.graders.tracing.dataflow.values import (
    CHARACTERS_A_STEP,
    UNKNOWN,
    Entries,
    Items,
    Text,
    Value,
    items,
    joined,
    merged,
    plain,
    spend,
    term_of,
    terms_in,
)

OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
PERCENT_FORMAT = re.compile(r"%(?:\((\w+)\))?[-+ #0']*\d*(?:\.\d+)?([a-zA-Z%])")


def worked_out(operation: Callable[..., Any] | None, *operands: Value) -> Any:
    """Its number, or None where an operand is not known or Python would fail."""
    known = list(map(plain, operands))
    if not operation or UNKNOWN in known:
        return None
    try:
        number = operation(*known)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return number if isinstance(number, int | float) and abs(number) < 1e30 else None


def binary(sign: ast.AST, left: Value, right: Value) -> Value:
    match sign, left, right:
        case ast.Add(), Items(), Items():
            return items([*left, *right], left.is_loose or right.is_loose)
        case ast.BitOr(), Entries(), Entries():
            spend(len(left) + len(right))
            return Entries(left | right)
        case ast.Mod(), str(), _:
            return percent_format(left, right)
        case ast.Div(), str(), str():
            # Paths are kept as strings.
            return joined([left, right], "/")
        case (ast.Add(), str() | Text(), _) | (ast.Add(), _, str() | Text()):
            return joined([left, right])
        case (ast.Mult(), str() | Items() as repeated, times) | (ast.Mult(), times, str() | Items() as repeated):
            if isinstance(count := plain(times), int):
                spend(len(repeated) * max(count, 0) // CHARACTERS_A_STEP)
                return repeated * count if isinstance(repeated, str) else items(repeated * count, repeated.is_loose)
            if isinstance(repeated, Items) and term_of(times).kind == "constant":
                return items(repeated, is_loose=True)
    a, b = term_of(left), term_of(right)
    number = worked_out(OPERATIONS.get(type(sign)), a, b)
    if isinstance(sign, ast.Mult | ast.Div) and _converts(b):
        return copy(a, number)
    if isinstance(sign, ast.Mult) and _converts(a):
        return copy(b, number)
    if isinstance(sign, ast.Add | ast.Sub) and number is not None and 0 in (a.number, b.number):
        zero, other = (a, b) if a.number == 0 else (b, a)
        return copy(other, number) if zero.kind == "constant" else result([a, b], number)
    return result([a, b], number)


def _converts(term: Term) -> bool:
    return term.kind == "constant" and is_a_scale(term.number or 0)


def compared(sign: ast.AST, left: Value, right: Value) -> Term:
    if isinstance(right, Entries) and not right.is_loose and (key := plain(left)) is not UNKNOWN:
        return constant((key in right) == isinstance(sign, ast.In))
    if right is None and isinstance(left, Items | Entries):
        return constant(isinstance(sign, ast.IsNot | ast.NotEq))
    return result(terms_in([left, right]), worked_out(OPERATIONS[type(sign)], left, right), is_exact=False)


def item_of(holder: Value, index: Value) -> Value:
    key = plain(index)
    match holder:
        case Entries() if key in holder:
            return merged([holder[key], *_under_unknown_keys(holder)]) if holder.is_loose else holder[key]
        case Entries():
            return _any_of(_under_unknown_keys(holder) if key is not UNKNOWN else list(holder.values()))
        case Items(is_loose=False) | str() if isinstance(key, int) and -len(holder) <= key < len(holder):
            return holder[key]
        case Items():
            return _any_of(holder)
        case Term() if key in holder.parts:
            return holder.parts[key]
        case Term() if isinstance(key, str):
            # A column that the table came with, which those that were added have no part in.
            return part_of(choice([holder, *terms_in(_under_unknown_keys(holder.parts))]))
    return part_of(term_of(holder))


def slice_of(holder: Value, bounds: Sequence[Value]) -> Value:
    known = list(map(plain, bounds))
    is_known = all(each is None or isinstance(each, int) for each in known) and known[2] != 0
    if isinstance(holder, Items):
        return items(holder[slice(*known)]) if is_known and not holder.is_loose else items(holder, is_loose=True)
    return holder[slice(*known)] if is_known and isinstance(holder, str) else part_of(term_of(holder))


def _under_unknown_keys(entries: Mapping[Any, Value]) -> list[Value]:
    spend(len(entries))
    return [each for key, each in entries.items() if isinstance(key, Term)]


def _any_of(options: Sequence[Value]) -> Value:
    found = merged(options)
    return part_of(term_of(found)) if found is None or isinstance(found, Term) else found


def percent_format(template: str, given: Value) -> Text | str:
    values = iter(given if isinstance(given, Items) and not given.is_loose else [])
    pieces = PERCENT_FORMAT.split(template)
    filled: list[Value] = [pieces[0]]
    for name, letter, following in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        filled += ["%" if letter == "%" else item_of(given, name) if name else next(values, given), following]
    return joined(filled)


def brace_format(template: str, positional: Items, named: Value) -> Text | str:
    pieces: list[Value] = []
    position = 0
    for before, field, _, _ in Formatter().parse(template):
        pieces.append(before)
        if field is not None:
            first, *keys = (constant(int(each)) if each.isdigit() else each for each in re.split(r"[.[\]]+", field))
            value = item_of(named if first and isinstance(first, str) else positional, first or constant(position))
            position += not first
            for key in filter(None, keys):
                value = item_of(value, key)
            pieces.append(value)
    return joined(pieces)
