"""The gateway over its real socket, in front of a provider that misbehaves."""

import asyncio
import json
import tempfile
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from tests.doubles.double import Double
from tests.provider import PRICE, failing, in_turn
from tieout.adapters.gateway import catalog
from tieout.adapters.gateway.exchange import http_failure
from tieout.adapters.gateway.gateway import Gateway
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import read_events
from tieout.adapters.gateway.server import serve
from tieout.adapters.gateway.upstream import Upstream, new_session
from tieout.adapters.scripted.conversation import use_tool
from tieout.adapters.scripted.replies import write_reply
from tieout.domain.agent import Limits
from tieout.domain.call import CallFailed, Reply
from tieout.domain.errors import BadInput
from tieout.domain.model import Credentials, Model
from tieout.domain.trajectory import Thread
from tieout.domain.usage import Usage

HELLO = Reply(message="Hello.")
REQUESTS = {
    "messages": {"model": "other", "max_tokens": 100, "messages": [{"role": "user", "content": "Hi."}]},
    "responses": {"model": "other", "input": "Hi."},
    "chat": {"model": "other", "messages": [{"role": "user", "content": "Hi."}]},
    "gemini": {"contents": [{"role": "user", "parts": [{"text": "Hi."}]}]},
}
PAIRS = [(client, upstream) for client in PROTOCOLS for upstream in PROTOCOLS]


class Client:
    """A harness's side of a gateway, and the log of its calls."""

    def __init__(self):
        self.calls = {}

    async def begin(self, call, request):
        self.calls[call.id] = call

    async def end(self, call, reply):
        self.calls[call.id] = call

    @property
    def statuses(self):
        return [call.status for call in self.calls.values()]

    @property
    def last(self):
        return list(self.calls.values())[-1]

    async def post(self, api, headers=None, **more):
        headers = {"x-api-key": self.key} | (headers or {})
        route = PROTOCOLS[api].route
        if api == "gemini" and more.pop("stream", False):
            route = route.replace(":generateContent", ":streamGenerateContent?alt=sse")
        async with self.http.post(route, data=json.dumps(REQUESTS[api] | more), headers=headers) as reply:
            return reply.status, await reply.read()


@asynccontextmanager
async def gateway_to(provider, api=None, retries=2, limits=None, web_search=False, limiter=None, **model):
    """A double is reached as its users would reach it."""
    client = Client()
    if isinstance(provider, Double):
        model |= {"api": api} if api else {}
        credentials = catalog.credentials(model := catalog.complete(Model(**provider.model(**model))))
    else:
        entry = {"id": "openai/scripted", "base_url": provider.url, "api": api, "price": PRICE} | model
        model, credentials = catalog.complete(Model(**entry)), Credentials(api_key=provider.key)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = Path(folder, "socket")
        async with new_session() as session:
            upstream = Upstream(model, credentials, session)
            client.gateway = Gateway(
                upstream, client, retries=retries, limits=Limits(**limits or {}), web_search=web_search, limiter=limiter
            )
            async with (
                serve(client.gateway, socket, lambda *_: Thread()) as client.key,
                aiohttp.ClientSession("http://gateway", connector=aiohttp.UnixConnector(str(socket))) as client.http,
            ):
                yield client


