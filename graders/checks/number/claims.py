"""Which figure a document claims for the quantity in question."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from tieout.graders.checks.number.fit import NumberFit, fits_of, is_another_quantity
from tieout.graders.checks.number.question import Question
from tieout.graders.figures.units import are_foreign
from tieout.graders.statements.periods import Agreement, Period, agreement
from tieout.graders.statements.reader import DocumentStatements
from tieout.graders.statements.roles import are_alike, restates
from tieout.graders.statements.stance import SOMEONE_ELSE
from tieout.graders.statements.statement import Emphasis, Role, Statement
from tieout.graders.statements.vocabulary import BALANCES, OTHER_PEOPLE

FAULTS = {Role.CANDIDATE: "only as one of several candidates", Role.DENIED: "only to deny it"}
OTHER_PERIOD, OTHER_QUANTITY = "only for another period", "only for another quantity"


class Claim(NamedTuple):
    """The statement that is to be compared with what is expected."""

    statement: Statement | None
    fault: str = ""
    """Why it earns nothing, whatever its figure."""
    doubt: str = ""
    """Why code cannot tell whether it is the one that is claimed."""
    is_certain: bool = True
    """Whether a wrong one is surely what was given for the quantity, and not only the nearest figure."""


class Rank(NamedTuple):
    """How well a statement answers the question. Lower is better."""

    is_period_unsure: bool
    fit: NumberFit
    period: Agreement
    unshared_words: int
    """Of the criterion's own, which may say more than its label."""


