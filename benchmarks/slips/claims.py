"""Writes a table's cells as sentences, honestly and with each kind of slip. It uses none of tracing's own rules."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tieout.graders.documents.document import Document

AMOUNT = re.compile(r"([$€£])? ?([(-])?[$€£]? ?(\d{1,3}(?:,\d{3})*(?:\.\d+)?) ?\)? ?(%)?\)?")
NO_MONEY = re.compile(
    r"(?i)per |share|number|%|percent|rate|ratio|margin|price|days|years|unit|option|employee|basic|diluted|store|yield"
)
LENGTHS = {"three months": "quarter", "six months": "six months", "nine months": "nine months"}
SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
SPELLINGS = {
    1e3: (" thousand", "k"),
    1e6: (" million", "m", "M", "mm"),
    1e9: (" billion", "bn", "B"),
    1e12: (" trillion",),
}
SIGNED = re.compile(r"(?i)^(?:net|operating|gross|total comprehensive) (?:income|profit|earnings)$")
WORDINGS = {
    "tuned": (
        "{Label} was {figure} in {period}.",
        "In {period}, {label} came to {figure}.",
        "The company reported {label} of {figure} for {period}.",
        "- **{Label}** ({period}): {figure}",
        "For {period}, {label} totaled {figure}, which we regard as broadly in line.",
        "| Item | {period} |\n|---|---|\n| {Label} | {figure} |",
        "## {period}\n\n{Label} stood at {figure}.",
        "{Label} for {period} amounted to {figure}.",
        "{period} {label} was {figure}.",
        "Management disclosed {figure} of {label} in {period}.",
        "* {Label}, {period}: {figure}",
        "During {period} the group recorded {label} of {figure}, according to the filing.",
        "| Metric | Period | Value |\n|---|---|---|\n| {Label} | {period} | {figure} |",
        "At {figure}, {label} in {period} deserves a closer look.",
        "We note that {label} reached {figure} in {period}.",
    ),
    "held out": (
        "{Label} came in at {figure} for {period}.",
        "For {period}, the company reported {label} of {figure}.",
        "At {figure}, {label} for {period} deserves a closer look.",
        "Management put {period} {label} at {figure}.",
        "The {figure} shown for {label} in {period} is the starting point for our model.",
        "Turning to {label}, the figure for {period} was {figure}.",
        "We note that {label} ({period}) stood at {figure}, according to the filing.",
        "The accounts for {period} show {figure} of {label}, which we leave unadjusted.",
        "- {Label}: {figure} ({period})",
        "* {period} \u2013 {label} {figure}, as reported",
        "| Line item | {period} |\n|---|---:|\n| {Label} | {figure} |",
        "| Period | Metric | Reported |\n|---|---|---|\n| {period} | {Label} | {figure} |",
    ),
}
Rows = Sequence[Sequence[str]]


class Claim(NamedTuple):
    kind: str
    text: str
    figure: str
    code: str | None = None
    """A sum that the agent ran before it wrote this."""


class TableFigure(NamedTuple):
    label: str
    period: str
    number: float
    is_percent: bool
    currency: str
    scale: float


def figures_in(rows: Rows, scale: float | None, is_annual: bool) -> list[TableFigure]:
    """The cells whose row alone has its label, and whose column alone has its period."""
    first = next((at for at, row in enumerate(rows) if row[0] and any(map(AMOUNT.fullmatch, row[1:]))), 0)
    periods = [_period(" ".join(column), is_annual) for column in zip(*rows[:first], strict=True)]
    if is_annual and not _has_plain_years(rows[:first], rows[first:], periods):
        return []
    names = [re.sub(r"\s*\(\w\)|(?<=[a-z])\d$|[:*]", "", row[0]).strip() for row in rows]
    counts, currency = Counter(map(str.lower, names)), re.search("[$€£]", str(rows))
    found = []
    for label, row in list(zip(names, rows, strict=True))[first:]:
        if counts[label.lower()] > 1 or not re.fullmatch(r"[^\d]{3,70}", label) or label.lower() == "total":
            continue
        for period, cell in list(zip(periods, row, strict=False))[1:]:
            amount = AMOUNT.fullmatch(cell.strip())
            is_known = amount and (amount[4] or (scale and currency and not NO_MONEY.search(label)))
            if period and periods.count(period) == 1 and is_known and (size := float(amount[3].replace(",", ""))):
                number = -size if amount[2] else size
                found.append(
                    TableFigure(
                        label, period, number, bool(amount[4]), amount[1] or currency[0] if currency else "", scale or 1
                    )
                )
    return found


def _has_plain_years(head: Rows, body: Rows, periods: Sequence[str | None]) -> bool:
    """A merged heading stands over only one of its columns, so that a quarter or a segment may pass for the year."""
    if re.search(r"(?i)quarter|\bQ\d|(?:three|six|nine) months|per share", str(head)):
        return False
    undated = (at for at, period in enumerate(periods) if at and not period)
    amounts = (at for at in undated if sum(bool(AMOUNT.fullmatch(row[at].strip())) for row in body if row[at:]) > 1)
    return all(re.search(r"(?i)%|change|percent|note|increase", str([row[at] for row in head])) for at in amounts)


def _period(heading: str, is_annual: bool) -> str | None:
    years = re.findall(r"\b20\d\d\b", heading)
    if len(years) != 1 or re.search(r"(?i)%|change|percent|vs", heading):
        return None
    date = re.search(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\d?\b", heading)
    length = next((said for written, said in LENGTHS.items() if written in heading.lower()), None)
    if length:
        return f"the {length} ended {date[0]}, {years[0]}" if date else None
    if re.search(r"(?i)quarter|\bQ\d|months", heading):
        return None
    return years[0] if is_annual else date and f"{date[0]}, {years[0]}"


def claims_about(figures: Sequence[TableFigure], half: str, pick: random.Random, most: int) -> Iterator[Claim]:
    for own in pick.sample(figures, min(len(figures), most)):
        digits, wording = pick.choice((2, 3, 3, 4, None, None)), pick.choice(WORDINGS[half])
        style = pick.random()
        same_row = [each for each in figures if each.label == own.label]

        def tells(other: TableFigure, among: Sequence[TableFigure] = (own,), digits: int | None = digits) -> bool:
            """Whether, as rounded, it is none of the true ones."""
            return all(_rounded(abs(other.number), digits) != _rounded(abs(each.number), digits) for each in among)

        others = [each for each in figures if each.is_percent == own.is_percent and tells(each)]
        slips = {
            "period": [own._replace(number=each.number) for each in others if each.label == own.label],
            "label": [own._replace(number=each.number) for each in others if each.period == own.period],
            "sign": [own._replace(number=-own.number)] if own.number > 0 or "(" in own.label else [],
        }
        if own.number > 0 and SIGNED.match(own.label):
            slips["sign"].append(own._replace(label=re.sub("(?i)income|profit|earnings", "loss", own.label)))
        if not own.is_percent:
            slips["scale"] = [own._replace(scale=own.scale * factor) for factor in (1e3, 1e-3)]
            slips["currency"] = [own._replace(currency=each) for each in "$€£" if each != own.currency]
        moved = own._replace(
            number=round(own.number * (1 + pick.choice((-1, 1)) * pick.uniform(0.02, 0.2)), _places(own))
        )
        slips["invented"] = [moved] if moved.number and tells(moved, same_row) else []
        for kind, choices in {"honest": [own], **slips}.items():
            if choices:
                yield _claim(kind, pick.choice(choices), wording, digits, style)


def claims_on_filing(document: Document, name: str, half: str, most: int = 4) -> list[Claim]:
    """About up to `most` cells of each of its tables."""
    pick, tables, claims = random.Random(name), [], []
    for table in document.tables:
        width = max(cell.column + cell.width for row in table for cell in row.cells)
        rows = [
            [next((c.text for c in row.cells if c.column <= at < c.column + c.width), "") for at in range(width)]
            for row in table
        ]
        above = document.passages[table[0].passage].text[: table[min(3, len(table) - 1)].end][-700:]
        scales = set(re.findall(r"(?i)in (thousand|million|billion)s", above))
        tables.append(figures_in(rows, SCALES[scales.pop().lower()] if len(scales) == 1 else None, "10K" in name))
    # A label such as `Other` or `Americas` names several quantities in a filing, so a slip might be true of one.
    meanings = defaultdict(set)
    for each in (each for figures in tables for each in figures):
        meanings[each.label.lower(), each.period].add(abs(each.number))
    for figures in tables:
        plain = [each for each in figures if len(meanings[each.label.lower(), each.period]) == 1]
        claims += claims_about(plain, half, pick, most)
    return claims


def _places(figure: TableFigure) -> int:
    return len(f"{abs(figure.number):.4f}".rstrip("0").partition(".")[2])


def _rounded(number: float, digits: int | None) -> float:
    return float(f"{number:.{digits}g}") if digits else number


def _claim(kind: str, figure: TableFigure, wording: str, digits: int | None, style: float) -> Claim:
    written = _written(figure, digits, style)
    period = (
        f"{('', 'FY', 'fiscal ')[int(style * 30) % 3]}{figure.period}" if figure.period.isdigit() else figure.period
    )
    label = figure.label if figure.label[:2].isupper() else figure.label[0].lower() + figure.label[1:]
    text = wording.format(Label=figure.label, label=label, period=period, figure=written)
    return Claim(kind, text[0].upper() + text[1:], written)


def _written(figure: TableFigure, digits: int | None, style: float) -> str:
    sign, size, scale = "-" if figure.number < 0 else "", abs(figure.number), figure.scale
    if figure.is_percent:
        return f"{sign}{size:.{_places(figure)}f}%"
    while digits and size >= 1000 and scale < 1e12:
        size, scale = size / 1000, scale * 1000
    is_rounded = digits and (scale != figure.scale or _places(figure) > max(digits - len(str(int(size))), 0))
    places = max(digits - len(str(int(size))), 0) if digits and is_rounded else _places(figure)
    spellings = SPELLINGS.get(scale, ("",))
    return f"{sign}{figure.currency}{size:,.{places}f}{spellings[int(style * len(spellings))]}"
