"""How real providers differ from a server that takes anything, tried from each protocol that harnesses speak."""

import json

import pytest

from tests.adapters.test_gateway import gateway_to
from tests.dialogue import Dialogue
from tests.doubles import DOUBLES, Call, Fault, Turn
from tests.episodes import STALE, cost_of
from tests.provider import in_turn
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.gateway.protocols.base import read_events
from tieout.domain.usage import Price

every_api = pytest.mark.parametrize("api", PROTOCOLS)
CLAUDES = ["anthropic", "azure-claude", "bedrock"]
LONG = "A long and unchanging opening. " * 1000


def looks(*places, **more):
    calls = tuple(Call("look", {"at": place}) for place in places)
    return Turn(f"First I look at {places[0]}, then further.", calls, f"What is there at {places[0]}, and why?", **more)


def spent(client):
    return sum(call.cost_usd for call in client.calls.values())


@every_api
@pytest.mark.parametrize("name", DOUBLES)
async def test_all_that_a_provider_gives_goes_back_to_it_whatever_the_harness_kept(serve, name, api):
    double = serve(name)
    same_again = looks("c")
    double.script = in_turn(looks("a", "b"), same_again, same_again, Turn("So far.", thinking="Hm."), looks("d"))
    async with gateway_to(double) as client:
        dialogue = Dialogue(client, api)
        replies = [await dialogue.turn() for _ in range(5)]
    assert (double.refusals, double.losses) == ([], [])
    assert [[call.arguments["at"] for call in reply.tool_calls] for reply in replies] == [
        *map(list, ["ab", *"cc", "", "d"])
    ]
    assert "".join(replies[0].message.split()) == "FirstIlookata,thenfurther."
    assert all(asked.streamed for asked in double.asked)
    assert double.bills[0].reasoning > 0
    assert spent(client) == cost_of(double)


@pytest.mark.parametrize("name", ["openai", "azure"])
async def test_tools_with_reasoning_go_to_openai_as_responses_and_are_not_stored_there(serve, name):
    double = serve(name)
    async with gateway_to(double) as client:
        await Dialogue(client, "chat", reasoning_effort="high").turn()
    (asked,) = double.asked
    assert (asked.api, asked.body["reasoning"]["effort"], asked.body["store"]) == ("responses", "high", False)
    assert not asked.body["tools"][0]["strict"]


@pytest.mark.parametrize(("name", "model"), [("openai", {"api": "chat"}), ("azure", {"id": "azure/gpt-6.9-ours"})])
async def test_a_route_that_the_name_does_not_show_is_learnt_from_one_refusal(serve, name, model):
    double = serve(name)
    async with gateway_to(double, retries=0, **model) as client:
        dialogue = Dialogue(client, "chat")
        assert [(await dialogue.turn()).message for _ in range(2)] == ["All done."] * 2
    assert [asked.api for asked in double.asked] == ["responses"] * 2
    assert client.statuses.count("rejected") == len(double.refusals) <= 1
    assert not client.gateway.rejection


async def test_a_user_can_say_what_their_own_model_needs(serve):
    double = serve("openai")
    async with gateway_to(double, needs={"route": "chat", "output_limit": 777, "stream": False}) as client:
        await Dialogue(client, "responses", reasoning={"effort": "none"}).turn()
    assert [(asked.api, asked.limit, asked.streamed) for asked in double.asked] == [("chat", 777, False)]


@every_api
@pytest.mark.parametrize("name", DOUBLES)
async def test_a_schema_that_a_provider_would_refuse_is_fitted_and_its_rules_are_kept_in_words(serve, name, api):
    double = serve(name)
    branches = [{"properties": {key: {"type": "string", "pattern": r"\S"}}, "required": [key]} for key in ("url", "id")]
    async with gateway_to(double) as client:
        await Dialogue(client, api, {"type": "object", "oneOf": branches}).turn()
    assert (double.refusals, client.statuses) == ([], ["answered"])
    if name == api == "gemini":
        # It takes any schema under parametersJsonSchema.
        assert double.asked[0].tools["look"]["oneOf"] == branches
        return
    assert list(double.asked[0].tools["look"]["properties"]) == ["url", "id"]
    assert "must also fit" in json.dumps(double.asked[0].body)


@pytest.mark.parametrize("api", ["messages", "responses", "chat"])
async def test_a_template_that_takes_one_system_message_gets_all_of_them(serve, api):
    double = serve("open-weights")
    async with gateway_to(double) as client:
        dialogue = Dialogue(client, api)
        dialogue.history[:0] = [{"role": "system", "content": each} for each in ("One.", "Two.")]
        await dialogue.turn()
        dialogue.history.append({"role": "system", "content": "Three."})
        await dialogue.turn()
    assert (double.refusals, client.statuses) == ([], ["answered"] * 2)
    said = " ".join(double.asked[-1].texts)
    assert said.index("One.") < said.index("Two.") < said.index("Look around.") < said.index("Three.")


