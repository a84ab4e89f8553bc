"""Which figure a document gives as its answer, where no name settles that."""

from collections.abc import Sequence

from tieout.graders.checks.number.claims import FAULTS, Candidates, Claim, same_name
from tieout.graders.checks.number.fit import is_another_quantity
from tieout.graders.checks.number.question import Question
from tieout.graders.statements.roles import are_alike
from tieout.graders.statements.statement import Emphasis, Role, Statement

MAX_OTHER_FIGURES = 3
"""Among more of its kind, with nothing to tell them apart, a figure may be there only in passing."""
IN_PASSING = "code cannot tell whether that is the answer or a figure in passing"


def by_conclusion(candidates: Candidates) -> Claim:
    """The claim of a document that has the right figure somewhere, going by what it concludes."""
    question, concluded = candidates.question, _conclusion(candidates.alike)
    values = [
        each
        for each in candidates.right
        if each.role is Role.VALUE
        and not candidates.is_of_another_period(each)
        and not is_another_quantity(each, question)
    ]
    if not values:
        return candidates.faulted() or _on_the_way(candidates, concluded)
    others = [each for each in candidates.alike if each.role is Role.VALUE and candidates.is_rival(each)]
    others = [each for each in others if not candidates.may_be_disowned(each)]
    best = max(reversed(values), key=lambda each: _shared(each, question))
    alike = [each for each in others if are_alike(each.figure, best.figure)]
    if any(each.is_tentative and same_name(each, best) for each in alike):
        return Claim(best, fault=FAULTS[Role.CANDIDATE])
    if final := [each for each in concluded if each.role is Role.VALUE and not candidates.is_rival(each)]:
        return Claim(final[-1] if final[-1] in values else best)
    rival = next((each for each in reversed(concluded) if each in alike), None)
    if rival and rival.figure.start > best.figure.start and _shared(rival, question) >= _shared(best, question):
        return Claim(rival)
    if question.name.words and _shared(best, question) > max((_shared(each, question) for each in alike), default=0):
        return Claim(best)
    is_last = all(each.figure.start < best.figure.start for each in others)
    is_short = len({each.figure.value for each in others}) <= MAX_OTHER_FIGURES
    is_in_passing = best.is_aside and any(each.sentence == best.sentence and not each.is_aside for each in others)
    is_clear = not (rival or is_in_passing) and (is_last if concluded else is_short)
    return Claim(best, doubt="" if is_clear else IN_PASSING)


def nearest(candidates: Candidates) -> Claim:
    """What a document that has the right figure nowhere seems to give in its place."""
    question, alike = candidates.question, candidates.alike
    offered = _conclusion(alike) or [each for each in alike if each.role is not Role.OPERAND] or alike
    expected = question.ends[0].expected
    closest = min(offered, key=lambda each: abs((question.own_figure(each) or 0) - expected), default=None)
    return Claim(closest, is_certain=False)


def _on_the_way(candidates: Candidates, concluded: Sequence[Statement]) -> Claim:
    """The claim where the right figure is only an operand, or what another is compared with."""
    question, right = candidates.question, candidates.right[0]
    if right.role is Role.COMPARISON and question.is_comparison:
        return Claim(right)
    if concluded and right.role is Role.OPERAND and not question.name.words:
        return Claim(concluded[-1])
    return Claim(right, doubt="code cannot tell for what")


def _conclusion(statements: Sequence[Statement]) -> list[Statement]:
    """The figures of the last sentence that is put forward, or of the one that is called the answer."""
    put = [each for each in statements if each.emphasis and each.role not in (Role.OPERAND, Role.COMPARISON)]
    put = [each for each in put if each.emphasis is Emphasis.ANSWER] or put
    return [each for each in put if each.sentence == put[-1].sentence]


def _shared(statement: Statement, question: Question) -> int:
    """How many of the criterion's words it has."""
    return len((statement.name.words | (statement.context - question.name.measures)) & question.words)
