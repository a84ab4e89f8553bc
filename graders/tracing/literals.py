"""Matches the numbers that are typed into code, which say little of what they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tieout.graders.statements.periods import Period
from tieout.graders.tracing.catalog import catalog_of
from tieout.graders.tracing.comparison import Fit, for_period, is_a_deduction
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.index import Known, matches, namesakes
from tieout.graders.tracing.labels import terms, words
from tieout.graders.tracing.matching import Pairing
from tieout.graders.tracing.mentions import Mention

MAX_PAIRINGS = 12
PROFIT = words("income profit earnings")


class LiteralMatch:
    """What the sources say of a number in code, whose variable can contradict a period, a sign or another row."""

    doubts = ()

    def __init__(self, literal: Mention, known: Known[str], before: int) -> None:
        years = [int(word) for word in literal.label if word.isdigit()]
        claim = Fact(period=Period(years[0]) if len(years) == 1 else None)
        pairings = [Pairing(*each) for each in matches(literal, [known], before)[:MAX_PAIRINGS]]
        for each in pairings:
            source = each.fact
            is_of_another_year = claim.period and source.period and source.period.year not in (None, *years)
            each.instead = for_period(claim, source) if is_of_another_year else None
            each.fits = {"label": Fit.AGREES, "period": Fit.CONTRADICTS if each.instead else Fit.SILENT}
            if literal.label & PROFIT and not (literal.is_negative or "loss" in literal.label) and _is_a_loss(source):
                each.fits["sign"] = Fit.CONTRADICTS
            if named := _row_named_instead(literal, source, known):
                each.fits["label"], each.instead = Fit.CONTRADICTS, named
        self.agreeing = [each for each in pairings if each.worst > Fit.CONTRADICTS]
        self.is_mismatched = bool(pairings and not self.agreeing)
        if not pairings:
            pairings = [Pairing(*each, fits={"label": Fit.DOUBTFUL}) for each in _verbatim(literal, known, before)[:1]]
        self.nearest = None if self.agreeing else next(iter(pairings), None)


def together(literals: Sequence[Mention], known: Known[str], before: int) -> Iterator[tuple[Mention, Mention, str]]:
    """The literals that stand in one row or column of a source. Chance explains one short number, but not two."""
    groups: dict[object, dict[Mention, tuple[Mention, str]]] = defaultdict(dict)
    for literal in literals:
        for mention, path in _verbatim(literal, known, before):
            groups[path, mention.line].setdefault(literal, (mention, path))
            if (table := mention.fact.table) is not None:
                groups[path, table, mention.column].setdefault(literal, (mention, path))
    for group in groups.values():
        if len({each.value for each in group}) > 1:
            yield from ((literal, *found) for literal, found in group.items())


def _row_named_instead(literal: Mention, source: Fact, known: Known[str]) -> Fact | None:
    """Another figure of the source's column that has all of the variable's name, where the source has none of it."""
    name = frozenset(word for word in literal.label if not word.isdigit())
    if not (name and source.is_in_table and source.name):
        return None
    meant = terms("; ".join(sorted(name)))
    if name & words(source.quote) or meant & (source.name | source.around):
        return None
    column = catalog_of(known.index).beside(source)
    return next((each for each in column if name <= words(each.label) and each.number != source.number), None)


def _is_a_loss(fact: Fact) -> bool:
    """Whether it is a negative income. Tax and interest are in brackets too, under names with `income` in them."""
    return fact.sign < 0 and "incom" in fact.name and not is_a_deduction(fact)


def _verbatim(literal: Mention, known: Known[str], before: int) -> list[tuple[Mention, str]]:
    return [each for each in namesakes(literal, known, before) if each[0].written == literal.written]