@every_api
@pytest.mark.parametrize("name", CLAUDES)
@pytest.mark.parametrize("change", ["tools", "history"])
async def test_thinking_that_a_change_made_void_is_left_out_after_one_free_refusal(serve, name, api, change):
    double = serve(name)
    double.script = in_turn(*map(looks, "abcde"))
    async with gateway_to(double, retries=0) as client:
        dialogue = Dialogue(client, api)
        await dialogue.turn()
        first = len(dialogue.history)
        await dialogue.turn()
        if change == "tools":
            dialogue.schema = dialogue.schema | {"required": ["at"]}
        else:
            del dialogue.history[1:first]
        assert [(await dialogue.turn()).tool_calls[0].arguments["at"] for _ in range(3)] == [*"cde"]
    assert ([STALE in each for each in double.refusals], double.losses) == ([True], [])
    assert (client.statuses.count("rejected"), client.gateway.rejection) == (1, None)
    assert spent(client) == cost_of(double)


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("name", "model"),
    [*((name, {}) for name in CLAUDES), ("bedrock", {"id": "bedrock/global.anthropic.claude-opus-9"})],
)
async def test_claude_is_not_cut_off_at_a_default_limit(serve, name, model, api):
    double = serve(name)
    double.script = in_turn(looks("a", tokens=20_000))
    async with gateway_to(double, **model) as client:
        await Dialogue(client, api).turn()
    assert (client.last.usage.completion, client.gateway.last_turn_was_cut_off) == (20_000, False)


@every_api
@pytest.mark.parametrize("name", DOUBLES)
async def test_a_reply_that_meets_the_output_limit_is_cut_off(serve, name, api):
    double = serve(name)
    double.script = in_turn(Turn("Word. " * 1000))
    async with gateway_to(double, max_output_tokens=100) as client:
        assert (await Dialogue(client, api).turn()).truncated
    assert client.gateway.last_turn_was_cut_off


@every_api
@pytest.mark.parametrize("name", CLAUDES)
async def test_a_reply_that_fills_the_context_is_cut_off(serve, name, api):
    double = serve(name)
    double.script = in_turn(double.faults["model_context_window_exceeded"])
    async with gateway_to(double) as client:
        assert (await Dialogue(client, api).turn()).truncated
    assert client.gateway.last_turn_was_cut_off


@every_api
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("name", "filter"), [(name, each) for name in DOUBLES for each in DOUBLES[name].filters])
async def test_a_filter_is_an_error_after_one_call_whose_cost_is_right_or_unknown(serve, name, filter, stream, api):
    double = serve(name)
    double.script = in_turn(double.filters[filter])
    async with gateway_to(double, needs={"stream": stream}) as client:
        dialogue = Dialogue(client, api, stream=stream)
        await dialogue.turn()
        await dialogue.turn()
    assert (client.statuses, len(double.asked)) == (["filtered", "refused"], 1)
    assert client.gateway.stop.outcome == "error"
    assert "the provider's filter stopped a call" in client.gateway.stop.reason
    assert next(iter(client.calls.values())).cost_usd in (None, cost_of(double))


@pytest.mark.parametrize(("name", "index"), [("open-weights", 0), ("gemini-openai", 0), ("gemini-openai", None)])
async def test_parallel_calls_with_one_index_reach_the_harness_with_one_each(serve, name, index):
    double = serve(name)
    double.script, double.call_index = in_turn(looks("a", "b")), index
    async with gateway_to(double) as client:
        _, received = await client.post("chat", stream=True, tools=[Dialogue(client, "chat")._tool()])
    deltas = [choice["delta"] for event in read_events(received) for choice in event["choices"]]
    calls = [(call["index"], call["function"]["arguments"]) for each in deltas for call in each.get("tool_calls", [])]
    assert calls == [(0, '{"at": "a"}'), (1, '{"at": "b"}')]


@every_api
@pytest.mark.parametrize("name", DOUBLES)
async def test_the_providers_status_decides_the_blame(serve, name, api):
    double = serve(name)
    double.script = in_turn(Fault.OUTAGE, Fault.CUT_STREAM, Fault.CONTEXT_FULL, Fault.FORBIDDEN)
    async with gateway_to(double) as client:
        client.gateway._back_off = _at_once
        dialogue = Dialogue(client, api)
        told = await dialogue.turn()
        await dialogue.turn()
    assert client.statuses == ["unavailable", "unavailable", "context_full", "denied"]
    assert [call.cost_usd for call in client.calls.values()] == [0, None, 0, 0]
    assert {"messages": "prompt is too long", "gemini": "token count exceeds"}.get(
        api, "context_length_exceeded"
    ) in told


async def _at_once(*_):
    return True