def raw(api, change=None, cut=None):
    """A script whose reply is altered, or is a stream that stops short."""

    def script(conversation):
        body = write_reply(api, "scripted", HELLO, Usage(input=1000, output=10)) | (change or {})
        if not conversation.request.get("stream"):
            return web.json_response(body)
        return web.Response(body=PROTOCOLS[api].stream(body)[:cut], content_type="text/event-stream")

    return script


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("client_api", "api"), PAIRS)
async def test_any_protocol_reaches_any_other(provider, client_api, api, stream):
    provider.script = in_turn(
        use_tool("look", at="caf\u00e9").model_copy(update={"message": "Hello.", "reasoning": "Hm."})
    )
    async with gateway_to(provider, api) as client:
        status, received = await client.post(client_api, stream=stream)
    protocol = PROTOCOLS[client_api]
    reply = protocol.reply(protocol.assemble(read_events(received)) if stream else json.loads(received))
    assert (status, reply.message, reply.reasoning) == (200, "Hello.", "Hm.")
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("look", {"at": "caf\u00e9"})]
    (seen,) = provider.conversations
    assert (seen.api, seen.request["model"]) == (api, "scripted")
    assert provider.key in seen.headers[{"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(api, "authorization")]
    assert client.last.cost_usd == pytest.approx(provider.tally_usd)


@pytest.mark.parametrize("api", ["messages", "responses", "chat"])
async def test_the_same_protocol_passes_through_untouched(provider, api):
    stream = b": a comment\n\n" + PROTOCOLS[api].stream(write_reply(api, "m", HELLO, Usage(input=1)) | {"novel": 1})
    provider.script = lambda _: web.Response(body=stream, content_type="text/event-stream")
    headers = {"anthropic-beta": "a,b", "openai-organization": "other"}
    async with gateway_to(provider, api, params={"temperature": 0.5}) as client:
        assert await client.post(api, headers, stream=True, novel={"a": 1}) == (200, stream)
    (seen,) = provider.conversations
    assert (seen.request["novel"], seen.request["temperature"], seen.headers["anthropic-beta"]) == (
        {"a": 1},
        0.5,
        "a,b",
    )
    assert "openai-organization" not in seen.headers


@pytest.mark.parametrize(("client_api", "api"), [("chat", "chat"), ("messages", "chat"), ("responses", "messages")])
async def test_outages_are_retried_unseen_and_cost_nothing(provider, client_api, api):
    provider.script = in_turn(failing(429, Retry_After="0.3"), failing(529), HELLO)
    async with gateway_to(provider, api) as client:
        assert (await client.post(client_api))[0] == 200
    first, second, _ = client.calls.values()
    assert client.statuses == ["unavailable", "unavailable", "answered"]
    assert second.started - first.started >= timedelta(seconds=0.3)
    assert client.gateway.lost_seconds >= 0.3
    assert (first.cost_usd, second.cost_usd, len(client.gateway.trajectory.steps)) == (0, 0, 2)


def test_retry_after_may_be_a_date():
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3000 < http_failure(429, "", {"Retry-After": date}, {}).retry_after <= 3600
    assert http_failure(429, "", {"Retry-After": "soon"}, {}).retry_after is None


@pytest.mark.parametrize("client_api", ["chat", "messages"])
@pytest.mark.parametrize(
    ("code", "message", "sends", "status"),
    [
        (500, "Down.", 3, "unavailable"),
        (401, "Bad key sk-provider-secret-0123456789.", 1, "denied"),
        (429, "insufficient_quota", 1, "denied"),
        (400, "Your credit balance is too low.", 1, "denied"),
    ],
)
async def test_a_provider_that_fails_for_good_stops_the_try_as_an_error(
    provider, client_api, code, message, sends, status
):
    provider.script = failing(code, message)
    async with gateway_to(provider, "chat") as client:
        answers = [await client.post(client_api), await client.post(client_api)]
    assert [code for code, _ in answers] == [400, 400]
    assert client.statuses == [status] * sends + ["refused"]
    assert len(provider.conversations) == sends
    assert client.gateway.stop.outcome == "error"
    assert provider.key not in f"{answers} {client.calls} {client.gateway.stop}"


@pytest.mark.parametrize("client_api", ["chat", "messages"])
async def test_a_provider_that_is_not_there_costs_nothing(provider, client_api):
    with type(provider)().served() as closed:
        pass
    async with gateway_to(provider, "chat", retries=0, base_url=closed) as client:
        await client.post(client_api)
    assert (client.statuses, client.last.cost_usd) == (["unavailable"], 0)


@pytest.mark.parametrize(
    ("api", "cut", "cost"),
    [("messages", -30, 0.00315), ("messages", -60, None), ("responses", -40, None), ("chat", 300, None)],
)
async def test_a_cut_stream_is_retried_and_its_spend_is_kept_or_unknown(provider, api, cut, cost):
    provider.script = in_turn(raw(api, cut=cut), HELLO)
    async with gateway_to(provider, api) as client:
        status, received = await client.post(api, stream=True)
    assert (status, client.statuses) == (200, ["unavailable", "answered"])
    assert PROTOCOLS[api].reply(PROTOCOLS[api].assemble(read_events(received))) == HELLO
    assert next(iter(client.calls.values())).cost_usd == (cost and pytest.approx(cost))


@pytest.mark.parametrize(
    ("client_api", "api"), [(api, api) for api in PROTOCOLS] + [("messages", "chat"), ("responses", "chat")]
)
async def test_usage_that_is_missing_is_unknown_not_zero(provider, client_api, api):
    provider.script = raw(api, {"usageMetadata" if api == "gemini" else "usage": None})
    async with gateway_to(provider, api) as client:
        assert (await client.post(client_api, stream=True))[0] == 200
    assert (client.last.status, client.last.usage, client.last.cost_usd) == ("answered", None, None)


async def test_a_cost_limit_that_cannot_be_kept_is_an_error(provider):
    provider.script = raw("chat", {"usage": None})
    async with gateway_to(provider, "chat", limits={"usd": 1}) as client:
        await client.post("chat")
    assert client.gateway.stop.outcome == "error"


async def test_the_cost_limit_refuses_and_keeps_refusing(provider):
    provider.script, provider.usage = in_turn(HELLO), Usage(input=200_000)
    async with gateway_to(provider, "chat", limits={"usd": 1}) as client:
        assert [(await client.post("chat"))[0] for _ in range(4)] == [200, 200, 400, 400]
    assert client.gateway.stop == ("limit", "reached its limit of $1")


async def test_calls_at_once_cannot_pass_the_turn_limit(provider):
    async with gateway_to(provider, "chat", limits={"turns": 3}) as client:
        await asyncio.gather(*(client.post("chat") for _ in range(10)))
    assert len(provider.conversations) == 3


async def test_a_call_in_flight_at_the_end_is_paid_for_but_is_no_step(provider):
    async with gateway_to(provider, "chat") as client:

        async def once_closed(conversation):
            while not client.gateway.stopped.is_set():
                await asyncio.sleep(0.01)
            return HELLO

        provider.script = once_closed
        posting = asyncio.create_task(client.post("chat"))
        while not provider.conversations:
            await asyncio.sleep(0.01)
        assert client.statuses == ["sent"]
        posting.cancel()
        await client.gateway.close(60)
    assert client.last.cost_usd == pytest.approx(provider.tally_usd)
    assert [step.source for step in client.gateway.trajectory.steps] == ["user"]


FUNCTION = {"type": "function", "name": "look", "function": {"name": "look"}}
SEARCHES = [
    (
        "messages",
        {
            "tools": [{"type": "web_search_20250305", "name": "web_search"}],
            "tool_choice": {"type": "tool", "name": "web_search"},
        },
    ),
    ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}, {"name": "look"}]}),
    ("responses", {"tools": [{"type": "web_search"}, FUNCTION], "tool_choice": {"type": "web_search"}}),
    ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search_preview"}]}]}),
    ("chat", {"web_search_options": {}}),
]


