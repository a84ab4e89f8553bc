"""What each provider needs of a request. A model's own `needs` stand over all that is said here."""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from tieout.adapters.gateway import catalog, model_table
from tieout.domain.model import Api, Model, Needs

USUAL_OUTPUT_LIMIT = 32_000
"""For a model that the table lacks. Every Claude since Claude 4 allows it."""
CLOUDS = ("bedrock", "vertex_ai", "azure_ai")
OPENAIS_OWN = Needs(omit=("store", "prompt_cache_key"))
"""Harnesses send these, which change no reply. Gemini's OpenAI-style API refuses them."""
STREAMING = ("openai", "azure", "anthropic", "gemini", "openrouter", "hosted_vllm", *CLOUDS)


def is_claude(model: Model) -> bool:
    return "claude" in model.id.lower()


def protocols_of(model: Model) -> tuple[Api, ...]:
    """Those in which a harness's requests can go to the model untranslated."""
    is_googles = model.provider == "gemini" or (model.provider == "vertex_ai" and model.name.startswith("gemini"))
    return model.api or (("gemini",) if is_googles else ())


def is_openais(model: Model) -> bool:
    is_listed = model.provider == "openai" and bool(model_table.entry(model))
    return is_listed or model.provider == "azure" or _host(model) == "api.openai.com"


def _reasons_on_responses(model: Model) -> bool:
    entry = model_table.entry(model)
    if model.provider == "azure":
        # A deployment with a name of its own may be of any model.
        return bool(entry.get("supports_reasoning")) and "chat" not in model.name
    reasons = not entry or (entry.get("supports_reasoning") and "chat" not in model.name)
    return is_openais(model) and "responses" in model.api and bool(reasons)


def _caches_at_marks(model: Model) -> bool:
    is_too_old = (
        model.provider == "bedrock" and (entry := model_table.entry(model)) and "supports_prompt_caching" not in entry
    )
    return (is_claude(model) and not is_too_old) or model.api == ("messages",)


def _takes_breakpoints(model: Model) -> bool:
    # The table does not say so of Azure's, but only such models are billed for writing to the cache.
    signs = ("supports_prompt_cache_breakpoint", "cache_creation_input_token_cost")
    return is_openais(model) and not is_claude(model) and any(map(model_table.entry(model).get, signs))


def _host(model: Model) -> str | None:
    return urlsplit(model.base_url or "").hostname


NEEDS: list[tuple[Callable[[Model], bool], Needs]] = [
    # OpenAI and Anthropic refuse such a schema. All get the same one, so that all see the same tool.
    (lambda model: True, Needs(flat_schemas=True)),
    (lambda model: model.provider in STREAMING, Needs(stream=True)),
    # Any other model may be served through its own chat template, and with a grammar made from its tools.
    (lambda model: not is_openais(model) and not is_claude(model), Needs(system_first=True, anchored_patterns=True)),
    # On chat completions, OpenAI refuses tools with reasoning, and keeps no reasoning between tool calls.
    (_reasons_on_responses, Needs(route="responses")),
    (lambda model: "chat" in model.api and model.name.removeprefix("models/").startswith("gemini"), OPENAIS_OWN),
    (_caches_at_marks, Needs(cache_marks=True)),
    # From gpt-5.6 on, only a whole prompt is cached unless a part of it is marked.
    (_takes_breakpoints, Needs(cache_breakpoints=True)),
    (lambda model: model.provider in ("openrouter", "hosted_vllm") and not model.api, Needs(route="chat")),
    (lambda model: model.provider == "openrouter" or _host(model) == "openrouter.ai", Needs(reports_cost=True)),
]
"""Each row that fits a model applies to it."""

REFUSALS = {
    r"use /v1/responses|only supported in v1/responses": Needs(route="responses"),
    r"System message must be at the beginning": Needs(system_first=True),
    r"prompt_cache_breakpoint": Needs(cache_breakpoints=False),
    r"prompt_cache_key": Needs(omit=("prompt_cache_key",)),
    r"(Unknown name|Unrecognized request argument supplied:|property)\W+(store|prompt_cache_key)\b": OPENAIS_OWN,
    r"Pattern must start with": Needs(anchored_patterns=True),
    r"must be verified to stream|perform: bedrock:InvokeModelWithResponseStream|tool use in streaming mode": Needs(
        stream=False
    ),
}
"""What a refusal shows a provider to need, where its model's name did not. A refused request costs nothing."""


def has_known_cost(model: Model) -> bool:
    return bool(model.price or needs_of(model).reports_cost)


def lacking_rates(model: Model) -> list[str]:
    """Those that the model's price will need, since the gateway itself asks Claude to cache."""
    needs = needs_of(model)
    if not (model.price and is_claude(model) and needs.cache_marks) or needs.reports_cost:
        return []
    return [name for name in ("cache_read", "cache_write") if getattr(model.price, name) is None]


def needs_of(model: Model, *refusals: str) -> Needs:
    """What a model needs of a request: by the table, by these refusals, and by its own `needs`."""
    found = [needs for fits, needs in NEEDS if fits(model)]
    if model.api == ("messages",) or (is_claude(model) and model.provider in ("anthropic", *CLOUDS)):
        # With none, Bedrock and litellm stop a reply at 4,096 tokens, thinking included.
        usual = min(USUAL_OUTPUT_LIMIT, (model.context_window or 4 * USUAL_OUTPUT_LIMIT) // 4 or 1)
        found.append(Needs(output_limit=catalog.max_output_tokens(model) or usual))
    found += [needs for words, needs in REFUSALS.items() if any(re.search(words, each) for each in refusals)]
    return Needs(**{name: value for needs in (*found, model.needs) for name, value in needs if value is not None})
