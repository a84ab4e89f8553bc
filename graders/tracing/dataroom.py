"""A data room, read and indexed once for all the attempts at its task."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tieout.graders.documents.document import Document
from tieout.graders.documents.kinds import suffix_of
from tieout.graders.tracing.index import Index
from tieout.graders.tracing.mentions import mentions_in

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MIN_LINE = 8
MIN_FRAGMENT = 12
"""For a cell or a line that a reader took out. A single word could come from anywhere."""
MAX_LINES = 2000
PRINTED = 5e-6
"""Libraries print six significant digits."""
TIME = r"[\d-]+ [\d:.]+"
TOKEN = re.compile(r"\w+")


class Source(NamedTuple):
    """One file of a data room, as it was read."""

    document: Document
    raw: str | None = None
    """The file itself, where it is text."""
    refusal: str | None = None
    """Why it has no document or only the start of one, where that is no fault of the file's."""


class Dataroom:
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources = sources
        self._lines: dict[str, list[tuple[str, frozenset[str]]]] = {}

    @cached_property
    def index(self) -> Index[str]:
        """Each figure with the path of its source."""
        whole = ((path, source) for path, source in self.sources.items() if not source.refusal)
        found = ((each, path) for path, source in whole for each in mentions_in(source.document))
        return Index([entry for entry in found if entry[0].value])

    def positions_of(self, paths: Sequence[str]) -> NDArray[np.intp]:
        """Where in the index these sources' figures are."""
        return self._is_among(paths)[self._source_numbers].nonzero()[0]

    def find(self, numbers: set[float], paths: Sequence[str]) -> tuple[NDArray[np.intp], set[float]]:
        """The positions of these sources' figures that a tool may print as one of the numbers, and those numbers."""
        import numpy as np

        spellings, positions = self._spellings
        sought = np.fromiter(numbers, dtype=float)
        starts, stops = (spellings.searchsorted(sought * factor) for factor in (1 - PRINTED, 1 + PRINTED))
        owners = np.repeat(np.arange(len(sought)), stops - starts)
        # Each number's run of hits, laid end to end.
        hits = positions[starts[owners] + np.arange(len(owners)) - owners.searchsorted(owners)]
        is_theirs = self._is_among(paths)[self._source_numbers[hits]]
        return hits[is_theirs], set(sought[owners[is_theirs]].tolist())

    def lines_of(self, path: str) -> list[tuple[str, frozenset[str]]]:
        """What a tool may show of a source, each line with its inner words, which are quicker to look for."""
        if path not in self._lines:
            self._lines[path] = [(line, frozenset(TOKEN.findall(line)[1:-1])) for line in self._sample(path)]
        return self._lines[path]

    def has_line(self, path: str, line: str) -> bool:
        """Whether a text file has this whole line, below its first."""
        raw = self.sources[path].raw or ""
        return f"\n{line}\n" in raw or f"\n{line}\r\n" in raw or raw.endswith(f"\n{line}")

    def is_only_in(self, path: str, line: str) -> bool:
        own = self._texts[path]
        return not any(line in text for text in self._texts.values() if text != own)

    def share_copied(self, document: Document) -> float:
        """The share of a document's runs of words that the data room has too."""
        own = _shingles(document.text)
        return len(own & self._shingles) / max(len(own), 1)

    @cached_property
    def _shingles(self) -> set[int]:
        return set().union(*(_shingles(each.document.text) for each in self.sources.values()))

    @cached_property
    def _source_numbers(self) -> NDArray[np.int32]:
        import numpy as np

        numbers = {path: number for number, path in enumerate(self.sources)}
        return np.array([numbers[path] for _, path in self.index.entries], dtype=np.int32)

    @cached_property
    def _spellings(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each figure as 12.5 and as 0.125, since a tool may print 12.5% either way: in order, with their positions."""
        import numpy as np

        both = np.concatenate([self.index.values, [mention.written for mention, _ in self.index.entries]])
        order = np.argsort(both)
        return both[order], order % max(len(self.index.values), 1)

    def _is_among(self, paths: Sequence[str]) -> NDArray[np.bool_]:
        import numpy as np

        return np.array([path in paths for path in self.sources], dtype=bool)

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {path: squeezed(f"{each.raw or ''} {each.document.text}") for path, each in self.sources.items()}

    def _sample(self, path: str) -> list[str]:
        """The lines by which a source is recognised. A table's header and a sheet's name say nothing of its content."""
        document, raw, _ = self.sources[path]
        lines = [line for line in map(squeezed, (raw or "").splitlines()) if len(line) >= MIN_LINE]
        if suffix_of(path) in (".csv", ".tsv"):
            header = squeezed((raw or "").partition("\n")[0])
            lines = [line for line in lines if line != header]
        else:
            # Each tool lays a table out in its own way, so only single cells can be recognised.
            fragments = map(squeezed, re.split(r"\n| \| ", document.text))
            lines += [each for each in fragments if len(each) >= MIN_FRAGMENT and not re.fullmatch(TIME, each)]
        own = list(dict.fromkeys(line[:200] for line in lines))
        # The start, which is what is most often looked at, and an even sample of the rest.
        sample = own[:MAX_LINES] + own[MAX_LINES :: len(own) // MAX_LINES + 1]
        names = squeezed(" ".join([*self.sources, *document.sheets]))
        return [line for line in sample if line not in names]


def squeezed(text: str) -> str:
    return " ".join(text.split())


def _shingles(text: str) -> set[int]:
    """Hashes of each run of four words. Numbers are left out, since each tool formats them in its own way."""
    found = re.findall(r"[^\W\d_]+", text.lower())
    return {hash(run) for run in zip(found, found[1:], found[2:], found[3:], strict=False)}
