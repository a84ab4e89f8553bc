"""Periods as they are written (FY25, Q3 2025, the nine months ended 30 September), and whether two are the same."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?|july?|aug(?:ust)?|sep(?:t(?:ember)?)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
ORDINALS = {"first": 1, "1st": 1, "second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4, "4th": 4}
LENGTHS = {"three": 3, "six": 6, "nine": 9, "twelve": 12, "quarter": 3, "year": 12, "half": 6}
WEEKS = {"12": 3, "13": 3, "14": 3, "16": 3, "24": 6, "26": 6, "36": 9, "39": 9, "52": 12, "53": 12}
WEEKS |= {"twelve": 3, "thirteen": 3, "twenty-six": 6, "thirty-nine": 9, "fifty-two": 12, "fifty-three": 12}
"""In months."""
TO_DATE = -1
"""In place of a length: the year so far."""
DAY = r"\d\d?(?:st|nd|rd|th)?(?![\d%]|[.,]\d{1,3}\b)"
SHORT_YEAR = r"['\u2019-]?(?:20)?\d\d[AEFPB]?(?![\w%]|[.,]\d)"
NO_AMOUNT = r"(?![\w%]|[.,]\d|\ ?(?:%|[mb]illion|thousand|bn|bps|USD|EUR)\b)"
SPACED_YEAR = rf"\ (?:['\u2019]\d|[1-3])\d[AEFPB]?{NO_AMOUNT}"
PIECE = re.compile(
    rf"""(?<![\w$€£.,])(?=[acdfhjlmnopqsty\d])(?:
    (?P<iso>(?:19|20)\d\d-\d\d-\d\d)
    |(?P<numeric>\d\d?[/.]\d\d?[/.](?:19|20)\d\d)
    |F?(?P<quarter>Q[1-4]|[1-4]Q)(?P<quarter_year>{SHORT_YEAR}|{SPACED_YEAR}|(?!\d))
    |F?(?P<half>H[12]|[12]H)(?P<half_year>{SHORT_YEAR}|{SPACED_YEAR}|(?!\d))
    |(?P<nine>(?-i:9M))(?P<nine_year>{SHORT_YEAR}|{SPACED_YEAR}|(?=\ (?:FY|20\d\d)))
    |(?P<ordinal>{"|".join(ORDINALS)})[\ -](?:fiscal\ )?(?P<part>quarter|half)
    |(?P<trailing>LTM|TTM|(?:trailing|last)[\ -](?:twelve|12)[\ -]months?)
    |(?:three|quarter)\ and\ (?:six|nine|twelve)[\ -]months?(?:\ periods?)?
    |(?P<length>three|six|nine|twelve|[369]|12)[\ -]months?(?:\ period)?
    |(?:thirteen|13)[\ -](?:weeks?\ )?and\ (?:{"|".join(WEEKS)})[\ -]weeks?(?:\ periods?)?
    |(?P<weeks>{"|".join(WEEKS)})[\ -]weeks?(?:(?=\ (?:period\ )?(?:end|to\b))|(?<=[a-z]\ weeks))
    |(?P<to_date>YTD|year[\ -]to[\ -]date)
    |(?P<year_back>(?:a|one)\ year\ (?:ago|earlier|before)|year[\ -](?:ago|earlier)|(?:prior|previous|last)[\ -]year
       |(?-i:[PL]Y|pcp)\b)
       (?:[\ -](?:quarter|period))?
    |(?P<quarter_back>(?:prior|previous|preceding|last)[\ -]quarter|a\ quarter\ (?:ago|earlier))
    |(?:fiscal\ )?(?P<ended>quarter|year|half)s?(?=\ end(?:ed|ing)\b(?!\ at)|\ to\ (?:\d\d?\ )?{MONTH})
    |(?:(?<=for\ the\ )|(?<=in\ the\ )|(?<=during\ the\ ))(?P<this>quarter|half)\b(?![\ -](?:ago|before|to)\b)
    |(?P<whole>full[\ -]year)
    |(?P<fiscal>(?:FYE?|CY|fiscal(?:\ year)?|financial\ year)[\ ]?['\u2019-]?(?:(?:20)?\d\d[/-](?=\d\d\b|20\d\d\b))?
       (?P<fiscal_year>(?:19|20)?\d\d))[AEFPB]?(?!\w|[.,]\d)
    |year\ (?P<numbered>\d\d?)(?![\w%]|[.,]\d)
    |(?:{DAY}[\ -])?(?P<month>{MONTH})(?:-(?P<month_year>\d\d)\b|\.?\ {DAY}|[\ -](?P<its>quarter)\b)?
    |(?:20\d\d[/-](?=\d\d\b))?(?P<year>(?:19|20)\d\d|(?<=20\d\d[/-])\d\d)[AEFPB]?{NO_AMOUNT}
    )""",
    re.IGNORECASE | re.VERBOSE,
)
JOINER = re.compile(r"[ ,.'\u2019/(-]*(?:(?:of|in|for|end(?:ed|ing)|to|as of|at) (?:the )?)?", re.IGNORECASE)
FIELD_NAME = re.compile(r"""(?<![\w./-])\w++(?=["']? *[:=])""")
"""A key or a variable before its value. A year in a file's name is no figure's period."""


class Agreement(IntEnum):
    """How well two periods agree, from the closest."""

    SAME = 0
    LIKELY = 1
    """One says less than the other, as `2025` and `Q3 2025` do."""
    UNSURE = 2
    DIFFERENT = 3


class Period(NamedTuple):
    year: int | None = None
    months: int | None = None
    """Its length."""
    through: int | None = None
    """How many months of the company's year have passed at its end: 9 for Q3."""
    month: int | None = None
    """The calendar month in which it ends. With one, `year` is the calendar's too."""
    is_trailing: bool = False
    back: int | None = None
    """In months, for one that is only said to be before another: 12 for `a year ago`."""

    @property
    def end(self) -> int:
        """The number of its last month, in the company's year if that is known, and otherwise in the calendar's."""
        return self.through or self.month or 12

    def filled_from(self, other: "Period") -> "Period":
        return Period(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]

    def resolved(self, present: "Period | None") -> "Period":
        """This period, with the year that `a year ago` or `Q2` has in a document about `present`."""
        if self.year or not (present and present.year):
            return self
        end = present.end
        if self == Period(months=present.months):
            return present
        if self.back:
            years, month = divmod(end - self.back - 1, 12)
            moved = present._replace(through=present.through and month + 1, month=present.month and month + 1)
            return self._replace(back=None).filled_from(moved._replace(year=present.year + years))
        return self._replace(year=present.year) if abs((self.through or self.month or end) - end) <= 3 else self

    def is_before(self, other: "Period | None") -> bool:
        if self.back or not (other and self.year and other.year):
            return bool(self.back and not (other and other.back))
        return (self.year, self.end) < (other.year, other.end)


KINDS = {
    "nine": Period(months=9, through=9),
    "trailing": Period(months=12, is_trailing=True),
    "to_date": Period(months=TO_DATE),
    "year_back": Period(back=12),
    "quarter_back": Period(months=3, back=3),
    "whole": Period(months=12, through=12),
    "fiscal": Period(months=12, through=12),
}
"""By their groups in `PIECE`."""


def agreement(one: Period, other: Period) -> Agreement:
    if one.back or other.back:
        return Agreement.SAME if one.back == other.back else Agreement.UNSURE
    if {one.months, other.months} in ({TO_DATE, 6}, {TO_DATE, 9}):
        return agreement(one._replace(months=TO_DATE), other._replace(months=TO_DATE))
    if one.months and other.months and one.months != other.months:
        # `Q3 2025` may only say where twelve trailing months end.
        if one.is_trailing == other.is_trailing or 3 not in (one.months, other.months):
            return Agreement.DIFFERENT
        return max(agreement(one._replace(months=None), other._replace(months=None)), Agreement.LIKELY)
    for mine, theirs in ((one.through, other.through), (one.month, other.month)):
        if mine and theirs and mine != theirs:
            return Agreement.DIFFERENT
    dated, fiscal = (one, other) if one.month else (other, one)
    years_apart = dated.year - fiscal.year if dated.year and fiscal.year else 0
    if dated.month and not fiscal.month and fiscal.through not in (None, dated.month) and not dated.through:
        # The company's year may not be the calendar's. It is named for its end, or for its start if it ends early.
        if fiscal.through < 12:
            return Agreement.UNSURE if abs(years_apart) <= 1 else Agreement.DIFFERENT
        if years_apart == 1 and dated.month <= 3:
            return Agreement.UNSURE
        return Agreement.DIFFERENT if years_apart else Agreement.LIKELY
    if years_apart:
        return Agreement.DIFFERENT
    lengths = {one.months, other.months}
    is_vague = None in lengths and lengths - {None, 12} and not dated.month
    says_less = is_vague or bool(one.year) != bool(other.year) or one.is_trailing != other.is_trailing
    return Agreement.LIKELY if says_less else Agreement.SAME


class PeriodMention(NamedTuple):
    period: Period
    start: int
    end: int


@lru_cache(maxsize=1000)
def find_periods(text: str) -> Sequence[PeriodMention]:
    """The periods in a text. Pieces that stand together, as in `the third quarter of fiscal 2025`, are one."""
    found: list[PeriodMention] = []
    if "_" in text:
        text = FIELD_NAME.sub(lambda name: without_underscores(name[0]), text)
    for match in PIECE.finditer(text):
        piece = _piece(match.groups())
        if (
            found
            and JOINER.fullmatch(text, found[-1].end, match.start())
            and (both := _joined(found[-1].period, piece))
        ):
            found[-1] = PeriodMention(both, found[-1].start, match.end())
        else:
            found.append(PeriodMention(piece, *match.span()))
    return tuple(found)


@lru_cache(maxsize=10_000)
def period_in(text: str) -> Period | None:
    """The period of a heading or a label. Where it has several, as `2025 vs 2024` does, the first."""
    period = None
    for mention in find_periods(without_underscores(text)):
        period = (_joined(period, mention.period) or period) if period else mention.period
    return period


def without_underscores(text: str) -> str:
    """The text with the words of a name such as `revenue_fy2025` apart, and every offset kept."""
    # With a space, the year of `2025_usd` would be an amount.
    return re.sub(r"(?<=\d{4})_(?=[a-zA-Z])", "-", text).replace("_", " ")


def without_periods(text: str) -> str:
    """The text with its periods blanked out, and every offset kept."""
    return PIECE.sub(lambda piece: " " * len(piece[0]), text)


def _joined(first: Period, second: Period) -> Period | None:
    """The one period that two pieces make, or None where they are two periods."""
    clashes = [first.year and second.year, first.month and second.month, first.back or second.back]
    if any(clashes) or (first.through and second.through and 12 not in (first.through, second.through)):
        return None
    # `FY2025` gives only the year to `Q3`.
    year, rest = (first, second) if first.year and first.through == 12 else (second, first)
    if year.year and year.through == 12 and rest.months:
        return rest._replace(year=year.year)
    return second.filled_from(first) if second.is_trailing or second.months == TO_DATE else first.filled_from(second)


@lru_cache(maxsize=1000)
def _piece(groups: tuple[str | None, ...]) -> Period:
    said = {name: text.lower() for name, text in zip(PIECE.groupindex, groups, strict=True) if text}
    year = next((_year(text) for name, text in said.items() if name.endswith("year")), None)
    if "iso" in said:
        return Period(int(said["iso"][:4]), month=int(said["iso"][5:7]))
    if "numeric" in said:
        first, second, year = map(int, re.split("[/.]", said["numeric"]))
        return Period(year, month=min(first, second) if max(first, second) > 12 else None)
    if "ordinal" in said:
        return Period(None, LENGTHS[said["part"]], LENGTHS[said["part"]] * ORDINALS[said["ordinal"]])
    for name, months in (("quarter", 3), ("half", 6)):
        if name in said:
            return Period(year, months, months * int(said[name].strip("qh")))
    if length := said.get("length") or said.get("ended") or said.get("this"):
        return Period(months=LENGTHS.get(length) or int(length))
    if "weeks" in said:
        return Period(months=WEEKS[said["weeks"]])
    if "month" in said:
        return Period(year, 3 if "its" in said else None, month=MONTHS.index(said["month"][:3]) + 1)
    if "numbered" in said:
        return Period(int(said["numbered"]))
    return next((period for name, period in KINDS.items() if name in said), Period())._replace(year=year)


def _year(text: str) -> int:
    digits = int(re.sub(r"\D", "", text))
    return digits if digits > 99 else 2000 + digits
