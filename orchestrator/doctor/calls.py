"""What an episode's calls show of a model: dropped parameters, usage, price, caching and search."""

from collections.abc import Sequence

from tieout.adapters.gateway.prices import FROM_PROVIDER
from tieout.domain.call import Call, CallStatus
from tieout.domain.model import Model
from tieout.domain.usage import Usage
from tieout.orchestrator.doctor.findings import Result

REMEDIES = {
    CallStatus.DENIED: "Check the key, the account's balance and the model's `id`.",
    CallStatus.UNAVAILABLE: "Check `base_url`, this machine's network and the provider's status.",
    CallStatus.REJECTED: "Check the model's `api` and `params`, and the `effort`.",
    CallStatus.FILTERED: "Check the filters that are set on the provider's account or deployment.",
    CallStatus.CONTEXT_FULL: "Set `context_window` and `max_output_tokens`, or use a larger model.",
}


def remedy_for(calls: Sequence[Call]) -> str | None:
    return next((REMEDIES[call.status] for call in reversed(calls) if call.status in REMEDIES), None)


def read_calls(model: Model, calls: Sequence[Call], is_capped: bool, search: bool | None) -> dict[str, Result]:
    """`is_capped` says that a limit in USD rests on these figures. `search` is None for a judge, which has none."""
    if not (answered := [call for call in calls if call.status is CallStatus.ANSWERED]):
        return {}
    usages = [call.usage for call in answered if call.usage]
    results = {"parameters": _parameters(answered)}
    if len(usages) < len(answered):
        missing = f"{len(answered) - len(usages)} of {len(answered)} replies gave none"
        return results | {"usage": _unknown_cost(missing, "Have the server report usage", is_capped)}
    total = Usage(**{name: sum(getattr(each, name) for each in usages) for name in Usage.model_fields})
    counts = f"{total.prompt:,} tokens in and {total.completion:,} out, {total.reasoning:,} of them reasoning"
    # A side model's price is reported with its own episode.
    own = [call for call in answered if call.model == model.id] or answered
    results |= {"usage": ("ok", counts), "price": _price(model, own, total, is_capped)}
    if len(answered) > 1:
        results["caching"] = _caching(total)
    return results if search is None else results | {"search": _search(answered, total, search)}


def _parameters(calls: Sequence[Call]) -> Result:
    if dropped := ", ".join(sorted({name for call in calls for name in call.dropped})):
        return "warning", (
            f"translation dropped {dropped}. Use a model whose `api` is the harness's own, or set the provider's own "
            "names for them under `params`."
        )
    return "ok", "none was dropped"


def _price(model: Model, calls: Sequence[Call], total: Usage, is_capped: bool) -> Result:
    if all(call.price_source == FROM_PROVIDER for call in calls):
        return "ok", f"${sum(call.cost_usd or 0 for call in calls):.4f}, from {FROM_PROVIDER}"
    if not model.price:
        return _unknown_cost(f"{model.id} has none", "Give its `price` under `models`", is_capped)
    if any(call.cost_usd is None for call in calls):
        lacking = ", ".join(sorted({rate for call in calls for rate in model.price.lacks(call.usage or total)}))
        return _unknown_cost(
            f"it has no rate for {lacking or 'the tier that served it'}", "Add that to its `price`", is_capped
        )
    rates = (
        f"${model.price.input:g} in and ${model.price.output:g} out for a million tokens, from {calls[0].price_source}"
    )
    return "ok", f"${sum(call.cost_usd or 0 for call in calls):.4f}, at {rates}"


def _unknown_cost(cause: str, remedy: str, is_capped: bool) -> Result:
    if is_capped:
        return "failed", f"{cause}, so the sweep's limit in USD cannot be kept. {remedy}, or remove the limit."
    return "warning", f"{cause}, so costs will be unknown. {remedy}."


def _caching(total: Usage) -> Result:
    if total.cache_read:
        return "ok", f"{total.cache_read:,} of {total.prompt:,} tokens were read from the cache"
    return "warning", (
        "no token was read from the cache, so long attempts may pay for their whole history at each turn. Check that "
        "the provider caches for this model and `api`, or allow for that in the budget."
    )


def _search(calls: Sequence[Call], total: Usage, is_on: bool) -> Result:
    if is_on and total.searches:
        return "ok", f"on, and the provider ran {total.searches}"
    if is_on:
        return "warning", "on, but the provider reported none. Check that the model and the account may search."
    if total.searches:
        return "failed", f"off, but the provider ran {total.searches}. Use a model that does not search by itself."
    removed = ", ".join(sorted({name for call in calls for name in call.removed}))
    return "ok", f"off, and the gateway removed {removed}" if removed else "off"
