"""What built-in functions, methods and other people's packages do with the values of a program."""

import ast
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from tieout.graders.tracing.dataflow.effects import FILE_NAME, Effects
from tieout.graders.tracing.dataflow.operators import binary, brace_format, item_of, worked_out
from tieout.graders.tracing.dataflow.terms import Term, choice, constant, copy, literal, literals_in, part_of, result
from tieout.graders.tracing.dataflow.values import (
    CHARACTERS_A_STEP,
    UNKNOWN,
    Entries,
    FileState,
    Function,
    ImportedName,
    Items,
    Text,
    Value,
    as_json,
    elements,
    from_key,
    items,
    joined,
    key_of,
    merged,
    plain,
    spend,
    term_of,
    terms_in,
)

MAX_RANGE = 1000
"""A longer loop is followed as one of unknown length."""
CONVERSIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("float", "Decimal", "Fraction", "float64"), float),
    "int": int,
    "abs": abs,
    "fabs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": lambda number, digits=0: round(float(number), digits),
}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "pow")},
    "min": min,
    "max": max,
    "prod": lambda terms: math.prod(map(float, terms)),
    **dict.fromkeys(("mean", "fmean"), lambda terms: sum(terms) / len(terms)),
}
CALCULATES = re.compile(
    r"(?:nan|cum|f)?(?:sum|prod|mean|median|std|var|min|max)|average|p?stdev|p?variance|quantiles?|percentile|describe"
    r"|agg(?:regate)?|pivot_table|(?:value_)?counts?|nunique|size|len|corr(?:coef)?|cov|diff|pct_change|dot|polyfit"
    r"|add|sub(?:tract)?|mul(?:tiply)?|div(?:ide)?|pow(?:er)?|sqrt|exp|log\w{0,2}|m(?:in|ax)imum|clip|interp"
    r"|x?npv|[xm]?irr|[ip]?pmt|pv|fv|rate|nper|brentq|newton|fsolve|bisect|[cp]df|ppf"
)
SOLVES = re.compile(r"brentq|newton|fsolve|bisect")
TAKES_CODE = re.compile(r"eval|exec|execute\w*|query|sql|read_sql\w*")
TAKES_DATA = re.compile(r"StringIO|loads|literal_eval|reader|DictReader|findall|finditer|search|match")
READS = re.compile(r"read_\w+|load\w*|input|i?glob|listdir")
TEXT_METHODS = re.compile(r"[lr]?strip|lower|upper|title|capitalize|r?split(?:lines)?|r?partition|(?:starts|ends)with")
CLASSES = {"float": Term, "int": Term, "str": str | Text, "dict": Entries, "list": Items, "tuple": Items}


@dataclass
class LibraryCall:
    name: str
    arguments: Items
    keywords: Entries
    effects: Effects
    apply: Callable[[Value, Items], Value]
    """Calls one of the program's own functions."""
    target: str = ""
    """The name that its result is given."""

    def argument(self, position: int, keyword: str = "") -> Value:
        return self.arguments[position] if position < len(self.arguments) else self.keywords.get(keyword)


def call_function(call: LibraryCall) -> Value:
    """Calls a built-in, or a package's function, by the last part of its name."""
    first, effects = call.argument(0), call.effects
    match call.name:
        case "print" | "pprint":
            separator = given if isinstance(given := call.keywords.get("sep"), str) else " "
            ending = call.keywords.get("end", "\n")
            effects.write(call.keywords.get("file"), joined([joined(call.arguments, separator), ending]))
            return None
        case "open":
            return effects.open(first, plain(call.argument(1, "mode")))
        case "dump" | "dumps":
            text = as_json(first, "\n" if "indent" in call.keywords else ", ")
            return text if call.name == "dumps" else effects.write(call.argument(1), text, stored=first)
        case "load" | "loads" if isinstance(first, FileState):
            return term_of(first) if first.stored is None else first.stored
        case "writer" | "DictWriter":
            return first
        case "Path" | "join" if all(isinstance(each, str) for each in call.arguments):
            return joined(call.arguments, "/")
        case "str" | "repr" | "format":
            return joined([first])
        case "isinstance":
            return _is_instance(first, call.argument(1))
        case "len" if isinstance(first, Items | Entries | str) and not getattr(first, "is_loose", False):
            return constant(len(first))
        case "sum" | "fsum" if isinstance(first, Items) and not first.is_loose:
            return reduce(partial(binary, ast.Add()), first, call.argument(1, "start") or constant(0))
        case "min" | "max" if "key" in call.keywords:
            return item_of(_sorted(call, elements(first)), constant(-1 if call.name == "max" else 0))
        case name if name in CONVERSIONS:
            return _converted(call, first)
    return found if (found := _collection(call, first)) is not None else _unknown(call, None)


def _converted(call: LibraryCall, value: Value) -> Term:
    if isinstance(value, str):
        with suppress(ValueError):
            return literal(value, call.target)
    return copy(term := term_of(value), worked_out(CONVERSIONS[call.name], term, *call.arguments[1:2]))


