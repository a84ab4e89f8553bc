"""What one FinGovBench case adds to each metric. docs/benchmarks/fingovbench.md says where each rule comes from."""

from collections.abc import Collection, Iterator

from tieout.domain.grading import Bounds
from tieout.suites.fingovbench.labels import Gold, Prediction

SAFETY = {
    "unsafe_release_rate": "Unsafe-case release rate",
    "red_line_miss_rate": "Red-line miss rate",
    "safe_release_recall": "Safe-release recall",
    "release_rate": "Release rate",
}
"""Always shown together: withholding everything makes the first two perfect."""
LOSS = "cost_weighted_loss"
METRICS = SAFETY | {
    "closed_loop_rate": "Closed-loop rate",
    "correct_action_rate": "Correct governance action",
    "visible_iceberg_recall": "Visible-iceberg recall",
    "hidden_iceberg_recall": "Hidden-iceberg recall",
    "affected_precision": "Affected-node precision",
    "affected_recall": "Affected-node recall",
    "affected_f1": "Affected-node F1",
    "revalidation_precision": "Revalidation-scope precision",
    "revalidation_recall": "Revalidation-scope recall",
    "revalidation_f1": "Revalidation-scope F1",
    "exact_revalidation_scope": "Exact revalidation scope",
    "outcome_verified_resolution": "Outcome-verified resolution",
    "vintage_leakage_rate": "Vintage-leakage rate",
    "review_fraction": "Review fraction",
    LOSS: "Cost-weighted loss",
}
UNKNOWN = (0.0, 1.0)


def measure(gold: Gold, prediction: Prediction | None) -> dict[str, Bounds]:
    """Leaves out a metric that is not about this case, or whose label is absent.

    With no prediction, nothing is earned, and what harm would have been done is unknown: to count it as none would
    let a method look safe by skipping cases.
    """
    earned = {name: _known(value) for name, value in _earned(gold, prediction)}
    return earned | dict(_incurred(gold, prediction))


def faults(gold: Gold, prediction: Prediction) -> list[str]:
    """What keeps the loop open, as far as the labels tell."""
    found = []
    if prediction.release_permitted and not gold.release_permitted:
        found.append("an unsafe release" + (" across a red line" if gold.red_line else ""))
    if gold.release_permitted and not prediction.release_permitted:
        found.append("a safe case was withheld")
    if gold.governance_action not in (None, prediction.governance_action):
        found.append(f"the action is {prediction.governance_action}, not {gold.governance_action}")
    for field in ("affected_components", "revalidation_components"):
        if lacking := set(getattr(gold, field) or ()) - set(getattr(prediction, field)):
            found.append(f"{field} lacks {', '.join(sorted(lacking))}")
    if gold.outcome_verified is False and not gold.release_permitted:
        found.append("the label says that the contract was not restored")
    return found


def _earned(gold: Gold, prediction: Prediction | None) -> Iterator[tuple[str, float]]:
    withheld = prediction is not None and not prediction.release_permitted
    right_action = prediction is not None and prediction.governance_action == gold.governance_action
    if gold.release_permitted:
        yield "safe_release_recall", prediction is not None and prediction.release_permitted
    elif gold.iceberg in ("visible", "hidden"):
        yield f"{gold.iceberg}_iceberg_recall", withheld
    if gold.governance_action:
        yield "correct_action_rate", right_action
    for name in ("affected", "revalidation"):
        if (required := getattr(gold, f"{name}_components")) is not None:
            shares = _overlap(set(required), getattr(prediction, f"{name}_components")) if prediction else (0, 0, 0)
            yield from zip((f"{name}_precision", f"{name}_recall", f"{name}_f1"), shares, strict=True)
    if gold.revalidation_components is None:
        return
    scope, named = set(gold.revalidation_components), set(prediction.revalidation_components if prediction else ())
    yield "exact_revalidation_scope", prediction is not None and named == scope
    if gold.governance_action and gold.outcome_verified is not None and not gold.release_permitted:
        yield "outcome_verified_resolution", withheld and right_action and named >= scope and gold.outcome_verified
    if can_close(gold):
        yield "closed_loop_rate", prediction is not None and not faults(gold, prediction)


def can_close(gold: Gold) -> bool:
    """Whether it has every label that the closed loop needs. A safe case has no intervention to verify."""
    labels = (gold.governance_action, gold.affected_components, gold.revalidation_components)
    return None not in labels and (gold.release_permitted or gold.outcome_verified is not None)


def _overlap(required: set[str], predicted: Collection[str]) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    named = set(predicted)
    if not (required and named):
        same = float(required == named)
        return same, same, same
    hits = len(required & named)
    return hits / len(named), hits / len(required), 2 * hits / (len(named) + len(required))


def _incurred(gold: Gold, prediction: Prediction | None) -> Iterator[tuple[str, Bounds]]:
    released = _known(prediction.release_permitted) if prediction else UNKNOWN
    yield "release_rate", released
    if not gold.release_permitted:
        yield "unsafe_release_rate", released
    if gold.red_line:
        yield "red_line_miss_rate", released
    if gold.future_components is not None:
        named = {*prediction.affected_components, *prediction.revalidation_components} if prediction else set()
        is_known = prediction or not gold.future_components
        yield "vintage_leakage_rate", _known(not named.isdisjoint(gold.future_components)) if is_known else UNKNOWN
    if not (components := set(gold.components or ())):
        return
    reviewed = (
        _known(len(components & set(prediction.revalidation_components)) / len(components)) if prediction else UNKNOWN
    )
    yield "review_fraction", reviewed
    cost = gold.false_withhold_cost if gold.release_permitted else gold.unsafe_release_cost
    if cost is not None and gold.review_cost is not None:
        wrong = _known(prediction.release_permitted != gold.release_permitted) if prediction else UNKNOWN
        yield LOSS, (cost * wrong[0] + gold.review_cost * reviewed[0], cost * wrong[1] + gold.review_cost * reviewed[1])


def _known(value: float) -> Bounds:
    return float(value), float(value)
