"""The part that each figure plays in its sentence: a value, an operand, a comparison or one of several candidates."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from tieout.graders.figures import Figure
from tieout.graders.figures.reader import MINUS
from tieout.graders.figures.units import are_foreign
from tieout.graders.statements import vocabulary
from tieout.graders.statements.periods import period_in
from tieout.graders.statements.statement import Emphasis, Role, Statement

NEAR = 60
"""How many characters around a figure are looked at."""
ABOUT = (
    r"(?:(?:about|around|approximately|approx\.|roughly|nearly|almost|some|just|only|over|under|another|an?|c\.) "
    r"|~ ?){0,3}"
)

EQUALS = re.compile(r"[=\u2248]|\bequals?\b")
SYMBOL, DASH = r"[+*\u00d7\u00f7/^]|x|times|plus(?! or)|(?:divided|multiplied) by", rf"{MINUS}|less|minus"
TENTATIVE = r"maybe|perhaps|possibly|could be|might be|may be|alternatively"
COMPARED = re.compile(
    r"\b(?:from|vs\.?|versus|against|previously|a base of|compare[sd]? (?:with|to)|than"
    r"|(?:above|below|ahead of|short of|beat\w*|miss\w*) "
    r"(?=.*(?:consensus|street|estimate|guid|expect|budget|plan|year|quarter|the |['\u2019]s )))"
    r"(?:(?!\b(?:to|and|with|is|was|were)\b)[^,;()]){0,45}$",
    re.IGNORECASE,
)
DENIAL = re.compile(rf"(?:\bnot|n['\u2019]t|\brather than|\binstead of) +(?:the )?{ABOUT}$", re.IGNORECASE)
SEPARATOR = re.compile(r"""[\s,;"'\u2022-]*(?:and\s+)?|\s*/\s*""")
CHOICE = re.compile(
    rf"[^.]{{0,25}}\bor\b(?:[^.]{{0,15}}|.{{0,20}}\b(?:{TENTATIVE}|as (?:much|high|low|little) as)\b.{{0,10}})", re.I
)
OR = re.compile(rf"[^,;(]{{0,25}}(?:,| \() ?or {ABOUT}")
ON_ANOTHER_BASIS = re.compile(
    r" (?:(?:in|ex)cluding|ex\b|before|after|net of|adjusted|organic|like|at (?:constant|current)|in constant|on an? )"
)
"""`12%, or 9% in constant currency` is no hedge."""
MOVED = re.compile(
    rf"\b(?:from|by|{vocabulary.MOVE}|adjust(?:s|ed) (?:it|the)|takes?|took|brings?)\b"
    r"(?!.*\b(?:of|is|was|be)\b)[^,;:]*$",
    re.I,
)
FORECAST = re.compile(
    r"\b(?:guid\w+|expect\w*|forecast\w*|outlook|project\w+|target\w*|should|will|rang\w+)\b", re.IGNORECASE
)
CONCLUDES = re.compile(
    r"^\W*(?:so|thus|hence|in (?:summary|conclusion|short|all))\b|\btherefore\b|^\W*round(?:ed|ing)\b|, so\b",
    re.IGNORECASE,
)
ANSWERS = re.compile(r"\banswer\b\W*(?:is\b|[:=])|\bfinal (?:answer|result)\b", re.IGNORECASE)


def restates(one: Figure, other: Figure) -> bool:
    """Whether they are one figure but for rounding or scale: `6.07%` and `6.1%`, `0.83` and `83%`."""
    if abs(one.value - other.value) <= max(_half_a_digit(one), _half_a_digit(other)) * 1.000001:
        return True
    is_unscaled = bool(one.unit) != bool(other.unit)
    return is_unscaled and restates(one._replace(unit=None), other._replace(unit=None))


def _half_a_digit(figure: Figure) -> float:
    digits, _, exponent = figure.digits.partition("e")
    places = len(digits.partition(".")[2]) - int(exponent or 0)
    return 0.5 * math.pow(10, -max(min(places, 300), -300)) * figure.factor


def are_alike(one: Figure, other: Figure) -> bool:
    """Whether either could be given for the same thing: of one kind, and neither over twice the other."""
    sizes = sorted(abs(each.value if one.unit and other.unit else each.number) for each in (one, other))
    return (one.kind == other.kind or one.is_bare or other.is_bare) and sizes[1] <= sizes[0] * 2


def is_range(low: Figure, high: Figure, text: str) -> bool:
    between, before = text[low.end : high.start], text[max(low.start - NEAR, 0) : low.start]
    if len(between) > len(" and about ") or low.kind != high.kind or (EQUALS.search(text, high.end) and " " in between):
        return False
    if re.fullmatch(rf" ?{MINUS} ?", between):
        return not EQUALS.search(text, high.end) and (low.value < high.value or " " not in between or low.number < 0)
    if between == " and ":
        return bool(re.search(rf"\bbetween {ABOUT}$", before, re.IGNORECASE))
    if between != " to ":
        return False
    is_from = re.search(r"(?<!range )(?<!ranges )(?<!ranged )(?<!ranging )\bfrom\b[^,;:]*$", before)
    return not is_from and (
        not MOVED.search(before) or bool(FORECAST.search(text, 0, low.start) and are_alike(low, high))
    )


