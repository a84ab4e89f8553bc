"""What is known of a model from its name: provider, protocols, price and limits.

The facts come from the table that ships inside litellm, read as a file because importing litellm takes seconds.
"""

import importlib.util
import json
import os
import re
import string
from functools import cache
from pathlib import Path
from typing import NamedTuple

from domain.errors import BadInput
from domain.model import Api, Credentials, Model
from domain.records import Json
from domain.usage import Price


class Provider(NamedTuple):
    base_url: str
    base_url_env: str
    api_key_env: str
    api: tuple[Api, ...]
    compatible_api: Api
    """What another server that is addressed as this provider is taken to speak."""


# The providers that the gateway calls itself. litellm reaches all others.
PROVIDERS = {
    "anthropic": Provider(
        "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ("messages",), "messages"
    ),
    "openai": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", ("responses", "chat"), "chat"),
}


def complete(model: Model) -> Model:
    """The model with its provider, address, protocols and price filled in where they are known."""
    if "/" not in model.id:
        provider = _table().get(model.id, {}).get("litellm_provider") or (model.base_url and "openai")
        if not provider:
            raise BadInput(
                f"'{model.id}' is not a known model. Write it as provider/model, such as "
                "anthropic/claude-sonnet-4-6, or describe it under `models:`."
            )
        provider = {"bedrock_converse": "bedrock"}.get(provider, provider.partition("-")[0])
        model = model.model_copy(update={"id": f"{provider}/{model.id}"})
    found: Json = {"price": model.price or _price(_entry(model))}
    if known := PROVIDERS.get(model.provider):
        if model.base_url:
            found["api"] = model.api or (known.compatible_api,)
        else:
            # Only a model with no address of its own is sent the provider's usual key.
            found["base_url"] = os.environ.get(known.base_url_env, "").rstrip("/") or known.base_url
            found["api_key_env"] = model.api_key_env or known.api_key_env
            own_api = ("responses",) if _entry(model).get("mode") == "responses" else known.api
            found["api"] = model.api or (own_api if found["base_url"] == known.base_url else (known.compatible_api,))
    elif model.api and not model.base_url:
        raise BadInput(f"{model.id} has `api` but no `base_url`. Add the server's address, or remove `api`.")
    return model.model_copy(update=found)


def credentials(model: Model) -> Credentials:
    """Reads the model's secrets from the environment."""
    if not model.api:
        from adapters.gateway.translation import missing_variables

        if missing := missing_variables(model):
            raise BadInput(f"{model.id} needs credentials. Set {' or '.join(missing)} in the environment.")

    def variable(name: str) -> str:
        if value := os.environ.get(name, "").strip():
            return value
        raise BadInput(f"{model.id} needs the variable {name}, which is not set. Run `export {name}=...` first.")

    if model.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", model.api_key_env):
        raise BadInput(f"api_key_env of {model.id} must name an environment variable, not hold the key itself.")
    templates = {name: string.Template(value) for name, value in model.headers.items()}
    return Credentials(
        api_key=variable(model.api_key_env) if model.api_key_env else None,
        headers={
            name: template.safe_substitute({each: variable(each) for each in template.get_identifiers()})
            for name, template in templates.items()
        },
    )


def context_window(model: Model) -> int | None:
    return model.context_window or _entry(model).get("max_input_tokens")


def can_see(model: Model) -> bool:
    return bool(_entry(model).get("supports_vision"))


def max_output_tokens(model: Model) -> int | None:
    return model.max_output_tokens or _entry(model).get("max_output_tokens")


@cache
def _table() -> dict[str, Json]:
    spec = importlib.util.find_spec("litellm")
    assert spec and spec.origin
    table: dict[str, Json] = json.loads(
        Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    )
    return table


def _entry(model: Model) -> Json:
    """Only an exact entry of the model's own provider: a near name would give another model's price."""
    if entry := _table().get(model.id):
        return entry
    entry = _table().get(model.name, {})
    return entry if entry.get("litellm_provider", "").startswith(model.provider) else {}


def _price(entry: Json) -> Price | None:
    # The table writes zero for many models whose price it does not know.
    if not entry.get("input_cost_per_token") or not entry.get("output_cost_per_token"):
        return None

    def rates(tier: str) -> Json:
        def rate(key: str) -> float | None:
            per_token = entry.get(key + tier, entry.get(key))
            return None if per_token is None else round(per_token * 1_000_000, 9)

        fresh = rate("input_cost_per_token")
        # A provider that lists no rate for its cache bills those tokens as input.
        return {
            "input": fresh,
            "output": rate("output_cost_per_token"),
            "cache_read": rate("cache_read_input_token_cost") or fresh,
            "cache_write": rate("cache_creation_input_token_cost") or fresh,
            "cache_write_1h": rate("cache_creation_input_token_cost_above_1hr"),
        }

    tiers = [re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key) for key in entry]
    return Price.model_validate(
        rates("")
        | {
            "above": {int(tier[2]) * 1000: rates(tier[1]) for tier in tiers if tier},
            "search": entry.get("search_context_cost_per_query", {}).get("search_context_size_medium"),
        }
    )
