"""Scales, percentages, multiples and currencies, and how each is written."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["amount", "percent", "multiple"]
Currencies = frozenset[str]
"""The ISO codes that a sign may stand for. Empty where none is written."""


class Unit(NamedTuple):
    kind: Kind
    factor: float
    """What one of this unit is worth as a plain number."""
    currencies: Currencies = frozenset()


SCALES = {
    r"lakh crores?|tn|trn|trillions?": 1e12,
    r"k|thousands?|tsd\.?|tausend": 1e3,
    r"lakhs?|lacs?": 1e5,
    r"mm?|mn|mln|mio\.?|mil|million(?:s|en)?|millones|milioni": 1e6,
    r"crores?|cr": 1e7,
    r"b|bn|bln|bil|billions?|mrd\.?|mds?|milliard(?:s|en?)?": 1e9,
}
UNITS = {names: Unit("amount", factor) for names, factor in SCALES.items()} | {
    r"cents?|\u00a2|pence": Unit("amount", 1e-2),
    r"percentage[ -]points?|%|\uff05|percent|per cent|prozent|pct|ppts?|pp|pts?": Unit("percent", 1e-2),
    r"bps?|basis[ -]points?": Unit("percent", 1e-4),
    r"x|\u00d7|times": Unit("multiple", 1),
}
ZEROS = r"['\u2019]?000s?"
# `t` is a tonne unless it follows a currency, and `000` is a scale only in a heading.
OTHER_SCALES = {"t": Unit("amount", 1e12), ZEROS: Unit("amount", 1e3), "p|c": Unit("amount", 1e-2)}
MEASURED_IN = r"d|wks?|mos?|mths?|yrs?|[kmgt]wh?|kg|km|[km]t|[km]?(?:boe|bbl)d?|sq(?:ft|m)"
"""Units that leave a figure as it is, and may be written against it: `18mo`, `450MW`."""
SCALE, UNIT = "|".join(SCALES), "|".join(UNITS)

DOLLARS = "USD CAD AUD NZD HKD SGD TWD MXN"
SIGNS = {
    "US$": "USD",
    "U.S.$": "USD",
    "C$": "CAD",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "NT$": "TWD",
    "MX$": "MXN",
    "R$": "BRL",
    "$": DOLLARS,
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "\uffe5": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
    "RMB": "CNY",
    "Rs.": "INR PKR LKR",
    "Rs": "INR PKR LKR",
    "kr": "SEK NOK DKK",
}
CODES = f"{DOLLARS} EUR GBP JPY CNY CHF INR KRW BRL SEK NOK DKK PLN CZK ZAR AED SAR ILS IDR THB MYR PKR LKR RUB"
NAMES = {
    "us dollar": "USD",
    "u.s. dollar": "USD",
    "canadian dollar": "CAD",
    "australian dollar": "AUD",
    "dollar": DOLLARS,
    "euro": "EUR",
    "pounds sterling": "GBP",
    "sterling": "GBP",
    "yen": "JPY",
    "yuan": "CNY",
    "rupee": "INR PKR LKR",
    "swiss franc": "CHF",
}
SPELLINGS = {written.lower(): codes for written, codes in (SIGNS | NAMES | {c: c for c in CODES.split()}).items()}
CURRENCY = f"(?:{'|'.join([*map(re.escape, SIGNS), *CODES.split()])})"
CURRENCY_NAME = f"(?:(?:{'|'.join(map(re.escape, NAMES))})s?)"
ANY_CURRENCY = re.compile(rf"(?<![a-z])(?:{CURRENCY_NAME}(?![a-z])|{CURRENCY}(?:(?<![a-z])|(?![a-z]{{3}})))", re.I)

SPELLED_SCALE = r"thousands?|millions?|billions?|trillions?|lakhs?|crores?"
HEADING_SCALE = re.compile(
    rf"(?<![a-z])(?:{CURRENCY} ?(?:in )?(?P<after>{SCALE}|{ZEROS})|(?P<before>{SCALE}|t(?=EUR)) ?{CURRENCY}"
    rf"|in ?(?P<named>{SPELLED_SCALE}|mm|mn|bn|mio|{ZEROS}))(?!\w)"
    rf"|(?:^|[(\[,] ?)(?P<alone>{SPELLED_SCALE}|mm?|mn|bn|k|(?<!\d,){ZEROS})(?=$|[)\],]| of| except)",
    re.IGNORECASE,
)
HEADING_RATIO = re.compile(r"(?<![\d ]) ?(%)|^(%)|[(\[,] ?(?:in )?(x|bps|pp|percent)[)\]]|\b(bps)\b", re.IGNORECASE)


@lru_cache(maxsize=1000)
def currencies_of(written: str) -> Currencies:
    """The currencies that the most exact sign in a text may stand for: `$ (CAD)` is Canadian."""
    spellings = (each.lower() for each in ANY_CURRENCY.findall(written))
    meant = (frozenset((SPELLINGS.get(each) or SPELLINGS[each[:-1]]).split()) for each in spellings)
    return min(meant, key=len, default=frozenset())


def are_foreign(one: Currencies, other: Currencies) -> bool:
    """Whether both are stated, and cannot be the same currency."""
    return bool(one and other and one.isdisjoint(other))


@lru_cache(maxsize=1000)
def parse_unit(text: str) -> Unit | None:
    """Reads `USD millions`, `$m`, `%`, `bps` or `x`. A currency alone is an amount in ones. None for anything else."""
    rest, currencies = re.sub(r"(?i)\b(in|of)\b", "", ANY_CURRENCY.sub("", text)).strip(), currencies_of(text)
    if not rest:
        return Unit("amount", 1, currencies) if text.strip() else None
    known = (unit for names, unit in (UNITS | OTHER_SCALES).items() if re.fullmatch(names, rest, re.IGNORECASE))
    return next((unit._replace(currencies=currencies) for unit in known), None)


@lru_cache(maxsize=10_000)
def unit_in_heading(text: str) -> Unit | None:
    """The unit of the figures under a heading or caption, such as `Revenue ($m)` or `In thousands of euros`."""
    text = text.replace("_", " ")
    scales = (each for each in HEADING_SCALE.finditer(text) if not re.search(r"\d ?$", text[: each.start()][-2:]))
    if (scale := next(scales, None) or _after_a_year(text)) and (unit := parse_unit(scale[scale.lastindex or 0])):
        factor = 1e3 if scale[0].upper() == "TEUR" else unit.factor
        return Unit("amount", factor, currencies_of(text[max(scale.start() - 20, 0) : scale.end() + 25]))
    if ratio := HEADING_RATIO.search(text):
        return parse_unit(ratio[ratio.lastindex or 0])
    return None


def _after_a_year(text: str) -> re.Match[str] | None:
    """A scale that follows a year. In `2025 £m` it is the column's, where in `25 million EUR` it is one figure's."""
    year = re.search(r"(?:(?<![\d.,])(?:19|20)\d\d|(?:FY|Q)\d\d?) ", text)
    return HEADING_SCALE.match(text, year.end()) if year else None
