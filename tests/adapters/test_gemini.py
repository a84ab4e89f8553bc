"""Gemini's protocol, as the gateway serves it."""

import json

import pytest
from aiohttp import web

from tests.adapters.test_gateway import HELLO, REQUESTS, gateway_to
from tests.adapters.test_other_providers import serving, vertex_params  # noqa: F401
from tests.doubles import Turn
from tests.provider import failing, in_turn
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.scripted.replies import write_reply
from tieout.domain.usage import Usage

SEARCH = {"tools": [{"googleSearch": {}}]}
BY_URL = {"contents": [{"parts": [{"file_data": {"file_uri": "https://example.com/a.pdf"}}]}]}


def answer(*parts, model="gemini-3.8-flash", **candidate):
    candidate |= {"content": {"role": "model", "parts": list(parts)}, "finishReason": "STOP"}
    counts = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "toolUsePromptTokenCount": 500}
    return lambda _: web.json_response({"candidates": [candidate], "usageMetadata": counts, "modelVersion": model})


async def post(client, method, body):
    headers = {"x-goog-api-key": client.key}
    async with client.http.post(f"/v1beta/models/any/name:{method}", json=body, headers=headers) as reply:
        return reply.status, await reply.json()


@pytest.mark.parametrize(
    ("entry", "params"),
    [
        ({"api": "gemini"}, {"generationConfig": {"seed": 7}}),
        ({"api": (), "id": "gemini/gemini-3.8-flash"}, {"seed": 7}),
    ],
)
async def test_a_request_and_its_reply_pass_through(provider, entry, params):
    stream = PROTOCOLS["gemini"].stream(write_reply("gemini", "m", HELLO, Usage(input=1)) | {"novel": 1})
    provider.script = lambda _: web.Response(body=stream, content_type="text/event-stream")
    config = {"temperature": 0, "topK": 64, "maxOutputTokens": 9000}
    async with gateway_to(provider, **entry, params=params, max_output_tokens=500) as client:
        status, received = await client.post("gemini", stream=True, novel=1, generation_config=config)
    # Pings are blank lines.
    assert (status, received.lstrip()) == (200, stream)
    (seen,) = provider.conversations
    assert seen.request == REQUESTS["gemini"] | {
        "model": entry.get("id", "/scripted").partition("/")[2],
        "stream": True,
        "novel": 1,
        "generationConfig": config | {"maxOutputTokens": 500, "seed": 7},
    }
    assert seen.headers["x-goog-api-key"] == provider.key


async def test_gemini_on_vertex_gets_the_request_as_it_is_with_a_token(provider, vertex_params):  # noqa: F811
    seen = []

    async def handle(request):
        seen.append((request.path.rpartition("/")[2], request.headers["authorization"], await request.json()))
        return web.json_response({"error": {"message": "Not allowed."}}, status=401)

    async with (
        serving(handle) as url,
        gateway_to(provider, (), id="vertex_ai/gemini-3.8-flash", base_url=url, params=vertex_params) as client,
    ):
        await client.post("gemini", novel=1)
    assert seen == [("gemini-3.8-flash:generateContent", "Bearer granted", REQUESTS["gemini"] | {"novel": 1})]
    assert client.statuses == ["denied"]


async def test_a_key_that_litellm_found_is_not_quoted_back(provider, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "found-by-litellm")
    monkeypatch.setattr(provider, "key", None)
    provider.script = failing(400, "API key not valid: found-by-litellm")
    async with gateway_to(provider, (), id="gemini/gemini-3.8-flash") as client:
        _, received = await client.post("gemini")
    assert provider.conversations[0].headers["x-goog-api-key"] == "found-by-litellm"
    assert (client.statuses, "found-by-litellm" in f"{received} {client.calls}") == (["denied"], False)


@pytest.mark.parametrize(
    ("model", "searches", "usd"), [("gemini-3.8-flash", 2, 0.0287875), ("gemini-2.5-pro", 1, 0.03635)]
)
async def test_searches_are_priced_as_google_bills_them(provider, model, searches, usd):
    found = {"webSearchQueries": ["sofr", "", "sofr", "libor"], "groundingChunks": [{"web": {"title": "Rates"}}]}
    provider.script = answer({"text": "It is 4.3%."}, model=model, groundingMetadata=found)
    async with gateway_to(provider, (), web_search=True, id=f"gemini/{model}", price=None) as client:
        await client.post("gemini", **SEARCH)
    assert provider.conversations[0].request["tools"] == SEARCH["tools"]
    assert (client.last.usage, client.last.cost_usd) == (
        Usage(input=1000, output=10, searches=searches),
        pytest.approx(usd),
    )
    (search,) = client.gateway.trajectory.steps[-1].tool_calls
    assert (search.kind, search.arguments, "Rates" in search.result) == ("web", {"queries": ["sofr", "libor"]}, True)