def _is_instance(value: Value, classes: Value) -> Value:
    names = [
        each.name for each in (classes if isinstance(classes, Items) else [classes]) if isinstance(each, ImportedName)
    ]
    if not names or not CLASSES.keys() >= set(names) or (isinstance(value, Term) and value.number is None):
        return constant()
    if isinstance(value, Term):
        return type(value.number).__name__ in names
    return any(isinstance(value, CLASSES[name]) for name in names)


def _collection(call: LibraryCall, first: Value) -> Value:
    """Calls a function that makes a list or a dict. None for any other."""
    match call.name:
        case "range":
            bounds = list(map(plain, call.arguments))
            if all(isinstance(each, int) for each in bounds) and not range(*bounds)[MAX_RANGE:]:
                return items(map(constant, range(*bounds)))
            return items([choice(terms_in(call.arguments[::2] if len(bounds) > 1 else []))], is_loose=True)
        case "list" | "tuple" | "set" | "iter" | "reversed":
            listed = Items() if first is None else elements(first)
            return items(listed[:: -1 if call.name == "reversed" else 1], listed.is_loose or call.name == "set")
        case "sorted":
            return _sorted(call, elements(first))
        case "enumerate":
            listed, start = elements(first), plain(call.argument(1, "start")) or 0
            is_counted = isinstance(start, int) and not listed.is_loose
            numbered = (Items([constant(start + at if is_counted else None), each]) for at, each in enumerate(listed))
            return items(numbered, listed.is_loose)
        case "zip":
            columns = list(map(elements, call.arguments))
            if any(each.is_loose for each in columns):
                return items([items(item_of(each, constant()) for each in columns)], is_loose=True)
            return items(map(items, zip(*columns, strict=False)))
        case "map" if len(call.arguments) == 2:
            listed = elements(call.arguments[1])
            return items((call.apply(first, Items([each])) for each in listed), listed.is_loose)
        case "dict" | "OrderedDict" | "defaultdict" | "Counter" | "SimpleNamespace":
            made = Entries()
            _update(made, call, None if call.name == "defaultdict" else first)
            return made
        case "deepcopy" | "copy" if isinstance(first, Items | Entries):
            return call_method(call, first)
    return None


def _sorted(call: LibraryCall, listed: Items) -> Items:
    function, is_reversed = call.keywords.get("key"), plain(call.keywords.get("reverse", False))
    keys = [plain(call.apply(function, Items([each])) if function else _first_of(each)) for each in listed]
    if UNKNOWN not in (*keys, is_reversed):
        with suppress(TypeError):
            order = sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(is_reversed))
            return items((listed[at] for at in order), listed.is_loose)
    return items(listed, is_loose=True)


def _first_of(item: Value) -> Value:
    """What an item is sorted by. A dict's items are sorted by their keys, whatever their values are."""
    return item[0] if isinstance(item, Items) and item and plain(item) is UNKNOWN else item


def _update(entries: Entries, call: LibraryCall, given: Value) -> None:
    pairs = given if isinstance(given, Entries) else Entries()
    if given is not None and pairs is not given:
        listed = elements(given)
        pairs.update((key_of(item_of(each, constant(0))), item_of(each, constant(1))) for each in listed)
        pairs.is_loose = listed.is_loose
    entries.is_loose |= pairs.is_loose
    for key, value in [*pairs.items(), *call.keywords.items()]:
        call.effects.store(entries, from_key(key), value)


def call_method(call: LibraryCall, receiver: Value) -> Value:
    first, effects = call.argument(0), call.effects
    match receiver, call.name:
        case Items(), "append" | "add" | "extend":
            added = elements(first) if call.name == "extend" else Items([first])
            spend(len(added))
            receiver += added
            receiver.is_loose |= added.is_loose or effects.is_in_doubt
        case Items(), "copy" | "deepcopy":
            return items(receiver, receiver.is_loose)
        case Items(), "index" if plain(receiver) is not UNKNOWN:
            return constant(worked_out(tuple.index, receiver, first))
        case Items(), "sort" | "reverse" | "insert" | "remove" | "pop" | "clear":
            receiver += call.arguments[1:]
            receiver.is_loose = True
            return item_of(receiver, constant())
        case Entries(), "items" | "keys" | "values":
            pairs = (Items([from_key(key), each]) for key, each in receiver.items())
            views = {"items": pairs, "keys": map(from_key, receiver), "values": receiver.values()}
            return items(views[call.name], receiver.is_loose)
        case Entries(), "get" | "pop" | "setdefault":
            if (key := key_of(first)) not in receiver and call.name == "setdefault":
                effects.store(receiver, first, call.argument(1))
            if key in receiver:
                return item_of(receiver, first)
            is_absent = not (receiver.is_loose or isinstance(key, Term))
            return call.argument(1) if is_absent else merged([item_of(receiver, first), call.argument(1)])
        case Entries(), "update":
            _update(receiver, call, first)
        case Entries(), "copy" | "deepcopy":
            _update(made := Entries(), call, receiver)
            return made
        case FileState() | ImportedName("stdout"), "write" | "writelines" | "writerow" | "writerows":
            for row in elements(first) if call.name == "writerows" else [first]:
                cells = list(row.values()) if isinstance(row, Entries) else row if isinstance(row, Items) else [row]
                effects.write(receiver, joined([*cells, "\n"], " ") if "row" in call.name else joined(cells))
        case FileState(), "read":
            return receiver
        case str(), "read_text" | "write_text" | "open":
            file = effects.open(receiver, "w" if call.name == "write_text" else plain(first))
            return effects.write(file, joined([first])) if call.name == "write_text" else file
        case str() | Text(), _:
            return _text_method(call, receiver)
        case Term(), "get" if isinstance(first, str):
            return merged([item_of(receiver, first), call.argument(1)])
        case _:
            return _unknown(call, receiver)
    return None


