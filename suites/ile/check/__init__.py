"""The check `ile`: one of the programmatic rules of Investor's Last Exam, applied to the final message."""

import structlog
from pydantic import ValidationError

from tieout import AttemptRecord, Check, CheckVerdict, Criterion, Task, Ungradable, Unmet
from tieout.domain.records import Json
from tieout.domain.schemas import misfit
from tieout.graders.answer import answer_in
from tieout.suites.ile.check import facts, forecasts, markets, single_tasks
from tieout.suites.ile.check.rule import Rule
from tieout.suites.ile.records import AUTHORS_RULE

RULES: dict[str, type[Rule]] = {
    "required_present": facts.RequiredPresent,
    "numeric_tolerance": facts.NumericTolerance,
    "ratio_relation": facts.RatioRelation,
    "array_record_numeric_tolerance": facts.RecordTolerance,
    "value_in_set": facts.ValueInSet,
    "all_values_in_set": facts.AllValuesInSet,
    "minimum_item_count": facts.MinimumItemCount,
    "arithmetic_relation": facts.ArithmeticRelation,
    "reconciliation": facts.Reconciliation,
    "date_not_after_cutoff": facts.NotAfterCutoff,
    "p0_numeric_alternatives": facts.NumericAlternatives,
    "future_truth/numeric_linear": forecasts.LinearPoint,
    "future_truth/numeric_tolerance": forecasts.PointInTolerance,
    "future_truth/interval_coverage": forecasts.IntervalCoverage,
    "future_truth/interval_sharpness": forecasts.IntervalSharpness,
    "future_truth/p0_interval_score_80": forecasts.IntervalScore,
    "future_truth/multiclass_brier": forecasts.Brier,
    "market/point": markets.ClosingPrice,
    "market/ranking": markets.RankingRule,
    "p0_distinct_assumptions": single_tasks.DistinctAssumptions,
    "p0_fairlife_bridge": single_tasks.FairlifeBridge,
    "p0_meta_derived": single_tasks.DerivedFromPosition,
    "future_truth/p0_revision_direction": single_tasks.RevisionDirection,
    f"{AUTHORS_RULE}/relative_error_band": single_tasks.RelativeErrorBand,
    f"{AUTHORS_RULE}/inside_announced_guidance": single_tasks.InsideGuidance,
    f"{AUTHORS_RULE}/brier_reward": single_tasks.BrierReward,
}

log = structlog.get_logger()


class IleRule(Check):
    rule: str
    parameters: Json = {}
    fits: Json | None = None
    """A JSON Schema. An answer that does not fit it earns nothing."""

    def validate_for(self, task: Task) -> None:
        """Only a warning, since one such rule must not keep the rest of the benchmark from being run."""
        try:
            self._rule()
        except Ungradable as reason:
            log.warning(f"{task.name}: {reason}, so that criterion will stay ungraded.", show=True)

    async def assess(self, criterion: Criterion, record: AttemptRecord) -> CheckVerdict:
        if record.message_refusal:
            raise Ungradable(record.message_refusal)
        if not record.result.final_message.strip():
            raise Unmet("there is no answer")
        rule, answer = self._rule(), answer_in(record.result.final_message)
        if self.fits and (fault := misfit(answer, self.fits)):
            raise Unmet(f"the answer does not fit the task's schema {fault}")
        return rule.apply(answer if isinstance(answer, dict) else {"answer_summary": str(answer)})

    def _rule(self) -> Rule:
        name = f"{self.rule}/{self.parameters.get('type')}" if self.rule == AUTHORS_RULE else self.rule
        if name not in RULES:
            raise Ungradable(f"tieout lacks the rule '{name}'")
        try:
            return RULES[name].model_validate({key: each for key, each in self.parameters.items() if each is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            place = " ".join(map(str, (name, *fault["loc"])))
            raise Ungradable(f"the rule's parameters cannot be used ({place}: {fault['msg']})") from None
