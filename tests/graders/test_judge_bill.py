"""What keeps the judge's bill down: the providers' caches, and further votes only where it is unsure."""

import json
import re
from collections import Counter

import pytest

from tests.doubles import Fault
from tests.doubles.script import Refusal
from tests.judged_sweep import credits, judge, store_attempts
from tests.provider import failing, verdict
from tests.regrading import grade_without_ray
from tests.results import printed
from tieout.domain.errors import BadInput
from tieout.domain.grading import Judge
from tieout.domain.model import Model
from tieout.domain.rubric import Criterion
from tieout.graders.versions import verdict_key

CRITERIA = [{"id": name, "text": f"Is it {name}?"} for name in ("plain", "partial", "doubted", "obscure")]


@pytest.mark.parametrize(
    ("maker", "model"),
    [
        ("anthropic", {}),
        ("bedrock", {}),
        ("azure", {}),
        ("openai", {}),
        ("openai", {"id": "openai/gpt-5.5"}),
        ("openai", {"id": "openai/gpt-5.4", "api": "chat"}),
    ],
)
async def test_only_an_attempts_first_call_pays_for_its_opening_in_full(lab, serve, maker, model):
    double = serve(maker)
    double.script, double.cache.latency = judge, 0.05
    store_attempts(lab, 2, 6, 0.2, models={"m": double.model(**model)}, judge="m")
    await grade_without_ray(lab, "test")
    assert None not in credits(lab).values() and not double.refusals
    assert sum(bill.cache_read < bill.prompt / 2 for bill in double.bills) == 2
    keys = {(asked.texts[1], asked.body.get("prompt_cache_key")) for asked in double.asked}
    assert len(keys) == 2 and len({key for _, key in keys} - {None}) == (2 if maker in ("openai", "azure") else 0)


@pytest.mark.parametrize("parameter", ["prompt_cache_breakpoint", "prompt_cache_key"])
async def test_a_server_that_refuses_a_hint_for_its_cache_is_asked_without_it(lab, serve, parameter):
    double, refusal = serve("openai"), Fault("unknown", Refusal(f"Unknown parameter: '{parameter}'."))
    double.script = lambda asked: refusal if parameter in str(asked.body) else judge(asked)
    store_attempts(lab, 1, 3, 0.2, models={"m": double.model()}, judge="m")
    await grade_without_ray(lab, "test")
    assert None not in credits(lab).values()
    assert sum(parameter in str(asked.body) for asked in double.asked) == 1


def asked_about(conversation):
    return conversation.request["model"], re.search(r"Is it (\w+)\?", conversation.text)[1]


def first_verdict(criterion):
    replies = {"plain": verdict(1), "partial": verdict(0.5), "doubted": verdict(1, unsure=True)}
    return replies.get(criterion) or verdict(None)


def graded(attempt):
    return {each["criterion"]: (each["credit"], len(each["votes"])) for each in attempt["verdicts"]}


async def test_further_votes_go_only_where_the_first_is_unsure(lab):
    lab.task(criteria=CRITERIA)
    seen = Counter()

    def script(conversation):
        seen[asked := asked_about(conversation)] += 1
        return first_verdict(asked[1]) if seen[asked] == 1 else verdict(0)

    lab.provider.script = script
    attempt = await lab.run("$ echo done", judge={"model": "m", "if_unsure": {"votes": 3}})
    assert graded(attempt) == {"plain": (1, 1), "partial": (0, 3), "doubted": (0, 3), "obscure": (None, 0)}


async def test_a_stronger_model_decides_where_the_first_is_unsure_and_its_outage_loses_no_vote(lab):
    lab.task(criteria=CRITERIA)
    settings = {"judge": {"model": "m", "if_unsure": {"model": "strong"}}, "retries": {"calls": 0}}
    settings["models"] = {"m": lab.model(), "strong": lab.model(id="openai/strong")}

    def script(strong):
        return lambda each: strong(each) if asked_about(each)[0] == "strong" else first_verdict(asked_about(each)[1])

    lab.provider.script = script(failing(500))
    attempt = await lab.run("$ echo done", **settings)
    assert graded(attempt) == {"plain": (1, 1), "partial": (None, 1), "doubted": (None, 1), "obscure": (None, 0)}
    lab.provider.script = script(lambda _: verdict(0))
    lab.provider.conversations.clear()
    attempt = await lab.run("$ echo done", **settings)
    assert graded(attempt) == {"plain": (1, 1), "partial": (0, 2), "doubted": (0, 2), "obscure": (0, 1)}
    assert [name for model, name in map(asked_about, lab.provider.conversations) if model != "strong"] == ["obscure"]


async def test_a_panel_that_differs_is_unsure_and_one_that_is_down_is_not(lab):
    lab.task(criteria=CRITERIA[:3])
    models = {name: lab.model(id=f"openai/{name}") for name in ("a", "b", "strong")}
    replies = {("b", "partial"): lambda _: verdict(0), ("b", "doubted"): failing(400)}
    lab.provider.script = lambda each: replies.get(asked_about(each), lambda _: verdict(1))(each)
    attempt = await lab.run("$ echo done", models=models, judge={"model": ["a", "b"], "if_unsure": {"model": "strong"}})
    assert graded(attempt) == {"plain": (1, 2), "partial": (1, 3), "doubted": (None, 1)}


@pytest.mark.parametrize(("further", "complaint"), [({"model": "m"}, "asked first"), ({"votes": 1}, "adds nothing")])
def test_an_if_unsure_that_means_nothing_is_refused(lab, further, complaint):
    with pytest.raises(BadInput, match=complaint):
        lab.plan("nop", judge={"model": "m", "if_unsure": further})


def test_a_stored_verdicts_key_changes_only_with_if_unsure():
    models = {name: Model(id=f"openai/{name}") for name in ("a", "b")}

    def key(**settings):
        return verdict_key(Criterion(id="c", text="Is right."), {}, Judge(models=models, votes=3, **settings))

    assert key().startswith("bf2663fc5ec308df")
    others = [{"model": "a"}, {"model": "b"}, {"model": "b", "votes": 3}, {"votes": 5}]
    assert len({key(), *(key(if_unsure=each) for each in others)}) == 5


async def test_plan_forecasts_the_bill_before_any_grading_and_then_from_a_pilot(lab, serve):
    double = serve("anthropic")
    double.script = judge

    def planned(*options):
        found = json.loads(printed(lab, "plan", lab.folder / "sweep.yaml", "--format", "json", *options))
        return found["judge_usd"], found["judge_usd_is_estimated"]

    lab.task(criteria=CRITERIA)
    lab.sweep("nop", models={"m": double.model()}, judge="m")
    # 38,300 tokens written once and read five times, with six replies and two lookups.
    assert planned() == (pytest.approx((38_300 * (5 + 5 * 0.2) + 6 * 300 * 20 + 2 * 1000 * 4) / 1e6), True)

    store_attempts(lab, 2, 12, models={"m": double.model()}, judge="m")
    before = planned()
    await grade_without_ray(lab, "test")
    billed = sum(bill.usd for bill in double.bills)
    assert before == (pytest.approx(billed, rel=0.25), True)
    assert planned() == (0, False) and planned("-k", "6") == (pytest.approx(2 * billed), False)

    rubric = lab.folder / "tasks/task/rubric.yaml"
    rubric.write_text(rubric.read_text().replace("Point 3: explains", "Point 3: gives"))
    assert 0 < planned()[0] < billed / 6
