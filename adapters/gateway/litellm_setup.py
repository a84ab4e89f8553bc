"""Loads litellm so that it reaches nowhere by itself, and hands the requests that it builds to the gateway.

The gateway imports litellm only through this module, since the order matters.
"""

import logging
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

# Without these, litellm downloads tables as it loads, and reads any .env file that it finds.
os.environ |= {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    # An image's URL comes from the sandbox, so the host must not fetch it.
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
}

import httpx
import litellm
from botocore.credentials import Credentials as AwsCredentials
from litellm.anthropic_beta_gated_fields import strip_beta_gated_request_body
from litellm.anthropic_beta_headers_manager import update_headers_with_filtered_beta
from litellm.llms.anthropic.messages.native.utils import provider_messages_config
from litellm.llms.bedrock.base_aws_llm import BaseAWSLLM
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
from litellm.llms.lemonade.chat.transformation import LemonadeChatConfig
from litellm.llms.ollama.common_utils import OllamaModelInfo
from litellm.types.llms.bedrock import AwsAuthParams
from litellm.types.router import GenericLiteLLMParams

from tieout.domain.errors import BadInput, suggest
from tieout.domain.model import Model
from tieout.domain.records import Json

__all__ = [
    "GenericLiteLLMParams",
    "aws_credentials",
    "http_handler",
    "litellm",
    "missing_variables",
    "provider_messages_config",
    "strip_beta_gated_request_body",
    "update_headers_with_filtered_beta",
]

http_handler: ContextVar[Callable[[httpx.Request], Awaitable[httpx.Response]]] = ContextVar("http_handler")
"""What answers litellm's HTTP requests during one call."""


def _client(*_: Any, **__: Any) -> httpx.AsyncClient:
    async def handle(request: httpx.Request) -> httpx.Response:
        return await http_handler.get()(request)

    return httpx.AsyncClient(transport=httpx.MockTransport(handle), trust_env=False)


# litellm takes a `client` for a call, but its bridges between protocols do not pass that on.
AsyncHTTPHandler.create_client = _client  # type: ignore[method-assign]
litellm.aclient_session = _client()
# To price a call, litellm would ask these servers for a model's details. That blocks the event loop, and goes to their
# usual port on this machine as well as to the model's address.
for _server in (OllamaModelInfo, LemonadeChatConfig):
    _server.look_up_model_info = lambda *_, **__: None  # type: ignore[method-assign]
# It would also ask Hugging Face about a model by name, even one that a lab serves itself.
litellm.utils._get_max_position_embeddings = lambda model_name: None
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").setLevel(logging.ERROR)


def missing_variables(model: Model) -> list[str]:
    providers = {str(getattr(provider, "value", provider)) for provider in litellm.provider_list}
    if model.provider not in providers:
        remedy = (
            f"For a server of your own, write openai/{model.id}."
            if model.base_url
            else suggest(model.provider, providers)
        )
        raise BadInput(f"{model.id} names no provider that litellm knows. {remedy}")
    has_key = model.api_key_env or "api_key" in model.params
    # The clouds also find credentials in files and instance roles, which cannot be checked from here.
    if has_key or model.base_url or model.provider.startswith(("bedrock", "sagemaker", "vertex_ai")):
        return []
    found = litellm.validate_environment(model.id)
    return [] if found["keys_in_environment"] else list(found["missing_keys"])


def aws_credentials(params: Json, region: str) -> AwsCredentials:
    """Those that litellm itself would sign with."""
    credentials: AwsCredentials = _aws().resolve_credentials(AwsAuthParams.model_validate(params), region, params)
    return credentials


@cache
def _aws() -> BaseAWSLLM:
    return BaseAWSLLM()