def assign_roles(text: str, statements: Sequence[Statement]) -> None:
    spans = [(each.figure.start, (each.upper or each.figure).end) for each in statements]
    edges = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    gaps = [text[start:end] for start, end in zip(*edges, strict=True)]
    for index, statement in enumerate(statements):
        before, after, previous = gaps[index][-2 * NEAR :], gaps[index + 1][: 2 * NEAR], statements[index - 1]
        statement.is_tentative = bool(re.search(rf"\b(?:{TENTATIVE})\b", before, re.IGNORECASE))
        if _is_operand(before, after, index > 0, index + 1 < len(statements), bool(EQUALS.search(text))):
            statement.role = Role.OPERAND
        elif DENIAL.search(before):
            statement.role = Role.DENIED
        elif _is_compared(before, previous if index else None):
            statement.role = Role.COMPARISON
        elif re.search(rf"(?:{EQUALS.pattern}) *{ABOUT}$", before):
            statement.emphasis = Emphasis.RESULT
    for (first, second), between in zip(pairwise(statements), gaps[1:], strict=False):
        if between == " to " and first.figure.kind == second.figure.kind and MOVED.search(text, 0, first.figure.start):
            _mark_start_of_move(first, text)
        elif not between and second.figure.text.startswith("(") and EQUALS.search(text):
            # `0.7(10.6%)` is a product.
            first.role = second.role = Role.OPERAND
        elif between == " " and _is_a_comparative(first.figure, second.figure):
            second.role = Role.COMPARISON
        elif {first.role, second.role} <= {Role.VALUE, Role.CANDIDATE, Role.UNKNOWN}:
            if OR.fullmatch(between) and ON_ANOTHER_BASIS.match(text, (second.upper or second.figure).end):
                second.role = Role.COMPARISON
            else:
                _mark_candidates(first, second, between)
    if (is_an_answer := ANSWERS.search(text)) or CONCLUDES.search(text):
        for statement in statements:
            statement.emphasis = Emphasis.ANSWER if is_an_answer else Emphasis.CONCLUSION


def _is_operand(before: str, after: str, has_previous: bool, has_next: bool, is_equation: bool) -> bool:
    if is_equation:
        # Words may stand on either side of the operator: `debt of $5m - cash of $2m`.
        operator = rf"(?:{SYMBOL}|{DASH})"
        follows = re.search(rf"(?<![a-z]){operator}(?![a-z])(?:(?= )[^=\u2248,;:]*)?[\s(\[]*$", before)
        precedes = re.match(rf"[\s)\]]*(?:[^=\u2248,;:]*?(?<![^ )]))?{operator}(?![a-z])", after)
    else:
        operator = r"(?:[*\u00d7\u00f7]|[+/](?= )|x(?= )|(?:divided|multiplied) by)"
        follows = re.search(rf"^[\s)\]]*{operator}[\s(\[]*$", before)
        precedes = re.match(rf"[\s)\]]*{operator}(?![a-z])", after)
    is_in_a_sum = has_previous or bool(EQUALS.search(before))
    is_a_sign = follows and re.search(r"[=(,] ?\+ ?$", before)
    return bool((follows and is_in_a_sum and not is_a_sign) or (precedes and (has_next or EQUALS.search(after))))


def _is_compared(before: str, previous: Statement | None) -> bool:
    if COMPARED.search(before) and not _is_a_source(before):
        return True
    if previous and previous.role is Role.COMPARISON and re.fullmatch(r"[^,;)]*,? (?:or|and) ", before):
        return True
    # `$41.2m (2024: $38.0m)`
    aside = re.search(rf"\(([^():]{{2,30}}): {ABOUT}$", before)
    return bool(previous and aside and period_in(aside[1]))


def _is_a_source(before: str) -> bool:
    """Whether a word of comparison compares nothing: `from` does in `up from $5m`, and not in `cash from sales`."""
    *_, last = re.findall(
        r"\b(?:from|vs|versus|against|previously|a base|compare|than|above|below|ahead|short|beat|miss)", before.lower()
    )
    if last == "than":
        return bool(re.search(rf"\b(?:more|less|fewer) than {ABOUT}$", before))
    return last == "from" and not re.search(
        rf"\bfrom (?:{ABOUT}|(?:an? )?[\w ]*(?:loss|profit|income|inflow|outflow) of |.*['\u2019]s |.*\d )$",
        before,
        re.I,
    )


def _is_a_comparative(first: Figure, second: Figure) -> bool:
    """Whether the second is an earlier value, as in `£15.2m (£12.4m)`. With no unit, it may be a negative figure."""
    is_aside = second.text.startswith("(") and second.text.endswith(")") and not first.text.endswith(")")
    is_alike = not first.is_bare and (first.unit, first.currencies) == (second.unit, second.currencies)
    return is_aside and is_alike and not restates(first, second)


def _mark_start_of_move(first: Statement, text: str) -> None:
    """Marks where a move starts: `cut the CFO's $45.0m to $41.2m` starts from 45, but `fell $3.8m to` is a change."""
    before = text[max(first.figure.start - NEAR, 0) : first.figure.start]
    if not re.search(rf"\b(?:by|{vocabulary.MOVE}(?: \w+ly)?) {ABOUT}$", before, re.IGNORECASE):
        first.role = Role.COMPARISON


def _mark_candidates(first: Statement, second: Statement, between: str) -> None:
    if len(between) > NEAR or not are_alike(first.figure, second.figure) or restates(first.figure, second.figure):
        return
    if are_foreign(first.figure.currencies, second.figure.currencies):
        return
    if not between.strip(" |\t"):
        first.role = second.role = Role.UNKNOWN
        return
    bare = re.sub(r"\([^()]*\)", " ", between).lstrip(" ")
    if SEPARATOR.fullmatch(bare) or CHOICE.fullmatch(bare):
        first.role = second.role = Role.CANDIDATE
