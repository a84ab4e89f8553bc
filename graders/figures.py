"""Figures as analysts write them: $41.2m, 41,200 (USD thousands), (3.5), 4.5x, 12%, 250bps."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["amount", "percent", "multiple"]


class Unit(NamedTuple):
    kind: Kind
    factor: float
    """What one of this unit is worth as a plain number."""


class Figure(NamedTuple):
    text: str
    number: float
    """As written, with its sign and before any unit."""
    unit: Unit | None
    start: int = 0
    end: int = 0

    @property
    def value(self) -> float:
        return self.number * (self.unit.factor if self.unit else 1)


UNITS = {
    r"k|thousands?|'?000s?": Unit("amount", 1e3),
    r"m|mm|mn|mio|mil|millions?": Unit("amount", 1e6),
    r"b|bn|billions?": Unit("amount", 1e9),
    r"tn|trn|trillions?": Unit("amount", 1e12),
    r"%|percent|per cent|pct|pp|percentage points?": Unit("percent", 1e-2),
    r"bps?|basis points?": Unit("percent", 1e-4),
    r"x|\u00d7|times": Unit("multiple", 1),
}
CURRENCY = r"(?:(?:US|C|A|HK)?\$|[€£¥]|USD|EUR|GBP|JPY|CHF|CAD|AUD)"
MINUS = r"[-\u2212\u2013]"
GAP = r"[ \u00a0\u202f]?"
UNIT = "|".join(UNITS).replace("|'?000s?", "")
STATED_SCALE = (
    rf"\({GAP}(?:in )?(?:{CURRENCY}{GAP})?(?:in )?(?P<stated>{'|'.join(list(UNITS)[:4])})(?: of)?(?: {CURRENCY})?\)"
)
SCALE_BEFORE = re.compile(rf"{STATED_SCALE} *[:=|] *$", re.IGNORECASE)
DIGITS = r"(?:\d{1,3}(?:[,'\u00a0\u202f]\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
NO_SEPARATORS = str.maketrans("", "", ",'\u00a0\u202f")
FIGURE = re.compile(
    # Dates, times, and digits inside a name are matched only to be passed over. The `(?=` parts only save time.
    r"(?=[^ |,\n])(?:(?:\(?\d{4}-\d\d-\d\d|\(?\d+/\d+/\d+|\d\d?(?::\d\d)+(?!\d)|\d+(?:\.\d+){2,}"
    rf"|(?!{CURRENCY})[^\W\d]\w*(?:\.\d+)*)"
    rf"|(?P<outer>\()?(?:(?<![\w%)])(?P<minus>{MINUS}))?(?:{CURRENCY}{GAP})?(?P<inner>\()?"
    rf"(?:(?<![\w%)])(?P<late_minus>{MINUS}))?(?P<digits>(?>{DIGITS}))(?P<exponent>e[-+]?\d{{1,3}})?"
    rf"(?P<early_close>\))?(?:{GAP}(?=[^|,.\d\n])(?:{CURRENCY}{GAP})?(?P<unit>{UNIT})(?!\w)|(?!\w))"
    rf"(?(early_close)|(?P<close>\))?)(?:{GAP}{STATED_SCALE})?"
    r"|\d[\w.]*)",
    re.IGNORECASE,
)


@lru_cache(maxsize=1000)
def parse_unit(text: str) -> Unit | None:
    """`USD millions`, `$m`, `%`, `bps`, `x`; a currency alone is an amount in ones. None for anything else."""
    rest = re.sub(rf"{CURRENCY}|\b(in|of)\b", "", text, flags=re.IGNORECASE).strip()
    if not rest:
        return Unit("amount", 1) if text.strip() else None
    return next((unit for names, unit in UNITS.items() if re.fullmatch(names, rest, re.IGNORECASE)), None)


def find_figures(text: str) -> Iterator[Figure]:
    for match in FIGURE.finditer(text):
        if not (digits := match["digits"]):
            continue
        number = float(digits.translate(NO_SEPARATORS) + (match["exponent"] or ""))
        opened, closed = match["outer"] or match["inner"], match["early_close"] or match["close"]
        if match["minus"] or match["late_minus"] or (opened and closed):
            number = -number
        start = match.start() + bool(match["outer"] and not closed)
        end = match.end() - bool(closed and not opened and match[0].endswith(")") and not match["stated"])
        near = max(start - 40, 0)
        heading = text.find("(", near, start) >= 0 and SCALE_BEFORE.search(text, near, start)
        unit = match["unit"] or match["stated"] or (heading["stated"] if heading else "")
        yield Figure(text[start:end], number, parse_unit(unit), start, end)
