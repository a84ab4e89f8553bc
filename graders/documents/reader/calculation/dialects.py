"""Rewrites a formula's outline for each engine, around the ways in which that engine is known to differ from Excel."""

import re
from functools import cache
from typing import NamedTuple

from . import functions
from .functions import kind_of_argument
from .syntax import COMPARISONS, FormulaTerm, call, leaf, parse, template

NEAR_ZERO = 2**-49
"""Excel makes a formula's last sum 0 where it is no more than this share of a term."""


class Dialects(NamedTuple):
    """A formula as each engine is given it. Each text is a format string that takes the formula's operands."""

    formualizer: str
    ironcalc: str
    libreoffice: str | None
    """None where it lacks a function."""
    snapped: tuple[str, str] | None
    """For the first two, with Excel's rule for a sum near zero. None where the formula does not end in a sum."""
    targets: tuple[tuple[int | None, str], ...]
    """For each OFFSET and INDIRECT, the operand that gives its sheet, and a formula for the address that it reads."""
    tree: FormulaTerm
    indirects: tuple[FormulaTerm, ...]
    """The calls of INDIRECT whose text is one value, which can be worked out apart from the formula."""
    functions: frozenset[str]
    intersected: frozenset[int]
    """The ranges that stand where one value is wanted, and so mean the cell in the formula's own row or column."""
    stretched: tuple[tuple[int, int], ...]
    """Each range of a SUMIF that Excel reads to the size of another, and that other."""
    has_arrays: bool
    gives_array: bool
    joins_ranges: bool
    """Whether it has `:` as an operator, as in `B2:INDEX(B2:B9,n)`."""
    compares_sum_with_zero: bool
    equalities: tuple[tuple[str, ...], ...]
    """The two sides of each `=` and `<>` between single values that both come from cells."""


@cache
def dialects(outline: str, is_array: bool) -> Dialects:
    """Rewrites an outline for each engine. Raises Malformed or Unsupported."""
    tree = parse(outline)
    terms = list(tree.walk())
    has_let = bool(re.search(r"\bLET\(", outline))
    rewriting = _ForFormualizer()
    rewritten, gives_array = rewriting.of(tree, is_array or has_let, wants_value=True)
    older = _without_xlookup(tree)
    # Where nothing need change, the other two parse the formula for themselves.
    for_ironcalc = str(tree) if has_let else outline
    for_libreoffice = str(older) if has_let or older != tree else outline
    suits_libreoffice = _calls(older) <= functions.IN_LIBREOFFICE and not any(term.text == "@" for term in terms)
    return Dialects(
        formualizer=template(rewritten),
        ironcalc=template(re.sub(r"\bSINGLE\(", "_xlfn.SINGLE(", for_ironcalc)),
        libreoffice=template(_prefixed(for_libreoffice)) if suits_libreoffice else None,
        snapped=(_snapped(rewritten), _snapped(tree)) if tree.is_sum and tree.parts and not gives_array else None,
        targets=tuple(rewriting.targets),
        tree=tree,
        indirects=() if has_let else tuple(rewriting.indirects),
        functions=_calls(tree),
        intersected=frozenset(rewriting.intersected),
        stretched=tuple(filter(None, map(_stretched, terms))),
        has_arrays=rewriting.has_arrays or has_let,
        gives_array=gives_array,
        joins_ranges=any(term.kind == "binary" and term.text == ":" for term in terms),
        compares_sum_with_zero=any(map(_compares_sum_with_zero, terms)),
        equalities=() if rewriting.has_arrays else tuple(filter(None, map(_equality, terms))),
    )


class _ForFormualizer:
    """Makes explicit what Excel does unasked, with the functions that `extensions` adds to that engine."""

    def __init__(self) -> None:
        self.intersected: set[int] = set()
        self.targets: list[tuple[int | None, str]] = []
        self.indirects: list[FormulaTerm] = []
        self.has_arrays = False

    def of(self, term: FormulaTerm, in_array: bool, wants_value: bool) -> tuple[FormulaTerm, bool]:
        """The term rewritten, and whether it may have many values."""
        if term.kind == "leaf":
            is_range = term.text.startswith("_R")
            if is_range and wants_value and not in_array:
                self.intersected.add(int(term.text[2:]))
                return term, False
            self.has_arrays |= is_range and wants_value
            return term, is_range
        if term.kind == "array":
            self.has_arrays = True
            return term, True
        if term.kind == "call":
            return self._call(term, in_array, wants_value)
        if term.text in (":", ",", " "):
            return term._replace(parts=tuple(self.of(part, in_array, False)[0] for part in term.parts)), True
        if term.kind == "unary" and term.text == "@":
            inner, is_many = self.of(term.parts[0], False, True)
            return call("INDEX", inner, leaf("1"), leaf("1")) if is_many else inner, False
        parts, many = zip(*(self.of(part, in_array, True) for part in term.parts), strict=True)
        if term.text == "&" or (term.text in COMPARISONS and not any(map(_is_exact, parts))):
            parts = tuple(map(_to_15_digits, parts))
        return term._replace(parts=parts), any(many)

    def _call(self, term: FormulaTerm, in_array: bool, wants_value: bool) -> tuple[FormulaTerm, bool]:
        name = term.text
        parts: list[FormulaTerm] = []
        lifted: list[int] = []
        any_many = False
        for index, given in enumerate(term.parts):
            kind = kind_of_argument(name, index)
            # IF alone does not take up the array that a function around it asks for, but engines are not so strict.
            part, is_many = self.of(
                given, in_array or kind == "a", kind == "v" or (wants_value and name in functions.CHOOSING)
            )
            if (kind == "v" and name in functions.WITH_CRITERIA) or name == "VALUE":
                part = call("TIEOUT_NUMBER", part)
            elif name in ("INT", "CONCATENATE"):
                part = _to_15_digits(part)
            parts.append(part)
            lifted += [index] if is_many and kind == "v" else []
            any_many |= is_many
        rewritten = call(name, *parts)
        if name in ("OFFSET", "INDIRECT") and parts:
            self.targets.append(_target(rewritten))
        is_in_a1_style = name == "INDIRECT" and parts and term.parts[1:] in ((), (leaf("TRUE"),), (leaf("1"),))
        if is_in_a1_style and (not in_array or all(map(_keeps_to_one_value, term.parts[0].walk()))):
            self.indirects.append(term)
        if name in functions.CHOOSING:
            return rewritten, any_many
        if lifted:
            self.has_arrays = True
            given_parts = (part if part.text else leaf('"TIEOUT_OMITTED"') for part in parts)
            return call("TIEOUT_EACH", leaf(f'"{name} {" ".join(map(str, lifted))}"'), *given_parts), True
        if name in ("ROW", "COLUMN") and any_many and in_array:
            self.has_arrays = True
            size = f"ROWS({parts[0]})" if name == "ROW" else f"1,COLUMNS({parts[0]})"
            return call("SEQUENCE", leaf(size + (",1" if name == "ROW" else "")), call("MIN", rewritten)), True
        self.has_arrays |= name in functions.GIVING_ARRAYS
        return rewritten, name in functions.GIVING_ARRAYS or (in_array and name in functions.GIVING_REFERENCES)


