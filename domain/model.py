"""A model, and how it is reached."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, PositiveFloat, PositiveInt

from tieout.domain.records import Json, Record, digest
from tieout.domain.usage import Price
from tieout.domain.variables import SECRET_NAME, TEMPLATE

Api = Literal["messages", "responses", "chat", "gemini"]
PACING = {"concurrency", "calls_per_minute", "tokens_per_minute", "stall_seconds"}
"""The settings that decide only when calls are sent."""
UNVERSIONED = {"api_key_env", "headers", "price", "priced_as", "price_source"}
"""The other settings of a model that cannot change a reply. Headers mostly carry keys."""
UNVERSIONED_NEEDS = {"stream", "reports_cost", "cache_breakpoints"}
HIDDEN = "[secret]"


def as_list(value: object) -> Sequence[object]:
    """Lets users write one value where several are allowed."""
    return value if isinstance(value, list | tuple) else [value]


def _valid_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?]+(/[^\s?]*)?", url):
        raise ValueError("write it like http://127.0.0.1:8000/v1, with no password or query in it.")
    return url.rstrip("/")


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


def _without_secrets(value: Any, name: str = "") -> Any:
    if SECRET_NAME.search(name) and not TEMPLATE.fullmatch(str(value)):
        return HIDDEN
    if isinstance(value, dict):
        # In a filter such as {key: region, value: EMEA}, the key is the name of a field.
        plain = {"key"} if "value" in value else ()
        return {key: _without_secrets(each, "" if key in plain else str(key)) for key, each in value.items()}
    return [_without_secrets(each) for each in value] if isinstance(value, list) else value


class Needs(Record):
    """What a provider needs of a request. Whatever is None is left to the gateway's own table of providers."""

    route: Api | None = None
    """The protocol to send calls in. A chat request with no tools still goes as it is to a server that speaks chat."""
    output_limit: PositiveInt | None = None
    """The limit on output tokens to send where the harness sets none."""
    cache_marks: bool | None = None
    """Mark the system prompt and the history for the cache, unless the harness speaks Messages itself."""
    system_first: bool | None = None
    """Join the opening system messages into one, and send later ones as the user's."""
    flat_schemas: bool | None = None
    """Move `oneOf`, `anyOf`, `allOf`, `enum` and `not` from the top of a tool's parameters into its description."""
    anchored_patterns: bool | None = None
    """Move a schema's `pattern` into the description if it lacks `^` or `$`."""
    omit: tuple[str, ...] | None = None
    """Keys to leave out of each request."""
    stream: bool | None = None
    """Stream the replies to translated calls."""
    cache_breakpoints: bool | None = None
    """Mark the end of what a judge's questions share with OpenAI's `prompt_cache_breakpoint`."""
    reports_cost: bool | None = None
    """Take a reply's `usage.cost` as its cost in USD."""


class Model(Record):
    """A model and its settings.

    Its JSON, which is what gets stored, has no secret that was put in `params` or in a variable's address.
    """

    id: str = Field(min_length=1)
    """The model's name in litellm, as `provider/model`."""
    base_url: (
        Annotated[str, AfterValidator(_valid_address), PlainSerializer(without_login, when_used="json")] | None
    ) = None
    """A server of your own. `OPENAI_API_KEY` and `ANTHROPIC_API_KEY` are sent to it only if `api_key_env` says so."""
    api: Annotated[tuple[Api, ...], BeforeValidator(as_list)] = ()
    """The protocols that the server speaks. By default `chat` for `openai/`, and `messages` for `anthropic/`."""
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    revision: str | None = None
    """Identifies what is served, in place of `base_url`. Results then survive a change of address, and a new revision
    gets new attempts."""
    context_window: PositiveInt | None = None
    """The model's context in tokens. The harness is told of it."""
    max_output_tokens: PositiveInt | None = None
    """The most tokens in a reply. The harness is told of it, and each request is capped at it."""
    params: Annotated[Json, PlainSerializer(_without_secrets, return_type=Json, when_used="json")] = {}
    """Added to each request's body, over what the harness set. Write a secret as `${VARIABLE}`; one that you type in is
    used, but not stored."""
    headers: dict[str, str] = {}
    """Added to each request. Write a secret as `${VARIABLE}`."""
    needs: Needs = Needs()
    """What the provider needs of a request, where the gateway does not already know."""
    price: Price | None = None
    """The model's rates. By default, those in litellm's table."""
    priced_as: str | None = None
    """In place of `price`, a model in litellm's table that has the same rates."""
    price_source: str | None = None
    """Where you found `price`, for reports to cite."""
    concurrency: PositiveInt | None = None
    """The most calls in flight at once, over all workers of a run."""
    calls_per_minute: PositiveFloat | None = None
    """The most calls in a minute, over all workers of a run."""
    tokens_per_minute: PositiveFloat | None = None
    """The most input and output tokens in a minute, over all workers of a run. Cache reads do not count."""
    stall_seconds: PositiveFloat | None = None
    """The longest silence before a call is sent again. By default 900 in a stream, and 1800 for a whole reply."""

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        """What the provider itself calls the model."""
        return self.id.partition("/")[2]

    @property
    def version(self) -> str:
        """A digest of the settings that affect replies."""
        unrelated: Json = {key: Model.model_fields[key].default for key in UNVERSIONED | PACING}
        unrelated["needs"] = self.needs.model_copy(update=dict.fromkeys(UNVERSIONED_NEEDS))
        return digest(self.model_copy(update=unrelated | ({"base_url": None} if self.revision else {})))

    def described(self) -> Json:
        """For the record, which must hold no key, even one that was typed into a header."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"price_source", *PACING})
        return settings | {"headers": sorted(self.headers)}


class Credentials(Record):
    """The secrets for one model. They go from the environment to the gateway, and are never stored."""

    api_key: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    params: Json = Field(default={}, repr=False)
    """The model's, with the variables that they name filled in."""
