"""Pass rate, pass@k and pass^k, by the unbiased estimators of arXiv 2107.03374 and 2406.12045."""

from collections.abc import Iterator

import numpy as np

from domain.records import Record
from orchestrator.reports.margins import Floats
from orchestrator.reports.sample import Sample, known, mean, ratio
from orchestrator.reports.statistics import MIN_COVERAGE

MAX_K = 100
ROUNDING = 1e-9


class Passes(Record):
    """A figure is null while an ungraded criterion could change it."""

    pass_rate: float | None
    pass_at_k: dict[int, float | None]
    """The chance that at least one of k attempts at a task passes."""
    pass_hat_k: dict[int, float | None]
    """The chance that all k pass."""


def passes(sample: Sample, threshold: float | None) -> tuple[list[Passes], list[str]]:
    """For each agent, and notes. An attempt passes as its rubric says, or with a score of at least `threshold`."""
    if threshold is None:
        passed = np.array([score and score["passed"] for score in sample.attempts.score], float)
        surely, possibly = passed == 1, sample.counts & (passed != 0)
    else:
        surely, possibly = sample.bounds() >= threshold - ROUNDING
    attempts = sample.task_sums(sample.counts)
    worst, best = sample.task_sums(surely), sample.task_sums(possibly)

    def all_of_k(fewest: Floats, most: Floats) -> Floats:
        low, high = (np.array(list(_all_of_k(each, attempts))).reshape(-1, len(attempts)).T for each in (fewest, most))
        return np.where(low == high, low, np.nan)

    at_k, hat_k = 1 - all_of_k(attempts - best, attempts - worst), all_of_k(worst, best)
    found = [
        Passes(pass_rate=known(hat[0]) if len(hat) else None, pass_at_k=_by_k(at), pass_hat_k=_by_k(hat))
        for at, hat in zip(at_k, hat_k, strict=True)
    ]
    notes = [] if threshold is None else [f"An attempt passes with a score of at least {threshold * 100:g}%."]
    if ((attempts > 0) & (attempts < attempts.max(axis=1, keepdims=True))).any():
        notes.append("pass@k and pass^k leave out the tasks on which an agent has fewer than k counted attempts.")
    return found, notes


def _all_of_k(hits: Floats, attempts: Floats) -> Iterator[Floats]:
    """For k from 1, each agent's mean of C(hits, k) / C(attempts, k), if enough of its tasks have k attempts."""
    chance = np.ones_like(hits)
    for drawn in range(min(int(attempts.max()), MAX_K)):
        chance = chance * ratio(np.maximum(hits - drawn, 0), attempts - drawn)
        enough = (attempts > drawn).sum(axis=1) >= MIN_COVERAGE * (attempts > 0).sum(axis=1)
        yield np.where(enough, mean(chance), np.nan)


def _by_k(values: Floats) -> dict[int, float | None]:
    return {k: known(value) for k, value in enumerate(values, 1)}
