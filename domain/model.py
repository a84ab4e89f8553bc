"""A model, and how it is reached."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from domain.records import Json, Record, digest
from domain.usage import Price

Api = Literal["messages", "responses", "chat"]
PACING = {"concurrency", "calls_per_minute", "tokens_per_minute", "stall_seconds"}
"""The settings that decide only when calls are sent."""


def as_list(value: object) -> Sequence[object]:
    """Lets users write one value where several are allowed."""
    return value if isinstance(value, list | tuple) else [value]


def _valid_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?]+(/[^\s?]*)?", url):
        raise ValueError("write it like http://127.0.0.1:8000/v1, with no password or query in it.")
    return url.rstrip("/")


class Model(Record):
    id: str = Field(min_length=1)
    """The name in litellm: provider/model."""
    base_url: Annotated[str, AfterValidator(_valid_address)] | None = None
    api: Annotated[tuple[Api, ...], BeforeValidator(as_list)] = ()
    """The protocols that the upstream speaks. Calls in any other are translated."""
    api_key_env: str | None = None
    revision: str | None = None
    """Names what is being served. Where given, it identifies the model in place of base_url."""
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    params: Json = {}
    headers: dict[str, str] = {}
    price: Price | None = None
    concurrency: PositiveInt | None = None
    """Calls in flight at once. This and the two rates hold for a whole run, over all its workers."""
    calls_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    stall_seconds: PositiveFloat | None = None
    """The longest silence before a call is sent again."""

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        """What the provider itself calls the model."""
        return self.id.partition("/")[2]

    @property
    def version(self) -> str:
        """A digest of what affects replies. Keys and prices do not, and headers mostly carry keys."""
        unrelated: Json = {"api_key_env": None, "price": None, "headers": {}} | dict.fromkeys(PACING)
        return digest(self.model_copy(update=unrelated | ({"base_url": None} if self.revision else {})))

    def described(self) -> Json:
        """For the record, which must hold no key, even one that was typed into a header."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=PACING) | {"headers": sorted(self.headers)}


class Credentials(Record):
    """The secrets for one model. They go from the environment to the gateway, and are never stored."""

    api_key: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
