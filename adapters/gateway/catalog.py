"""What is known of a model from its name: provider, address, protocols, credentials and limits."""

import os
import re
import string
from base64 import b64encode
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from tieout.adapters.gateway.model_table import entry
from tieout.adapters.gateway.prices import with_price
from tieout.domain.errors import BadInput
from tieout.domain.model import HIDDEN, Api, Credentials, Model
from tieout.domain.records import Json
from tieout.domain.variables import TEMPLATE, fill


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
        provider = entry(model).get("litellm_provider") or (model.base_url and "openai")
        if not provider:
            raise BadInput(
                f"'{model.id}' is not a known model. Write it as provider/model, such as "
                "anthropic/claude-sonnet-4-6, or describe it under `models:`."
            )
        provider = {"bedrock_converse": "bedrock"}.get(provider, provider.partition("-")[0])
        model = model.model_copy(update={"id": f"{provider}/{model.id}"})
    found: Json = {}
    if known := PROVIDERS.get(model.provider):
        if model.base_url:
            found["api"] = model.api or (known.compatible_api,)
        else:
            # Only a model with no address of its own is sent the provider's usual key.
            found["base_url"] = os.environ.get(known.base_url_env, "").rstrip("/") or known.base_url
            if "?" in found["base_url"]:
                raise BadInput(
                    f"{known.base_url_env} has a query, which no path can follow. Remove all from the `?` on."
                )
            found["api_key_env"] = model.api_key_env or known.api_key_env
            own_api = ("responses",) if entry(model).get("mode") == "responses" else known.api
            found["api"] = model.api or (own_api if found["base_url"] == known.base_url else (known.compatible_api,))
    elif model.api and not model.base_url:
        raise BadInput(f"{model.id} has `api` but no `base_url`. Add the server's address, or remove `api`.")
    return with_price(model.model_copy(update=found))


def credentials(model: Model) -> Credentials:
    """Reads the model's secrets from the environment."""
    if not model.api:
        from tieout.adapters.gateway.litellm_setup import missing_variables

        if missing := missing_variables(model):
            raise BadInput(f"{model.id} needs credentials. Set {' or '.join(missing)} in the environment.")

    def variable(name: str) -> str:
        if value := os.environ.get(name, "").strip():
            return value
        raise BadInput(f"{model.id} needs the variable {name}, which is not set. Run `export {name}=...` first.")

    def filled(value: Any, key: str = "") -> Any:
        if value == HIDDEN:
            lost = f"`{key}` in the `params` of {model.id} was not stored, since its name marks a secret"
            raise BadInput(f"{lost}. Put the sweep's file back.")
        if isinstance(value, str) and (template := TEMPLATE.fullmatch(value)):
            return variable(template[1]) if template[2] is None else fill(value, os.environ)
        if isinstance(value, dict):
            return {name: filled(each, name) for name, each in value.items()}
        return list(map(filled, value)) if isinstance(value, list) else value

    if model.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", model.api_key_env):
        raise BadInput(f"api_key_env of {model.id} must name an environment variable, not hold the key itself.")
    templates = {name: string.Template(value) for name, value in model.headers.items()}
    params, address = filled(model.params), urlsplit(model.base_url or "")
    login = f"{unquote(address.username or '')}:{unquote(address.password or '')}"
    headers = {"authorization": f"Basic {b64encode(login.encode()).decode()}"} if "@" in address.netloc else {}
    return Credentials(
        api_key=params.get("api_key") or (variable(model.api_key_env) if model.api_key_env else None),
        headers=headers
        | {
            name: template.safe_substitute({each: variable(each) for each in template.get_identifiers()})
            for name, template in templates.items()
        },
        params=params,
    )


def context_window(model: Model) -> int | None:
    return model.context_window or entry(model).get("max_input_tokens")


def can_see(model: Model) -> bool:
    return bool(entry(model).get("supports_vision"))


def max_output_tokens(model: Model) -> int | None:
    return model.max_output_tokens or entry(model).get("max_output_tokens")
