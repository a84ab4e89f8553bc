"""The sentences that say why a figure has its status."""

import calendar

from tieout.graders.statements.periods import TO_DATE, Period
from tieout.graders.tracing.comparison import Aspect, Fit
from tieout.graders.tracing.fact import Fact
from tieout.graders.tracing.labels import terms
from tieout.graders.tracing.likeness import Likeness
from tieout.graders.tracing.matching import Pairing

NOT_SEEN = "not seen anywhere: no source that was seen has it, and no calculation gives it"
SCALES = {1: "ones", 1e3: "thousands", 1e6: "millions", 1e9: "billions", 1e12: "trillions"}
MAX_LABEL = 80


def for_agreement(claim: Fact, pairing: Pairing) -> str:
    source = pairing.fact
    reason = f"the source has {_described(source)}"
    if pairing.is_judged:
        reason += ", which the judge takes for the same quantity"
    if pairing.fits.get("scale") is Fit.SILENT and claim.is_scale_stated and claim.kind == "amount":
        return f"{reason}, and states no scale"
    return reason


def for_mismatch(claim: Fact, pairing: Pairing, holder: str = "the source") -> str:
    """The reason for a mismatch, which starts with what is wrong: `period: the source has ...`."""
    reason = "; ".join(f"{aspect}: {_difference(aspect, claim, pairing.fact, holder)}" for aspect in pairing.faults)
    return f"{reason}. It also has {_described(pairing.instead)}" if pairing.instead else reason


def for_doubt(claim: Fact, pairing: Pairing) -> str:
    source = pairing.fact
    if pairing.fits["label"] >= Fit.SILENT:
        aspect = pairing.faults[0]
        return f"seen, but cannot be sure of its {aspect}: {_difference(aspect, claim, source)}"
    is_alike = pairing.likeness in (Likeness.UNNAMED, Likeness.PARTLY) and not pairing.instead
    why = "which chance may explain" if is_alike else "which may be another quantity"
    why = "which the judge takes for another quantity" if pairing.is_judged else why
    return f"seen, but cannot be sure: the source has {_described(source)}, {why}"


def for_other_result(pairing: Pairing) -> str:
    return f"seen, but cannot be sure: a calculation gives {_described(pairing.fact)}, which may be another quantity"


def _difference(aspect: Aspect, claim: Fact, source: Fact, holder: str = "the source") -> str:
    if aspect == "period" and source.period:
        claimed = f", not {_period(claim.period)}" if claim.period and not claim.period.back else ""
        return f"{holder} has {source.text} under {_period(source.period)}{claimed}"
    if aspect == "period":
        return f"{holder} gives {source.text} no period that could be read"
    if aspect == "scale":
        scale = SCALES.get(source.scales[0], f"units of {source.scales[0]:g}")
        return f"{holder}'s {source.text} is in {scale}, which makes {source.value:,.15g}"
    if aspect == "sign":
        words = ("a rise", "a fall") if source.is_change else ("positive", "negative")
        return f"{holder} has {_described(source)}, which is {words[source.sign < 0]}"
    if aspect == "currency":
        currency = "dollars" if len(source.currencies) > 3 else " or ".join(sorted(source.currencies))
        return f"{holder}'s {source.text} is in {currency}"
    return f"{holder} has {_described(source)}"


def _described(fact: Fact) -> str:
    label = fact.label if fact.is_in_table else " ".join(fact.label.split()[-12:]).strip(" .,;:")
    parts = [fact.text, f"for '{label[-MAX_LABEL:]}'" if terms(label) else ""]
    return " ".join(
        filter(None, [*parts, f"in {_period(fact.period)}" if fact.period and fact.is_period_stated else ""])
    )


def _period(period: Period) -> str:
    year = str(period.year or "")
    if period.back:
        return "an earlier period"
    length = "the year to date" if period.months == TO_DATE else f"the {period.months} months"
    if period.month and 1 <= period.month <= 12:
        end = f"{calendar.month_name[period.month]} {year}".strip()
        return f"{length} to {end}" if period.months else end
    if period.through and period.months in (3, 6):
        return f"{'Q' if period.months == 3 else 'H'}{period.through // period.months} {year}".strip()
    if period.months and (period.months != 12 or period.is_trailing or not year):
        return f"{length} of {year}" if year else length
    return f"FY{year}" if period.months else year