def _keeps_to_one_value(term: FormulaTerm) -> bool:
    """Whether it gives one value, even in an array formula, where its parts do."""
    if term.kind == "call":
        return functions.SIGNATURES.get(term.text) == "(v)" or term.text in functions.CHOOSING
    return term.kind != "array" and term.text not in (":", ",", " ") and not term.text.startswith("_R")


def _is_exact(term: FormulaTerm) -> bool:
    """Whether rounding the other side of a comparison with it could change nothing."""
    return term.kind == "leaf" and (term.text in ("0", "TRUE", "FALSE") or term.text.startswith("_T"))


def _to_15_digits(term: FormulaTerm) -> FormulaTerm:
    return term if term.kind == "leaf" and term.operand is None else call("TIEOUT_DIGITS", term)


def _target(term: FormulaTerm) -> tuple[int | None, str]:
    if term.text == "INDIRECT":
        return None, template(term.parts[0].bracketed)
    anchor = next((each.operand for each in term.parts[0].walk() if each.operand is not None), None)
    top, left = f"MIN(ROW({term}))", f"MIN(COLUMN({term}))"
    return anchor, template(f'ADDRESS({top},{left})&":"&ADDRESS({top}+ROWS({term})-1,{left}+COLUMNS({term})-1)')


def _snapped(total: FormulaTerm) -> str:
    terms = ",".join(map(str, total.parts))
    size = f"MAX(MAX({terms}),-MIN({terms}))" if total.kind == "call" else f"ABS({total.parts[1]})"
    return template(f"IF(ABS({total})<{size}*{NEAR_ZERO:.3E},0,{total})")


def _without_xlookup(term: FormulaTerm) -> FormulaTerm:
    """The term with each exact XLOOKUP as INDEX and MATCH."""
    parts = tuple(map(_without_xlookup, term.parts))
    if term.kind != "call" or term.text != "XLOOKUP" or not 3 <= len(parts) <= 6:
        return term._replace(parts=parts)
    sought, keys, results, missing, match, search = (*parts, *[leaf("")] * (6 - len(parts)))
    if match.text not in ("", "0") or search.text not in ("", "1"):
        return term
    position = call("MATCH", sought, keys, leaf("0"))
    across = FormulaTerm("binary", "=", (call("ROWS", keys), leaf("1")))
    found = call("IF", across, call("INDEX", results, leaf("0"), position), call("INDEX", results, position, leaf("0")))
    return call("IF", call("ISNA", position), missing, found) if missing.text else found


def _prefixed(outline: str) -> str:
    return re.sub(
        r"[\w.]+(?=\()", lambda name: f"_xlfn.{name[0]}" if name[0] in functions.PREFIXED else name[0], outline
    )


def _calls(tree: FormulaTerm) -> frozenset[str]:
    return frozenset(term.text for term in tree.walk() if term.kind == "call")


def _stretched(term: FormulaTerm) -> tuple[int, int] | None:
    if term.kind != "call" or term.text not in ("SUMIF", "AVERAGEIF") or len(term.parts) != 3:
        return None
    tested, summed = term.parts[0].operand, term.parts[2].operand
    return None if tested is None or summed is None else (summed, tested)


def _compares_sum_with_zero(term: FormulaTerm) -> bool:
    is_comparison = term.kind == "binary" and term.text in COMPARISONS
    return is_comparison and leaf("0") in term.parts and any(part.is_sum for part in term.parts)


def _equality(term: FormulaTerm) -> tuple[str, ...]:
    if term.kind != "binary" or term.text not in ("=", "<>"):
        return ()
    are_from_cells = all(any(each.operand is not None for each in side.walk()) for side in term.parts)
    return tuple(map(template, term.parts)) if are_from_cells else ()