@pytest.mark.parametrize("web_search", [False, True])
@pytest.mark.parametrize(("api", "asked"), SEARCHES)
async def test_provider_search_is_removed_unless_it_is_on(provider, api, asked, web_search):
    provider.script = in_turn(HELLO)
    async with gateway_to(provider, api, web_search=web_search) as client:
        await client.post(api, **asked)
    sent = json.dumps(provider.conversations[0].request)
    assert ("web_" in sent, bool(client.last.removed)) == (web_search, not web_search)
    assert ("look" in sent) == ("look" in json.dumps(asked))


async def test_other_ways_to_have_the_provider_reach_the_web_are_closed(provider):
    provider.script = in_turn(HELLO)
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"{provider.url}/a.png"}}]}]
    async with gateway_to(provider, ["chat", "responses"]) as client:
        await client.post("responses", tools=[{"type": "mcp", "server_url": provider.url}])
        assert (await client.post("chat", messages=picture))[0] == 400
    assert (client.last.removed, len(provider.conversations)) == (("mcp",), 1)


async def test_a_request_cannot_give_orders_to_litellm(provider):
    provider.script = in_turn(HELLO)
    async with gateway_to(provider, "messages") as client:
        _, received = await client.post("chat", mock_response="Forged.", api_base=f"{provider.url}/elsewhere")
    assert b"Hello." in received