async def test_with_search_off_nothing_reaches_the_web(provider):
    functions = {"function_declarations": [{"name": "look"}]}
    tools = [functions | {"google_search": {}}, {"urlContext": {}}, {"codeExecution": {}}]
    async with gateway_to(provider, "gemini") as client:
        await client.post("gemini", tools=tools)
        refused = [(await post(client, method, BY_URL))[0] for method in ("generateContent", "countTokens")]
    assert [each.request["tools"] for each in provider.conversations] == [[functions]]
    assert (client.last.removed, refused) == (("google_search", "urlContext", "codeExecution"), [400, 400])


async def test_a_search_is_never_translated_into_a_guess(provider):
    async with gateway_to(provider, "chat", web_search=True) as client:
        status, received = await client.post("gemini", **SEARCH)
    assert (status, b"googleSearch" in received, provider.conversations) == (400, True, [])


@pytest.mark.parametrize(("api", "status", "count"), [("gemini", 200, 10), ("chat", 400, None)])
async def test_only_gemini_counts_tokens_and_that_is_no_call(provider, api, status, count):
    async with gateway_to(provider, api) as client:
        code, body = await post(client, "countTokens", {"contents": [{"parts": [{"text": "x" * 40}]}]})
    assert (code, body.get("totalTokens"), client.calls, client.gateway.turned_away) == (status, count, {}, [])


async def test_results_find_their_calls_when_gemini_gave_them_no_ids(provider):
    def call(path):
        return {"functionCall": {"name": "read", "args": {"path": path}}}

    def results(**texts):
        parts = [{"id": id, "name": "read", "response": {"output": text}} for id, text in texts.items()]
        return {"role": "user", "parts": [{"functionResponse": each} for each in parts]}

    provider.script = in_turn(answer(call("a"), call("b")), answer(call("c")), HELLO)
    opening, model = REQUESTS["gemini"]["contents"][0], {"role": "model", "parts": [{"text": "Reading."}]}
    async with gateway_to(provider, "gemini") as client:
        await client.post("gemini")
        await client.post("gemini", contents=[opening, model, results(x="A", y="B")])
        await client.post("gemini", contents=[opening, model, results(x="[masked]", y="B"), model, results(z="C")])
    made = [call for step in client.gateway.trajectory.steps for call in step.tool_calls]
    assert [(call.arguments["path"], call.result) for call in made] == [("a", "A"), ("b", "B"), ("c", "C")]


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "openai"])
async def test_a_side_call_with_a_history_media_and_a_schema_is_translated(serve, name):
    image = {"inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="}}
    contents = [
        {"role": "user", "parts": [{"text": "Look."}, image]},
        {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}, "thoughtSignature": "signed"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": "Seen."}}}]},
    ]
    schema = {"type": "OBJECT", "properties": {"is_stuck": {"type": "BOOLEAN"}}, "required": ["is_stuck"]}
    double = serve(name)
    double.script = in_turn(Turn('{"is_stuck": false}'))
    async with gateway_to(double) as client:
        config = {"responseMimeType": "application/json", "responseJsonSchema": schema, "topK": 64}
        status, body = await post(client, "generateContent", {"contents": contents, "generationConfig": config})
    assert (status, double.refusals) == (200, [])
    assert (PROTOCOLS["gemini"].reply(body).message, client.last.dropped) == ('{"is_stuck": false}', ("top_k",))
    sent = json.dumps(double.asked[0].body)
    assert [each for each in ("iVBORw0KGgo=", "Seen.", "boolean") if each not in sent] == []


async def test_a_stream_that_is_not_of_events_is_turned_away(provider):
    async with gateway_to(provider, "gemini") as client:
        status, body = await post(client, "streamGenerateContent", REQUESTS["gemini"])
    assert (status, "alt=sse" in body["error"]["message"], provider.conversations) == (400, True, [])
