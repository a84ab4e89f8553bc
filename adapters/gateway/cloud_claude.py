"""Claude at a cloud, for a harness that speaks Messages. Nothing is translated, but each cloud has its own envelope.

litellm would send such a call from compiled code, which hides the status and sends again unasked. So the gateway takes
the envelope from litellm's rules for that cloud, and the address and credentials from a chat request that is not sent.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tieout.adapters.gateway.litellm_setup import (
    GenericLiteLLMParams,
    provider_messages_config,
    strip_beta_gated_request_body,
    update_headers_with_filtered_beta,
)
from tieout.domain.model import Model
from tieout.domain.records import Json

PROVIDERS = ("bedrock", "bedrock_mantle", "vertex_ai", "azure_ai")
BETAS = "anthropic-beta"


class Envelope(NamedTuple):
    model: str
    """The name under which litellm addresses a chat request to the same place."""
    body: Json
    headers: dict[str, str]


def envelope(model: Model, parameters: Json, headers: Mapping[str, str]) -> Envelope | None:
    """A Messages request in the form of the cloud that serves this Claude. None for any other model."""
    config: Any = model.provider in PROVIDERS and provider_messages_config(model.name, model.provider, model.base_url)
    if not config:
        return None
    asked, settings = json.loads(json.dumps(parameters)), GenericLiteLLMParams(drop_params=True)
    betas = {name: value for name, value in headers.items() if name == BETAS}
    is_invoked = model.provider == "bedrock" and not model.name.startswith(("mantle/", "claude_platform/"))
    if not is_invoked:
        betas = update_headers_with_filtered_beta(betas, model.provider)
    body = config.transform_anthropic_messages_request(model.name, asked.pop("messages"), asked, settings, betas)
    if is_invoked:
        # There, the betas go in the body.
        return Envelope(f"bedrock/invoke/{model.name.removeprefix('invoke/')}", body, {})
    body = strip_beta_gated_request_body(body, betas, drop_params=True, model=model.name, provider=model.provider)
    return Envelope(model.id, dict(body), betas)