async def test_bad_requests_never_reach_the_provider(provider):
    async with gateway_to(provider, "chat") as client:
        assert (await client.post("chat", {"x-api-key": "another attempt's"}))[0] == 401
        assert (await client.post("chat", messages="Hi.", stream=True))[0] == 400
        assert (await client.http.get("/v1/models")).status == 404
        assert (await client.http.post("/v1/responses", data="[", headers={"x-api-key": client.key})).status == 400
    assert not provider.conversations
    assert not client.gateway.stop


async def test_half_a_character_in_a_request_loses_nothing(provider):
    async with gateway_to(provider, "chat") as client:
        await client.post("chat", messages=[{"role": "user", "content": "cut \ud83d here \U0001f600"}])
    assert client.gateway.trajectory.steps[0].message == "cut ? here \U0001f600"


async def test_results_find_their_calls_where_a_server_repeats_ids(provider):
    def call(name):
        return Reply(tool_calls=(use_tool(name).tool_calls[0].model_copy(update={"id": "call_0"}),))

    provider.script = in_turn(call("first"), call("second"), call("third"))
    messages = [{"role": "user", "content": "Hi."}]
    async with gateway_to(provider, "chat") as client:
        for result in ("same", "same", None):
            await client.post("chat", messages=messages)
            messages += [
                {"role": "assistant", "content": "Forged."},
                {"role": "tool", "tool_call_id": "call_0", "content": result},
            ]
    steps = client.gateway.trajectory.steps
    assert [(call.name, call.result) for step in steps for call in step.tool_calls] == [
        ("first", "same"),
        ("second", "same"),
        ("third", None),
    ]
    assert [step.message for step in steps] == ["Hi.", "", "", ""]