class Candidates:
    """A document's statements that are of the kind in question, set against it."""

    def __init__(self, reading: DocumentStatements, question: Question) -> None:
        self.question = question
        self.alike = [each for each in reading.statements if question.is_of_its_kind(each)]
        self.right = [each for each in self.alike if question.is_right(each) is not False]
        self._is_right = set(self.right)
        self._period = reading.period
        self._paragraphs: dict[int, list[Statement]] = defaultdict(list)
        self._comparisons: dict[int, list[Statement]] = defaultdict(list)
        for each in self.alike:
            self._paragraphs[each.paragraph].append(each)
            if each.role is Role.COMPARISON:
                self._comparisons[each.sentence].append(each)
        self._fits = fits_of(self.alike, question, reading.title)
        named = [each for each in self.alike if self._fits[each] < NumberFit.NONE]
        self._is_change = question.name.is_change or self._is_a_rate_of_change(named)
        self._named = [each for each in named if each.name.is_change == self._is_change]
        self._compared_periods = {each.period for each in reading.statements if each.role is Role.COMPARISON}
        self._foremost = cache(self._find_foremost)
        self._ranks = {each: self._rank(each) for each in self._named if self._stands(each)}
        self.standing = sorted(self._ranks, key=self._ranks.__getitem__)
        """Those that the document may give for the quantity, from the best."""

    def by_name(self) -> Claim | None:
        """The claim of a document that has the right figure somewhere. None where names settle nothing."""
        supports = [each for each in self.standing if each in self._is_right and each.role is not Role.CANDIDATE]
        # One whose sign or digits can be read two ways gives way to one that is plain.
        plain = [each for each in supports if self._fits[each] < NumberFit.PERHAPS and self.question.is_right(each)]
        supports = plain or supports
        supports = [each for each in supports if not self.may_be_disowned(each)] or supports
        rivals = [each for each in self.standing if self.is_rival(each) and not self.may_be_disowned(each)]
        if supports and self._fits[supports[0]] < NumberFit.PERHAPS:
            return self._against(supports, [each for each in rivals if bool(each.upper) == bool(supports[0].upper)])
        for each in self._named:
            if each in self._is_right and each.role in FAULTS and not self.is_of_another_period(each):
                return Claim(each, fault=FAULTS[each.role])
        if rivals and self._is_surely_named(rivals[0]):
            unsettled = next((each for each in self.right if not self._is_something_else(each)), None)
            doubt = f"it also gives {unsettled.figure.text}, and code cannot tell for what" if unsettled else ""
            return Claim(rivals[0], doubt=doubt)
        return self.faulted()

    def faulted(self) -> Claim | None:
        """The claim where every mention of the right figure earns nothing, or else None."""
        faults = [
            FAULTS.get(each.role)
            or (OTHER_PERIOD if self.is_of_another_period(each) else "")
            or (OTHER_QUANTITY if is_another_quantity(each, self.question) else "")
            for each in self.right
        ]
        return Claim(self.right[0], fault=faults[0]) if all(faults) else None

    def in_its_place(self) -> Claim | None:
        """What a document that has the right figure nowhere gives under the name."""
        if not self.standing:
            return None
        tied = [each for each in self.standing if self._ranks[each] == self._ranks[self.standing[0]]]
        concluded = [each for each in tied if each.emphasis is not Emphasis.NONE]
        return Claim((concluded or tied[:1])[-1], is_certain=self._fits[tied[0]] < NumberFit.PERHAPS)

    def is_rival(self, statement: Statement) -> bool:
        """Whether it is wrong, and no rounding or conversion of the right figure."""
        return statement not in self._is_right and not any(_is_the_same(statement, each) for each in self.right[:10])

    def may_be_disowned(self, statement: Statement) -> bool:
        """Whether the author disputes it, or reports it as another's beside a like figure that may be their own."""
        is_anothers = statement.is_attributed and not SOMEONE_ELSE.search(self.question.said)
        return statement.is_questioned or (
            is_anothers and any(self._may_replace(each, statement) for each in self._paragraphs[statement.paragraph])
        )

    def _may_replace(self, other: Statement, statement: Statement) -> bool:
        mine, theirs = other.name, statement.name
        is_own = other.role is Role.VALUE and not other.is_attributed and mine.is_change == theirs.is_change
        is_apart = mine.measures and theirs.measures and mine.measures != theirs.measures
        differs = are_alike(other.figure, statement.figure) and not restates(other.figure, statement.figure)
        return is_own and differs and not is_apart and not self.is_of_another_period(other)

    def is_of_another_period(self, statement: Statement) -> bool:
        return self._when(statement) is Agreement.DIFFERENT

    def _is_a_rate_of_change(self, named: Sequence[Statement]) -> bool:
        """Whether the percentage in question is a change, as `sales rose 13%` is under the label `sales`."""
        unit = self.question.unit
        is_percent = unit.kind == "percent" if unit else {each.figure.kind for each in self.right} == {"percent"}
        percents = [each for each in named if each.figure.kind == "percent" and self._fits[each] < NumberFit.PERHAPS]
        return is_percent and bool(percents) and all(each.name.is_change for each in percents)

    def _stands(self, statement: Statement) -> bool:
        return statement.role not in (Role.DENIED, Role.UNKNOWN) and not self.is_of_another_period(statement)

    def _rank(self, statement: Statement) -> Rank:
        when, unshared = self._when(statement), self.question.words - statement.name.words - self.question.name.words
        return Rank(when >= Agreement.UNSURE, self._fits[statement], when, len(unshared))

    def _when(self, statement: Statement) -> Agreement:
        """How its period agrees with the one in question."""
        if not self.question.period:
            return Agreement.SAME if self._is_present(statement) else Agreement.UNSURE
        sought = self.question.period.resolved(self._period)
        if statement.period:
            found, measures = agreement(statement.period, sought), statement.name.measures
            if found is Agreement.DIFFERENT and measures and measures <= BALANCES and not statement.name.is_change:
                return agreement(statement.period._replace(months=None), sought._replace(months=None))
            return found
        if statement.role is Role.COMPARISON:
            return Agreement.UNSURE
        if any(agreement(each, sought) is Agreement.SAME for each in self._compared_with(statement)):
            return Agreement.DIFFERENT
        if not statement.assumed_period and self._is_past(sought):
            return Agreement.UNSURE
        # What is only assumed cannot contradict.
        return min(agreement(statement.assumed_period or sought, sought), Agreement.UNSURE)

    def _is_past(self, period: Period) -> bool:
        """Whether the document compares with it, so that a figure with no date is likely of a later one."""
        return any(each and agreement(each, period) is Agreement.SAME for each in self._compared_periods)

    def _compared_with(self, statement: Statement) -> list[Period]:
        """The periods of the figures that it is set against, as 185 is in `$185m (FY24: $170m)`."""
        compared = self._comparisons[statement.sentence]
        own = (each for each in compared if same_name(each, statement) and each.figure.start > statement.figure.start)
        return [each.period for each in own if each.period and not each.name.words & OTHER_PEOPLE and each.is_inherited]

    def _is_present(self, statement: Statement) -> bool:
        """With no period asked for: whether it is of the title's, or else first in its row, or else the latest."""
        if statement.role is Role.COMPARISON:
            return self.question.is_comparison
        if statement.period and self._period:
            return agreement(statement.period, self._period) <= Agreement.LIKELY
        leftmost, latest = self._foremost(self._fits[statement])
        if statement.is_in_table:
            return not statement.column or leftmost.get(statement.sentence, math.inf) >= statement.figure.start
        return not (statement.period and any(map(statement.period.is_before, latest)))

    def _find_foremost(self, fit: NumberFit) -> tuple[dict[int, int], set[Period | None]]:
        """Of the statements that fit as well as that: where each row's first starts, and the periods of the rest."""
        peers = [each for each in self._named if self._fits[each] <= fit]
        leftmost = {each.sentence: each.figure.start for each in reversed(peers) if each.is_in_table}
        return leftmost, {each.period for each in peers if not each.is_in_table}

    def _against(self, supports: Sequence[Statement], rivals: Sequence[Statement]) -> Claim:
        best, rank = supports[0], self._ranks[supports[0]]
        rivals = [each for each in rivals if self._fits[each] < NumberFit.PERHAPS and _is_same_kind(each, best)]
        if better := [
            each
            for each in rivals
            if self._ranks[each] < rank or (self._ranks[each] == rank and _comes_first(each, best))
        ]:
            is_settled = self._is_set_against(best, better[0]) and self._fits[better[0]] is NumberFit.EXACT
            return Claim(better[0], doubt="" if is_settled else self._both(best, better[0]))
        # The first of a row counts, unless a period is asked for and its columns give none.
        rows = {each.sentence for each in supports if each.is_in_table and (each.period or not self.question.period)}
        if equal := [
            each
            for each in rivals
            if self._ranks[each] == rank
            and (same_name(each, best) or _is_left_of(best, each))
            and each.sentence not in rows
        ]:
            return self._among([each for each in supports if self._ranks[each] == rank], equal)
        if rank.is_period_unsure and (self.question.period or best.role is Role.COMPARISON):
            return Claim(best, doubt="code cannot tell for which period")
        return Claim(best)

    def _is_set_against(self, right: Statement, rival: Statement) -> bool:
        """Whether the right figure is only under another period's heading, or is what the rival is compared with."""
        if sought := self.question.period:
            is_elsewhere = right.assumed_period and agreement(right.assumed_period, sought) is Agreement.DIFFERENT
            is_compared = right.role is Role.COMPARISON and right.sentence == rival.sentence
            is_there = (own := rival.period or rival.assumed_period) and agreement(own, sought) <= Agreement.LIKELY
            return bool((is_elsewhere or is_compared) and is_there and not right.period)
        is_earlier = right.period and right.period.is_before(rival.period) and _is_left_of(rival, right)
        return not self.question.is_comparison and bool(is_earlier or right.role is Role.COMPARISON)

    def _among(self, supports: Sequence[Statement], rivals: Sequence[Statement]) -> Claim:
        """The claim where the document gives the right figure and another, for what seems the same thing."""
        *earlier, last = sorted([*supports, *rivals], key=lambda each: each.figure.start)
        if last.emphasis >= Emphasis.CONCLUSION and last.sentence != earlier[-1].sentence:
            return Claim(last)
        best = supports[0]
        listed = [each for each in rivals if each.paragraph == best.paragraph and each.period == best.period]
        is_a_list = len({each.figure.value for each in listed if not each.is_in_table and not each.is_inherited}) > 1
        if is_a_list or any(each.is_tentative for each in listed):
            return Claim(best, fault=FAULTS[Role.CANDIDATE])
        return Claim(best, doubt=self._both(best, rivals[0]))

    def _both(self, right: Statement, rival: Statement) -> str:
        is_open = not self.question.period and right.period != rival.period
        return f"it gives both {right.written} and {rival.written}" + ", and the check has no `period`" * is_open

    def _is_surely_named(self, rival: Statement) -> bool:
        """Whether a rival surely has the name. In a table, its row need only fit where the right figure's do not."""
        rank = self._ranks[rival]
        is_beside = rival.is_in_table and all(each.paragraph == rival.paragraph for each in self.right)
        return not rank.is_period_unsure and rank.fit <= (NumberFit.QUALIFIED if is_beside else NumberFit.EXACT)

    def _is_something_else(self, statement: Statement) -> bool:
        """Whether the document surely gives it for another quantity or period."""
        if statement.role is Role.UNKNOWN:
            return False
        is_another_row = statement.row and self._fits[statement] is NumberFit.NONE
        if statement.role is not Role.VALUE or self.is_of_another_period(statement) or is_another_row:
            return True
        has_a_name = statement.name.words and (not statement.is_inherited or self._fits[statement] is NumberFit.NONE)
        # Two names that are both unknown may mean the same.
        is_known = statement.name.measures or self.question.name.measures
        return bool(has_a_name and is_known) or statement.name.is_change != self._is_change


