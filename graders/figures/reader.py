"""Finds the figures in a text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tieout.graders.figures.markup import Rendered
from tieout.graders.figures.notation import DIGITS, Notation, notation_of, spellings
from tieout.graders.figures.units import (
    CURRENCY,
    CURRENCY_NAME,
    MEASURED_IN,
    SCALE,
    SPELLED_SCALE,
    UNIT,
    ZEROS,
    Currencies,
    Kind,
    Unit,
    currencies_of,
    parse_unit,
)

MINUS = r"[-\u2010-\u2015\u2212\ufe58\ufe63\uff0d]"
GAP = r"[ \u00a0\u202f\u2009]{0,2}"
STATED_SCALE = (
    rf"\({GAP}(?:in )?(?:{CURRENCY}{GAP})?(?:in )?(?P<stated>{SCALE}|{ZEROS})"
    rf"(?: of)?(?: {CURRENCY}| {CURRENCY_NAME})?\)"
)
# Matched only to be passed over: dates, times, footnote marks, powers, and digits inside a name.
NO_FIGURE = (
    r"\(?\d{4}-\d\d-\d\d|\(?\d\d?/\d\d?/(?:\d{4}|\d\d)(?![.,]?\d)|\d{4}/\d\d?/\d\d?|\d\d?-\d\d?-\d{4}|\d\d?(?::\d\d)+(?!\d)"
    rf"|(?<=[\w%])\(\d\d?\)|\^\(?\d+|(?!(?:{CURRENCY}|minus|negative)(?![a-z]))[^\W\d]\w*(?:(?<=\d)\.\d+)*"
)
# A dash straight after a word or a figure joins two things, and is no sign.
SIGN = rf"(?<![\w%)])(?<!{MINUS}){MINUS}|(?<![\d%)] )\u2212 |(?<=[=(] ){MINUS} |(?<!or )(?<!\d )\b(?:minus|negative) "
OPENING = (
    rf"(?P<outer>\({GAP})?(?P<minus>{SIGN})?(?:(?P<currency>{CURRENCY}(?: ?\$)?){GAP})?(?P<inner>\({GAP})?"
    rf"(?P<late_minus>(?(currency)|(?<![\w%)])(?<!{MINUS})){MINUS})?"
)
UNIT_AFTER = (
    rf"(?:{GAP}|-(?={SPELLED_SCALE}|basis|perc)|\n(?={SPELLED_SCALE}))(?=[^|,.\d\n])(?P<middle>{CURRENCY}{GAP})?"
    # In `4.5 x 41.2` the x multiplies, where in `4.5x 41.2` it makes a multiple.
    rf"(?!(?<= )(?:[x\u00d7]|times) ?[$€£(]?\d)(?P<unit>{UNIT}|(?(currency)t|(?-i:(?<=\d)[pc])))"
    rf"(?:(?!\w|&\w)|(?={CURRENCY}))"
)
CLOSING = (
    rf"(?:{GAP}(?P<after>{CURRENCY}|{CURRENCY_NAME})(?![a-z]|{GAP}[(-]?\.?\d))?(?(early_close)|(?P<close> ?\))?)"
    rf"(?P<last_minus>-(?=$| ?[|\n]))?(?:{GAP}{STATED_SCALE}|,? in (?P<spelled>thousands|millions|billions)\b)?"
)
FIGURE = re.compile(
    # The first `(?=` only saves time.
    rf"(?=[^ |,\n])(?:{NO_FIGURE}|{OPENING}(?P<digits>(?>{DIGITS}))(?P<exponent>e[-+]?\d{{1,3}})?(?P<early_close> ?\))?"
    rf"(?:{UNIT_AFTER}|(?!\w)|(?=(?:{CURRENCY}|{MEASURED_IN})(?![a-z]))){CLOSING}"
    r"|\d(?:\w|[.,](?=\d))*)",
    re.IGNORECASE,
)
SCALE_BEFORE = re.compile(rf"{STATED_SCALE} *(?:[:=|]|is|was|are|were) *$", re.IGNORECASE)
SHARES_A_UNIT = re.compile(rf" ?{MINUS} ?| (?:to|and|or) ")
YEAR = re.compile(r"\(?(?:19|20)\d\d\)?")
IN_A_SENTENCE = re.compile(r"(?:\b(?:is|was|are|were|of|to|at|by)|=) $")
WITH_GROUPS = re.compile(r"[1-9]\d{0,2}(?:,\d\d)*[.,\u00a0\u202f\u2009]\d{3}(?!\d)")
BESIDE_A_NUMBER = re.compile(r"\d\)? $")


class Figure(NamedTuple):
    text: str
    number: float
    """As written, with its sign and before any unit."""
    unit: Unit | None
    start: int = 0
    end: int = 0
    currencies: Currencies = frozenset()
    digits: str = ""
    """As Python would write them, with every digit that was given: `1234.50`."""
    others: tuple[float, ...] = ()
    """What else it may be, where its spelling can be read two ways and the document does not decide."""

    @property
    def factor(self) -> float:
        return self.unit.factor if self.unit else 1

    @property
    def value(self) -> float:
        return self.number * self.factor

    @property
    def kind(self) -> Kind:
        return self.unit.kind if self.unit else "amount"

    @property
    def is_bare(self) -> bool:
        return not (self.unit or self.currencies)


def find_figures(text: str, notation: Notation | None = None) -> Iterator[Figure]:
    """The figures in a text, in order. Give the `notation` of the whole document where `text` is a part of one."""
    rendered = Rendered(text)
    if rendered.text == text:
        return figures_in_rendered(text, notation)

    def as_written(figure: Figure) -> Figure:
        start, end = rendered.written_span(figure.start, figure.end)
        return figure._replace(text=text[start:end], start=start, end=end)

    return map(as_written, figures_in_rendered(rendered.text, notation))


def figures_in_rendered(text: str, notation: Notation | None = None) -> Iterator[Figure]:
    return _with_shared_units(_between(0, len(text), text, notation or notation_of(text)), text)


def _between(start: int, end: int, text: str, notation: Notation) -> Iterator[Figure]:
    for match in FIGURE.finditer(text, start, end):
        if not (digits := match["digits"]):
            continue
        meant = [digits] if digits.isdecimal() else spellings(digits, notation.decimal)
        separator = " " if " " in digits else "," if "," in digits else None
        is_one = _is_one_number(match, meant, notation) if separator else True
        if is_one is False:
            at = match.start("digits")
            cuts = [at + index for index, character in enumerate(digits) if character == separator]
            for first, last in zip([match.start() - 1, *cuts], [*cuts, match.end()], strict=True):
                yield from _between(first + 1, last, text, notation)
        elif meant:
            pieces = digits.split(separator) if is_one is None else []
            yield _figure(match, [*meant, *(each for piece in pieces for each in spellings(piece, notation.decimal))])


def _is_one_number(match: re.Match[str], meant: list[str], notation: Notation) -> bool | None:
    """Whether digits with commas or spaces are one number, and not fields or columns. None if either may be."""
    digits, text, (start, end) = match["digits"], match.string, match.span("digits")
    before, after = text[max(start - 6, 0) : start], text[end : end + 2]
    is_marked = bool(match["currency"] or match["unit"] or match["after"])
    if " " in digits:
        if re.search(r" 0|,\d\d?$", digits) or notation.spaces_group:
            return True
        is_in_a_sentence = IN_A_SENTENCE.search(text, max(match.start() - 6, 0), match.start())
        if notation.spaces_group is False:
            return bool(is_in_a_sentence and is_marked)
        if BESIDE_A_NUMBER.search(before) or re.match(r" [\d(]", after):
            return False
        return True if is_marked or is_in_a_sentence else None
    if not meant:
        # `$1,23,4` is a slip of the hand, and none of its pieces is a figure.
        return bool(match["currency"])
    if WITH_GROUPS.match(digits) or match["currency"] or notation.decimal == ",":
        return True
    if before.endswith((",", "[")) or re.match(r",\S|\]", after) or YEAR.fullmatch(digits.partition(",")[0]):
        return False
    if is_marked or notation.decimal is None:
        return True
    return None if before.endswith(" ") else False


def _figure(match: re.Match[str], meant: list[str]) -> Figure:
    text, exponent = match.string, (match["exponent"] or "").lower()
    opened, closed = match["outer"] or match["inner"], match["early_close"] or match["close"]
    # After a whole number, a dash is a minus only in a cell. At the end of a line it may be a hyphen.
    is_a_cell = match[0] == text or text[match.end() : match.end() + 2].lstrip().startswith("|")
    last_minus = match["last_minus"] and (is_a_cell or not match["digits"].isdecimal())
    sign = -1 if match["minus"] or match["late_minus"] or last_minus or (opened and closed) else 1
    start = match.end("outer") if match["outer"] and not closed else match.start()
    end = match.end()
    if match["last_minus"] and not last_minus:
        end = match.start("last_minus")
    if closed and not opened and text[end - 1] == ")" and not match["stated"]:
        end -= len(closed)
    near = max(start - 45, 0)
    heading = SCALE_BEFORE.search(text, near, start) if text.find("(", near, start) >= 0 else None
    unit = match["unit"] or match["stated"] or match["spelled"] or (heading["stated"] if heading else "")
    signs = [match["currency"], match["middle"], match["after"], match["stated"] and text[match.end("digits") : end]]
    currencies = currencies_of(" ".join(filter(None, [*signs, heading and heading[0]])))
    number, *others = (sign * float(each + exponent) for each in meant)
    return Figure(text[start:end], number, parse_unit(unit), start, end, currencies, meant[0] + exponent, (*others,))


def _with_shared_units(figures: Iterable[Figure], text: str) -> Iterator[Figure]:
    """Gives both ends of a range its unit and currency: in `$101.0-106.0bn` both are billions of dollars."""
    held = None
    for figure in figures:
        if held and figure.start - held.end <= len(" and ") and SHARES_A_UNIT.fullmatch(text, held.end, figure.start):
            size = abs(figure.number)
            is_alike = size / 10 <= abs(held.number) <= size * 10 and not YEAR.fullmatch(held.text)
            if is_alike and figure.unit and not held.unit and (figure.unit.kind == "amount" or not held.currencies):
                held = held._replace(unit=figure.unit, currencies=held.currencies or figure.currencies)
            if is_alike and held.currencies and not figure.currencies and figure.unit and figure.unit == held.unit:
                figure = figure._replace(currencies=held.currencies)
        if held:
            yield held
        held = figure
    if held:
        yield held