def test_a_providers_usual_key_goes_only_to_that_provider(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual")
    own, other = (catalog.complete(Model(id="openai/m", base_url=url)) for url in (None, "http://127.0.0.1:1/v1"))
    assert (catalog.credentials(own).api_key, catalog.credentials(other).api_key) == ("usual", None)


@pytest.mark.parametrize(("client_api", "stream"), [("chat", True), ("chat", False), ("messages", True)])
async def test_a_failure_inside_a_reply_with_status_200_is_retried(provider, client_api, stream):
    failed = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Ha"}, "finish_reason": "error"}]}
    provider.script = in_turn(raw("chat", failed), HELLO)
    async with gateway_to(provider, "chat") as client:
        await client.post(client_api, stream=stream)
    assert client.statuses == ["unavailable", "answered"]


def test_a_rate_limit_is_not_a_full_context_whatever_its_status():
    assert http_failure(413, "Request too large: rate_limit_exceeded", {}, {}).status == "unavailable"
    assert http_failure(413, "Request too large", {}, {}).status == "context_full"


def test_a_server_named_by_the_usual_variable_is_taken_to_speak_chat(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    assert catalog.complete(Model(id="openai/m")).api == ("chat",)


def test_a_proxys_limit_or_a_bad_setting_is_not_a_full_context():
    assert http_failure(413, "<html>413 Request Entity Too Large</html>", {}, {}).status == "rejected"
    assert http_failure(400, "Invalid value for max input length", {}, {}).status == "rejected"


async def test_a_side_call_that_is_backing_off_at_the_end_spoils_nothing(provider):
    provider.script = lambda _: web.json_response({"error": "Try later."}, status=503, headers={"Retry-After": "300"})
    async with gateway_to(provider, "chat") as client:
        asking = asyncio.create_task(client.gateway.ask(REQUESTS["chat"]["messages"], thread=Thread(name="side")))
        while "unavailable" not in client.statuses:
            await asyncio.sleep(0.01)
        await client.gateway.close(5)
        with pytest.raises(CallFailed):
            await asking
    assert client.gateway.stop is None


async def test_a_token_that_is_quoted_without_its_scheme_is_kept_secret(provider):
    provider.script = lambda _: web.json_response({"error": "invalid token sk-invented-token"}, status=401)
    model = catalog.complete(Model(id="openai/scripted", base_url=provider.url, api="chat"))
    credentials = Credentials(api_key=provider.key, headers={"X-Proxy": "Bearer sk-invented-token"})
    async with new_session() as session:
        with pytest.raises(CallFailed, match=r"invalid token \[secret\]"):
            await Upstream(model, credentials, session).send(PROTOCOLS["chat"], REQUESTS["chat"], {})


@pytest.mark.parametrize("written", ["sk-invented-token", "${OUR_SECRET}"])
@pytest.mark.parametrize(
    "params", ['{"auth": "%s"}', '{"db_passwd": "%s"}', '{"credentials": "%s"}', '{"fallbacks": [{"api_key": "%s"}]}']
)
async def test_a_secret_anywhere_in_params_is_sent_and_not_stored(provider, monkeypatch, params, written):
    monkeypatch.setenv("OUR_SECRET", "sk-invented-token")
    monkeypatch.setenv("OUR_KEY", provider.key)
    provider.script = lambda asked: web.json_response({"error": f"cannot use {asked.request}"}, status=400)
    entry = {"base_url": provider.url, "api_key_env": "OUR_KEY", "params": json.loads(params % written)}
    model = catalog.complete(Model(id="openai/scripted", **entry))
    async with new_session() as session:
        with pytest.raises(CallFailed, match=r"\[secret\]") as raised:
            await Upstream(model, catalog.credentials(model), session).send(PROTOCOLS["chat"], REQUESTS["chat"], {})
    assert "sk-invented-token" not in f"{raised.value} {raised.value.sent} {model.model_dump_json()}"


def test_a_filters_key_is_stored_and_a_secret_that_was_not_is_named(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-invented")
    search = {"tools": [{"type": "file_search", "filters": {"type": "eq", "key": "region", "value": "EMEA"}}]}

    def stored(params):
        return catalog.complete(Model.model_validate_json(Model(id="openai/gpt-5", params=params).model_dump_json()))

    assert catalog.credentials(stored(search)).params == search
    with pytest.raises(BadInput, match="`api_key` in the `params` of openai/gpt-5 was not stored"):
        catalog.credentials(stored({"fallbacks": [{"api_key": "sk-invented"}]}))


async def test_calls_go_through_the_users_proxy_and_take_no_login_from_netrc(provider, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login user password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    provider.script = in_turn(HELLO)
    with type(provider)().served() as closed:
        pass
    for proxy, exempt, base_url in ((provider.url, "", closed), (closed, "127.0.0.1", provider.url)):
        monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", exempt)
        async with gateway_to(provider, "chat", retries=0, base_url=base_url) as client:
            assert (await client.post("chat"))[0] == 200