@pytest.mark.parametrize("name", [*CLAUDES, "gemini", "gemini-openai"])
async def test_a_429_slows_the_queue_for_as_long_as_the_provider_asks(serve, name):
    class RateLimiter:
        async def enter(self, call_id, tokens):
            return None

        async def leave(self, call_id, sent):
            ends.append((sent.throttled, sent.retry_after))
            return 0

    double, ends = serve(name), []
    double.script = in_turn(Fault.RATE_LIMIT.waiting(38), Turn("Hello."))
    async with gateway_to(double, limiter=RateLimiter()) as client:
        client.gateway._back_off = _at_once
        await Dialogue(client, "messages").turn()
    assert ends == [(True, None if name == "bedrock" else 38), (False, None)]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("name", [*CLAUDES, "openrouter"])
async def test_claude_reads_its_whole_history_from_the_cache_even_after_many_calls(serve, name, api):
    double = serve(name)
    double.script = in_turn(looks("a"), looks(*"bcdefghijklmnop"), looks("q"))
    async with gateway_to(double) as client:
        dialogue = Dialogue(client, api, opening=LONG)
        for _ in range(4):
            await dialogue.turn()
    assert [bill.cache_read for bill in double.bills] == [0, *(bill.prompt for bill in double.bills[:-1])]


def test_thinking_that_shows_only_in_the_total_is_paid_for():
    counts = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 3100}
    usage = PROTOCOLS["chat"].usage({"usage": counts})
    assert Price(input=3, output=15).cost(usage) == pytest.approx(0.0345)


@pytest.mark.parametrize("byok", [False, True])
@pytest.mark.parametrize("model", [{}, {"price": {"input": 99, "output": 99}}])
async def test_openrouters_own_figure_is_the_cost(serve, byok, model):
    double = serve("openrouter")
    double.byok = byok
    async with gateway_to(double, limits={"usd": 1}, **model) as client:
        await Dialogue(client, "messages").turn()
    assert (client.last.cost_usd, client.gateway.stop) == (cost_of(double), None)
    assert client.last.price_source == "the provider's own figure for each call"


@every_api
@pytest.mark.parametrize("name", ["gemini", "gemini-openai"])
async def test_a_malformed_call_is_asked_for_again_and_both_are_paid_for(serve, name, api):
    double = serve(name)
    double.script = in_turn(double.faults["MALFORMED_FUNCTION_CALL"], looks("a"))
    async with gateway_to(double) as client:
        client.gateway._back_off = _at_once
        await Dialogue(client, api).turn()
    assert (client.statuses, spent(client)) == (["unavailable", "answered"], cost_of(double))


@every_api
async def test_bedrock_takes_a_bearer_token_or_keys_from_params(serve, monkeypatch, api):
    double = serve("bedrock")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("OUR_SECRET", double.key)
    params = {"aws_access_key_id": double.env["AWS_ACCESS_KEY_ID"], "aws_secret_access_key": "${OUR_SECRET}"}
    for model in ({"params": params}, {"api_key_env": "OUR_SECRET"}):
        async with gateway_to(double, **model) as client:
            await Dialogue(client, api).turn()
        assert client.statuses == ["answered"]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    "model", ["anthropic/claude-sonnet-4-5", "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"]
)
async def test_an_older_claude_goes_on_thinking_after_its_first_tool_call(serve, model, api):
    double = serve(model.partition("/")[0])
    double.script = in_turn(looks("a"), looks("b"))
    effort = {"reasoning_effort": "high"} if api == "chat" else {"reasoning": {"effort": "high"}}
    async with gateway_to(double, id=model) as client:
        dialogue = Dialogue(client, api, **effort)
        for _ in range(2):
            await dialogue.turn()
    assert (double.refusals, double.losses, [bill.reasoning > 0 for bill in double.bills]) == ([], [], [True] * 2)


@pytest.mark.parametrize("name", DOUBLES)
async def test_a_call_made_again_with_no_thinking_is_not_given_the_earlier_ones(serve, name):
    double = serve(name)
    double.script = in_turn(looks("a"), Turn(calls=looks("a").calls), looks("b"))
    async with gateway_to(double) as client:
        dialogue = Dialogue(client, "chat")
        for _ in range(3):
            await dialogue.turn()
    assert (double.refusals, double.losses, json.dumps(double.asked[-1].body).count("First I look")) == ([], [], 1)


def test_a_name_that_is_repeated_in_each_piece_starts_no_new_call():
    pieces = [{"id": "c1"}, {}, {}]
    calls = [
        piece | {"index": 0, "function": {"name": "look", "arguments": text}}
        for piece, text in zip(pieces, ["", '{"at": {}', "}"], strict=True)
    ]
    events = [{"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]} for call in calls]
    (call,) = PROTOCOLS["chat"].reply(PROTOCOLS["chat"].assemble(events)).tool_calls
    assert (call.id, call.name, call.arguments) == ("c1", "look", {"at": {}})
