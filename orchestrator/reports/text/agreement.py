"""The agreement between raters as text."""

from collections.abc import Sequence

from tieout.orchestrator.console.terminal import UNKNOWN, print_table
from tieout.orchestrator.reports.agreement import Measures, RaterAgreement


def print_agreement(pairs: Sequence[RaterAgreement]) -> None:
    for pair in pairs:
        print_table(
            [f"{pair.other} against {pair.reference}", "Verdicts", "Agreement", "Kappa", "Precision", "Recall", "F1"],
            [_row("all", pair), *(_row(name, each) for name, each in pair.dimensions.items())],
        )
        print()
        if pair.most_disputed:
            print_table(
                ["Task", "Criterion", "They differ on"],
                ([each.task, each.criterion, f"{each.differ} of {each.verdicts}"] for each in pair.most_disputed),
                text_columns=(0, 1),
            )
            print()


def _row(name: str, it: Measures) -> list[object]:
    shares = it.agreement, it.kappa, it.precision, it.recall, it.f1
    return [name, it.verdicts, *(UNKNOWN if each is None else f"{each:.4f}" for each in shares)]