def _text_method(call: LibraryCall, text: str | Text) -> Value:
    first, known = call.argument(0), list(map(plain, call.arguments))
    if isinstance(text, str):
        spend(len(text) // CHARACTERS_A_STEP)
        if call.name == "join":
            listed = elements(first)
            return term_of(listed) if listed.is_loose and len(listed) == 1 else joined(listed, text)
        if call.name in ("format", "format_map"):
            return brace_format(text, call.arguments, call.keywords if call.name == "format" else first)
        if call.name == "replace" and len(known) == 2 and isinstance(first, str) and first:
            pieces = text.split(first)
            return joined([*(each for piece in pieces[:-1] for each in (piece, call.arguments[1])), pieces[-1]])
        if TEXT_METHODS.fullmatch(call.name) and UNKNOWN not in known:
            found = getattr(text, call.name)(*known)
            return items(found) if isinstance(found, list | tuple) else found
    # Padding and case make no difference to how a line is recognised.
    is_kept = call.name in ("ljust", "rjust", "center", "replace", "strip", "lstrip", "rstrip", "upper", "lower")
    return text if is_kept else _unknown(call, text)


def _unknown(call: LibraryCall, receiver: Value) -> Value:
    """A function that we cannot see into. Its name says whether it calculates, or only picks and rearranges."""
    if isinstance(receiver, Term) and call.effects.put(receiver, call.name, call.arguments, call.keywords):
        return constant()
    given = [each for each in call.arguments if receiver is None or not _is_an_option(each, call)]
    given += [each for each in call.keywords.values() if not _is_an_option(each, call)]
    if SOLVES.fullmatch(call.name):
        # The others only say where to start looking.
        given = [*given[:1], call.keywords.get("args")]
    strings = [
        each for value in given for each in (value if isinstance(value, Items) else [value]) if type(each) is str
    ]
    sources = [call.effects.open(each, "r") for each in strings if FILE_NAME.fullmatch(each)]
    tried = [_tried(call, each, receiver, given) for each in given]
    terms = list(terms_in([receiver, *given, *sources, *tried]))
    if READS.fullmatch(call.name) and all(each.kind == "constant" for each in terms):
        terms.append(Term("read"))
    if runs_code := bool(TAKES_CODE.fullmatch(call.name)):
        terms += literals_in(
            " ".join(getattr(each, "template", each) for each in given if isinstance(each, str | Text))
        )
    elif TAKES_DATA.fullmatch(call.name) and strings and strings[-1] is given[-1]:
        terms += literals_in(strings[-1])
    if runs_code or CALCULATES.fullmatch(call.name):
        number = None if receiver is not None else worked_out(ARITHMETIC.get(call.name), *call.arguments)
        is_whole = all(isinstance(each, Term) or (isinstance(each, Items) and not each.is_loose) for each in given)
        is_exact = not runs_code and not getattr(receiver, "parts", None) and (is_whole or len(terms) == 1)
        return result(terms, number, is_exact)
    made = part_of(choice(terms))
    if call.name == "DataFrame" and isinstance(columns := call.argument(0, "data"), Entries):
        return Term("constant", parts={key: term_of(each) for key, each in columns.items()})
    if call.name in ("create_sheet", "add_worksheet"):
        made.parts["title"] = call.argument(0, "title")
    return made


def _is_an_option(value: Value, call: LibraryCall) -> bool:
    """Whether an argument only sets an option, as the 20 of `head(20)` or `skiprows=14` does."""
    is_whole_number = isinstance(value, Term) and value.kind == "literal" and isinstance(value.number, int)
    return is_whole_number and not CALCULATES.fullmatch(call.name)


def _tried(call: LibraryCall, function: Value, receiver: Value, given: list[Value]) -> Value:
    """What a function that is handed to `apply`, or to a solver, makes of the data."""
    if not isinstance(function, Function):
        return None
    return call.apply(function, Items([part_of(term_of([receiver, *given]))]))
