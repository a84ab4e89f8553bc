"""What the commas, points and spaces among digits mean, which in `1.234` only the rest of a document can tell."""

import re
from typing import Literal, NamedTuple

GROUP_MARKS = "'\u2019\u00a0\u202f\u2009"
DIGITS = (
    rf"\d{{1,3}}(?: \d{{3}})+(?:[.,]\d+)?(?![.,]?\d|[-/]\d\d?\b)"
    rf"|\d+(?:[.,]\d+|[{GROUP_MARKS}]\d{{3}}(?!\d))*|(?<![\w.])\.\d+"
)
"""As much as may be one number. It can turn out to be several, as in a line of a CSV file."""

NO_GROUPS = str.maketrans("", "", f" {GROUP_MARKS}")
EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Groups of three, or of two and then three as in India.
WITH_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
WITH_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?")

SAMPLE = 200_000
POINT_SIGNS = re.compile(
    r"(?<=[^\d.,\n#])(?<!# )(?:\d+\.(?:\d\d?|\d{4,})|0\.\d+|\d+,\d{3}[.,]\d+)(?!\.?\d|\.\s+[a-z\d])"
)
COMMA_SIGNS = re.compile(
    r"(?<![\d.,\[])(?:\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2}|(?<![^\s€$£(;|-])\d{1,3},\d\d?|0,\d{3})(?![.,]?[\d\]]|,\w)"
)
COMMA_GROUPS = re.compile(r"\d,\d{3}(?!\d)")
SPACE_GROUPS = re.compile(r"(?<![\d.,])\d{1,3}(?:[\u00a0\u202f\u2009]\d{3}| 0\d\d| \d{3},\d\d?)(?!\d)")
ENGLISH = re.compile(r"\b(?:the|is|are|were|of|and|for|with|revenue|sales|income|debt|cash|costs?)\b", re.IGNORECASE)
CONTINENTAL = re.compile(
    r"\b(?:der|das|und|ist|bei|von|betr(?:ug|ägt)|liegt|umsatz\w*|gewinn|ergebnis|mio|mrd|teur|les?|une|du|est|sont|chiffre"
    r"|résultat|el|los|las|fue|ingresos|ventas|della|ricavi|sono|het|een|omzet|bedroeg|receita|foi)\b|\d ?(?:€|EUR\b)",
    re.IGNORECASE,
)
MAJORITY = 4
"""How many times as often one sign must occur as the other, for the other to be a slip or a quotation."""


class Notation(NamedTuple):
    """How a document writes its numbers."""

    decimal: Literal[".", ","] | None = "."
    """None where the document points both ways."""
    spaces_group: bool | None = None
    """Whether `100 200` is one number. None where nothing shows."""


def notation_of(text: str) -> Notation:
    text = f" {text[:SAMPLE]}"
    points, commas = len(POINT_SIGNS.findall(text)), len(COMMA_SIGNS.findall(text))
    decimal: Literal[".", ","] | None
    if points or commas:
        decimal = "." if points >= MAJORITY * commas else "," if commas >= MAJORITY * points else None
    else:
        foreign = len(CONTINENTAL.findall(text))
        decimal = None if foreign and foreign > len(ENGLISH.findall(text)) else "."
    if decimal == "." and COMMA_GROUPS.search(text):
        return Notation(decimal, spaces_group=False)
    return Notation(decimal, True if SPACE_GROUPS.search(text) else None)


def spellings(digits: str, decimal: str | None) -> list[str]:
    """The numbers that digits may be, as Python writes them: one, two if ambiguous, or none if they are several."""
    digits = digits.translate(NO_GROUPS)
    with_point = [digits.replace(",", "")] if WITH_POINT.fullmatch(digits) else []
    with_comma = [digits.replace(".", "").replace(",", ".")] if WITH_COMMA.fullmatch(digits) else []
    if not EITHER_WAY.fullmatch(digits):
        return with_point or with_comma
    return with_point if decimal == "." else with_comma if decimal == "," else with_point + with_comma
