"""Which of a request's parameters go into translation, and which of them do not come out."""

from collections.abc import Iterator
from contextlib import suppress

from tieout.adapters.gateway.protocols.base import load_json
from tieout.domain.records import Json

CONTENT = frozenset(
    {"messages", "input", "contents", "system", "instructions", "system_instruction", "tools", "toolConfig"}
)

# Each setting that changes what a model does, with its names in the providers' protocols.
SETTINGS = {
    "effort": {
        "effort",
        "reasoning_effort",
        "budget_tokens",
        "thinkingBudget",
        "thinkingLevel",
        "thinking_level",
    },
    "temperature": {"temperature"},
    "top_p": {"top_p", "topP"},
    "top_k": {"top_k", "topK"},
    "seed": {"seed", "random_seed"},
    "stop": {"stop", "stop_sequences", "stopSequences"},
    "verbosity": {"verbosity"},
    "max_tokens": {
        "max_tokens",
        "max_completion_tokens",
        "max_output_tokens",
        "maxTokens",
        "maxOutputTokens",
        "num_predict",
    },
    "context_management": {"context_management"},
    "frequency_penalty": {"frequency_penalty"},
    "presence_penalty": {"presence_penalty"},
}

OTHER_PARAMETERS = frozenset(
    {
        "include",
        "output_config",
        "parallel_tool_calls",
        "prompt_cache_key",
        "reasoning",
        "response_format",
        "store",
        "text",
        "thinking",
        "tool_choice",
    }
)


def model_parameters(request: Json) -> Json:
    """Only what is meant for a model. litellm would take other keys, such as `api_base`, as orders to itself."""
    allowed = CONTENT.union(OTHER_PARAMETERS, *SETTINGS.values())
    parameters = {key: value for key, value in request.items() if key in allowed}
    # claude-code's session id is in here, from which litellm makes a key for the provider's cache.
    if isinstance(metadata := request.get("metadata"), dict) and "user_id" in metadata:
        parameters["metadata"] = {"user_id": str(metadata["user_id"])}
    return parameters


def dropped_parameters(asked: Json, sent: object) -> tuple[str, ...]:
    if isinstance(sent, str | bytes):
        with suppress(ValueError):
            sent = load_json(sent)
    if not isinstance(sent, dict):
        return ()
    before, after = set(_keys(asked)), set(_keys(sent))
    return tuple(setting for setting, names in SETTINGS.items() if names & before and not names & after)


def _keys(parameters: Json) -> Iterator[str]:
    for key, value in parameters.items():
        if key not in CONTENT and key not in ("schema", "responseSchema", "responseJsonSchema") and value is not None:
            yield key
            if isinstance(value, dict):
                yield from _keys(value)
