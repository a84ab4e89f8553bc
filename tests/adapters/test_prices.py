"""What a call costs, from worked examples."""

import pytest
from aiohttp import web

from tests.adapters.test_gateway import HELLO, gateway_to, raw
from tests.adapters.test_other_providers import serving
from tests.provider import in_turn
from tieout.adapters.gateway import catalog, model_table
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.domain.errors import BadInput
from tieout.domain.model import Model
from tieout.domain.usage import Price, Usage

COUNTS = {"input_tokens": 1000, "output_tokens": 10}


@pytest.mark.parametrize(
    ("model", "api", "usage", "usd"),
    [
        (
            "anthropic/claude-sonnet-4-6",
            "messages",
            Usage(input=1000, cache_read=50_000, cache_write=2000, cache_write_1h=4000, output=500),
            0.057,
        ),
        ("anthropic/claude-sonnet-4-6", "messages", Usage(input=3, cache_write=12_304, output=550), 0.054399),
        ("openai/gpt-5.4", "responses", Usage(input=220_000, cache_read=80_000, output=500, reasoning=1500), 1.185),
        ("openai/gpt-5.4", "chat", Usage(input=272_000), 0.68),
    ],
)
@pytest.mark.parametrize("client_api", PROTOCOLS)
async def test_worked_prices_come_out_whatever_the_harness_speaks(provider, client_api, model, api, usage, usd):
    provider.script, provider.usage = in_turn(HELLO), usage
    async with gateway_to(provider, api, id=model, price=None) as client:
        await client.post(client_api, stream=True)
    assert client.last.usage == usage
    assert client.last.cost_usd == pytest.approx(usd, rel=1e-12)


@pytest.mark.parametrize("client_api", PROTOCOLS)
async def test_the_worked_price_of_a_provider_that_only_litellm_reaches(provider, gemini, client_api):
    cached = [{"type": "text", "text": "Long. " * 5000, "cache_control": {"type": "ephemeral"}}]
    async with gateway_to(provider, (), id="gemini/gemini-2.5-pro", base_url=gemini, price=None) as client:
        status, _ = await client.post(client_api, **({"system": cached} if client_api == "messages" else {}))
    assert (status, client.statuses) == (200, ["answered"])
    assert client.last.cost_usd == pytest.approx(0.205, rel=1e-12)


@pytest.mark.parametrize(
    ("client_api", "api"), [("messages", "chat"), ("responses", "messages"), ("chat", "responses")]
)
async def test_a_reply_that_cannot_be_translated_is_still_paid_for(provider, client_api, api):
    provider.script = raw(api, {"choices": [{"message": 7}], "content": [{"type": "tool_use"}], "output": []})
    async with gateway_to(provider, api, retries=0, needs={"stream": False}) as client:
        await client.post(client_api)
    assert (client.last.status, client.last.cost_usd) == ("unavailable", pytest.approx(0.00315))


@pytest.fixture
async def gemini():
    counts = {"promptTokenCount": 250_000, "cachedContentTokenCount": 200_000, "candidatesTokenCount": 500}
    body = {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}],
        "usageMetadata": counts | {"thoughtsTokenCount": 1500, "totalTokenCount": 252_000},
    }

    async def handle(request):
        return web.json_response(body, status=200 if request.path.endswith("enerateContent") else 404)

    async with serving(handle) as url:
        yield f"{url}/v1beta"


@pytest.mark.parametrize(
    ("model", "api", "said", "usd"),
    [
        ("openai/gpt-5.5", "responses", {"service_tier": "default"}, 0.0053),
        ("openai/gpt-5.5", "responses", {"service_tier": "flex"}, 0.00265),
        ("openai/gpt-5.5", "chat", {"service_tier": "priority"}, 0.01325),
        ("openai/gpt-5.5", "chat", {"service_tier": "scale"}, None),
        ("anthropic/claude-fable-5-1", "messages", {"usage": COUNTS | {"inference_geo": "us"}}, 0.01155),
        ("anthropic/claude-fable-5-1", "messages", {"usage": COUNTS | {"speed": "fast"}}, None),
    ],
)
async def test_a_call_served_in_another_tier_has_that_tiers_price_or_none(provider, model, api, said, usd):
    provider.script = raw(api, said)
    async with gateway_to(provider, api, id=model, price=None) as client:
        await client.post(api)
    assert client.last.cost_usd == (usd and pytest.approx(usd))


def test_a_newer_model_can_share_the_price_of_one_in_the_table():
    known, newer = Model(id="anthropic/claude-sonnet-4-6"), Model(id="anthropic/claude-sonnet-9")
    priced = catalog.complete(newer.model_copy(update={"priced_as": known.id}))
    assert (priced.price, priced.version) == (catalog.complete(known).price, catalog.complete(newer).version)
    with pytest.raises(BadInput, match="the table has no price for 'anthropic/claude-sonnet-8'"):
        catalog.complete(newer.model_copy(update={"priced_as": "anthropic/claude-sonnet-8"}))


@pytest.mark.parametrize("model", ["deepseek/deepseek-v4-pro", "dashscope/qwen-turbo"])
def test_a_price_that_turns_on_the_hour_or_on_thinking_is_unknown(model):
    assert model_table.entry(Model(id=model))["input_cost_per_token"]
    assert catalog.complete(Model(id=model)).price is None


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-9", "openai/gpt-9", "ollama/m1", "together_ai/gpt-5.4"])
def test_a_model_that_the_table_lacks_has_no_price(model):
    assert catalog.complete(Model(id=model)).price is None


def test_searches_are_priced_and_a_missing_rate_is_unknown():
    assert catalog.complete(Model(id="claude-sonnet-4-6")).price.cost(Usage(searches=2)) == pytest.approx(0.02)
    assert Price(input=1, output=2).cost(Usage(input=10**6, reasoning=10**6)) == 3
    assert Price(input=1, output=2).cost(Usage(input=5, cache_write=1)) is None
