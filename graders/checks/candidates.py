"""Which of a text's figures are offered as an answer, and whether one is offered only among others."""

import re
from collections.abc import Iterator, Sequence

from graders.figures import Figure, find_figures
from graders.phrases import pattern_for

NEAR = 60
"""How many characters around a figure are looked at."""
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
YEAR = re.compile(r"\(?(19|20)\d\d\)?")
LENGTH_OF_TIME = re.compile(r"[ -](day|week|month|quarter|year)s?\b")
SEPARATOR = re.compile(r"""[\s,;|"'\u2022-]*(?:and\s+)?|\s*[/\u2013\u2014]\s*""")
MOVEMENT = re.compile(
    r"\b(from|by|cut|lower|rais|reduc|increas|revis|adjust(s|ed) (it|the)|restat)[^.\n]*$", re.IGNORECASE
)


def without_emphasis(text: str) -> str:
    """Markdown's marks become spaces, so that every offset still holds."""
    return re.sub(r"[*`]|(?<!\w)_+|_+(?!\w)", lambda marks: " " * len(marks[0]), text)


def offered(text: str) -> Iterator[Figure]:
    """All but list numbers, footnote marks and days of the month."""
    for figure in find_figures(text):
        if len(figure.text) > len("(1)"):
            yield figure
            continue
        before, after = _around(figure, text)
        is_small = re.fullmatch(r"\d\d?", figure.text)
        is_day = is_small and (
            re.match(rf" {MONTH}", after, re.IGNORECASE) or re.search(rf"\b{MONTH} $", before, re.IGNORECASE)
        )
        is_list_number = is_small and re.search(r"(^|\n)[ #]*$", before) and re.match(r"[.)] +\S", after)
        is_footnote = re.fullmatch(r"\(\d\)", figure.text) and re.match(r":| \w", after)
        if not (is_day or is_list_number or is_footnote):
            yield figure


def is_a_time(figure: Figure, text: str) -> bool:
    """A year or a length of time, which is an answer only where it is the expected one."""
    return bool(YEAR.fullmatch(figure.text) or (not figure.unit and LENGTH_OF_TIME.match(text, figure.end)))


def senses(figure: Figure, text: str) -> list[Figure]:
    """Brackets make a figure negative, but in `EBITDA ($41.2m) is lower` they may only be an aside."""
    before = _around(figure, text)[0]
    follows_a_name = re.search(r"[^\W\d] $", before) and not re.search(r"\b(is|was|are|were|be|of|to|at|by) $", before)
    is_aside = (
        figure.unit and figure.text.startswith("(") and not re.search("[-\u2212]", figure.text) and follows_a_name
    )
    return [figure, figure._replace(number=abs(figure.number))] if is_aside else [figure]


def after_label(label: str, figures: Sequence[Figure], text: str) -> list[Figure]:
    """The first figure after each mention of the label, on its line."""
    pattern = rf"(?<![^\W_]){pattern_for(label)}(?![^\W\d_])"
    labelled, following = [], iter(figures)
    figure = next(following, None)
    for mention in re.finditer(pattern, text, re.IGNORECASE):
        while figure and figure.start < mention.end():
            figure = next(following, None)
        if figure and text.find("\n", mention.end(), figure.start) < 0:
            labelled.append(figure)
    return labelled


def is_denied(figure: Figure, text: str) -> bool:
    return bool(re.search(r"(\bnot|n't|\brather than|\binstead of) +$", _around(figure, text)[0]))


def are_alternatives(first: Figure, second: Figure, text: str) -> bool:
    """Whether two neighbours stand as `41.2 or 45.0`, as a range, or in a bare list."""
    if second.start - first.end > NEAR:
        return False
    between = re.sub(r"\([^()]*\)", " ", text[first.end : second.start]).strip(" (")
    if between == "to":
        return not MOVEMENT.search(_around(first, text)[0])
    return bool(SEPARATOR.fullmatch(between) or re.fullmatch(r"[^.\n]{0,15}\bor\b[^.\n]{0,15}", between, re.IGNORECASE))


def _around(figure: Figure, text: str) -> tuple[str, str]:
    return text[max(figure.start - NEAR, 0) : figure.start], text[figure.end : figure.end + NEAR]
