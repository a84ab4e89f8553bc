"""The facts of the sources, found by their names."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from itertools import dropwhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tieout.graders.statements.names import Words
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.index import NEAR, Index
from tieout.graders.tracing.likeness import SILENT
from tieout.graders.tracing.mentions import Mention

MAX_UNDER_A_NAME = 200
"""Facts that are looked at under one name. Only a ledger has more."""
MAX_NAMES, MOST_ALIKE = 500, 8
TOTAL = re.compile(r"(?i)total|$")


class CatalogEntry(NamedTuple):
    mention: Mention
    source: str
    position: int
    """In the index."""


class Catalog:
    """The facts of an index, by name and by column. It leaves out bulk data, which is found only by value."""

    def __init__(self, index: Index[str]) -> None:
        self.entries: dict[Fact, CatalogEntry] = {
            fact: CatalogEntry(mention, source, position)
            for position, (mention, source) in enumerate(index.entries)
            if mention.facts and not mention.facts.is_bulk and (fact := mention.fact).statement
        }
        self._by_name: dict[Words, list[Fact]] = defaultdict(list)
        self._by_term: dict[str, list[Fact]] = defaultdict(list)
        self._columns: dict[object, list[Fact]] = defaultdict(list)
        for fact, (mention, _, _) in sorted(self.entries.items(), key=lambda each: each[1].mention.line):
            self._columns[mention.facts, fact.table, mention.column].append(fact)
        for fact in sorted(self.entries, key=lambda fact: fact.value):
            self._by_name[fact.name - SILENT or fact.name].append(fact)
            for term in fact.name | fact.around:
                self._by_term[term].append(fact)
        counts = Counter(term for name in self._by_name for term in name)
        self._names: dict[str, list[Words]] = defaultdict(list)
        self._names_with: dict[str, list[Words]] = defaultdict(list)
        for name in filter(None, self._by_name):
            self._names[min(name, key=lambda term: (counts[term], term))].append(name)
            for term in name:
                self._names_with[term].append(name)

    def named_in(self, terms: Words) -> Iterator[Fact]:
        """The facts whose whole name is among these terms."""
        for name in (name for term in sorted(terms) for name in self._names.get(term, ()) if name <= terms):
            yield from self._by_name[name][:MAX_UNDER_A_NAME]

    def has_a_row(self, name: Words) -> bool:
        return bool(name) and any(each.is_in_table for each in self._by_name.get(name, ()))

    def like(self, name: Words) -> Iterator[Fact]:
        """The facts whose names are the most like this one."""
        lists = sorted((self._names_with[term] for term in sorted(name) if term in self._names_with), key=len)
        names = dict.fromkeys(each for names in lists[:2] for each in names[:MAX_NAMES])
        for each in nsmallest(MOST_ALIKE, names, key=lambda each: len(each ^ name) - len(each & name)):
            yield from self._by_name[each][:MAX_UNDER_A_NAME]

    def beside(self, fact: Fact) -> list[Fact]:
        """The facts of its table's column, from the top."""
        mention = self.entries[fact].mention if fact.is_in_table and fact in self.entries else None
        return self._columns[mention.facts, fact.table, mention.column][:MAX_UNDER_A_NAME] if mention else []

    def total_below(self, fact: Fact) -> Fact | None:
        below = dropwhile(lambda each: each is not fact, self.beside(fact))
        return next((each for each in below if each.statement and TOTAL.match(each.statement.row)), None)

    def near(self, fact: Fact, terms: Words) -> Iterator[Fact]:
        """The facts of about its size that have all of these terms, in their names or around them."""
        facts = min((self._by_term.get(term, []) for term in terms), key=len)
        start, stop = (bisect_left(facts, fact.value * each, key=lambda e: e.value) for each in (1 / NEAR, NEAR))
        return (facts[at] for at in range(start, stop) if terms <= facts[at].name | facts[at].around)


_catalogs: WeakKeyDictionary[Index[str], Catalog] = WeakKeyDictionary()


def catalog_of(index: Index[str]) -> Catalog:
    """An index's catalog, which is made once for all the attempts at a task, as the index is."""
    if index not in _catalogs:
        _catalogs[index] = Catalog(index)
    return _catalogs[index]
