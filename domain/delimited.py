"""The CSV reader. It is copied into readers' sandboxes, so it imports only the standard library.

`csv.Sniffer` takes a decimal comma for the delimiter, and gives up on a title above the header.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

DELIMITERS = ",;\t|"
NUMBER = re.compile(r"[-+($€£ ]*\d[\d.,' ]*[)%€ ]*")
SAMPLE_ROWS = 200


def read_rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """A `csv.reader`. With `strict`, a quote mark that is out of place raises csv.Error."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def delimiter_by_header(lines: Sequence[str], fit: Callable[[list[list[str]]], tuple[int, ...]]) -> str:
    """For a table that must have a header: the one under which `fit` finds the best among the first rows."""
    return max(DELIMITERS, key=lambda delimiter: fit(_sample(lines, delimiter)))


def delimiter_by_shape(lines: Sequence[str]) -> str:
    """For any table: the one that gives most rows the same number of fields, and then most digits their own field."""
    filled = list(islice(filter(str.strip, lines), SAMPLE_ROWS))

    def fit(delimiter: str) -> tuple[int, int]:
        sample = [line for line in filled if delimiter != "," or not _has_only_decimal_commas(line)]
        rows = [fields for fields in _sample(sample, delimiter) if len(fields) > 1]
        numbers = (field for fields in rows for field in fields if NUMBER.fullmatch(field))
        return max(Counter(map(len, rows)).values(), default=0), sum(map(len, numbers))

    # The rarer one is in ordinary text, the earlier it stands here, and it wins a tie.
    best = max("\t;|,", key=fit)
    # A single column is not split at a sign that one or two of its rows happen to hold.
    return best if 2 * fit(best)[0] >= min(sum(map(bool, lines[:SAMPLE_ROWS])), 6) else ","


def _sample(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    try:
        return list(islice(read_rows(lines, delimiter), SAMPLE_ROWS))
    except csv.Error:
        return []


def _has_only_decimal_commas(line: str) -> bool:
    return (";" in line or "\t" in line) and not re.search(r"(?<!\d),|,(?!\d)", line)