def same_name(one: Statement, other: Statement) -> bool:
    return one.name.words ^ other.name.words <= {"unadjusted", "yoy"}


def _is_the_same(one: Statement, other: Statement) -> bool:
    """Whether one rounds the other, or converts it in one sentence. Another sign or scale is not the same."""
    mine, theirs = one.figure, other.figure
    if are_foreign(mine.currencies, theirs.currencies):
        return one.sentence == other.sentence
    return restates(mine, theirs) and mine.digits != theirs.digits and not one.upper


def _is_same_kind(one: Statement, other: Statement) -> bool:
    """Whether they are of one kind and currency. A bare figure in a sentence may be a percentage as a fraction."""
    if are_foreign(one.figure.currencies, other.figure.currencies):
        return False
    is_open = any(each.figure.is_bare and not each.is_in_table for each in (one, other))
    return is_open or one.figure.kind == other.figure.kind


def _comes_first(one: Statement, other: Statement) -> bool:
    """Whether it precedes the other in one row or sentence, as the base case does the downside."""
    is_a_case = one.name.head == other.name.head and not same_name(one, other) and one.sentence == other.sentence
    return _is_left_of(one, other) or (is_a_case and one.figure.start < other.figure.start)


def _is_left_of(one: Statement, other: Statement) -> bool:
    return one.is_in_table and one.sentence == other.sentence and one.figure.start < other.figure.start
