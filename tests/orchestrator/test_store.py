"""The store, on SQLite with a folder and on real PostgreSQL and S3 servers."""

import base64
import json
import os
import platform
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, text, update
from sqlmodel import SQLModel
from typer.testing import CliRunner

from tests.lab import SAYS_DONE, calls, need
from tests.orchestrator.test_keys import below
from tests.provider import runs, verdict
from tests.results import Result, add_tasks, registered, store_results, used
from tests.servers import s3_server, weed
from tests.stores.first_tables import create_first_tables
from tieout.domain.attempt import TryResult
from tieout.domain.errors import BadInput
from tieout.domain.trajectory import Step, ToolCall
from tieout.orchestrator.cli.main import app
from tieout.orchestrator.planning.replacement import find_replacement
from tieout.orchestrator.reports.attempt_detail import attempt_detail
from tieout.orchestrator.reports.attempts import attempt_reports
from tieout.orchestrator.reports.leaderboard import leaderboard
from tieout.orchestrator.scheduling.budget import Budget, SpendHistory, Work
from tieout.orchestrator.scheduling.coordinator import Coordinator
from tieout.orchestrator.store.blobs import open_blobs, pack, unpack
from tieout.orchestrator.store.claims import claim_attempts, claim_store
from tieout.orchestrator.store.corrections import correct
from tieout.orchestrator.store.database import LATEST_REVISION, MIGRATIONS, checkpoint, open_database
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.history import judged_tries
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.queries import SMALL_BLOBS
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.requests import RequestPacker, RequestUnpacker, pack_json, parts_of
from tieout.orchestrator.store.tables import AnyText, AttemptRow

KEPT = sorted((Path(__file__).parents[1] / "stores").glob("*.json"))


@pytest.fixture(scope="module")
def s3():
    """None on a processor for which SeaweedFS may not be packaged."""
    if not weed() and platform.machine() != "x86_64":
        yield None
        return
    need(weed(), "SeaweedFS is not installed")
    with s3_server() as variables:
        yield variables


@pytest.fixture(params=["files", "servers"])
def location(request, lab, monkeypatch):
    variables = {"TIEOUT_STORE": str(lab.location.folder)}
    if request.param == "servers":
        url = variables["TIEOUT_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        if s3 := request.getfixturevalue("s3"):
            variables |= s3 | {"TIEOUT_BLOBS_URL": f"s3://lab/{url.rpartition('/')[2]}"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    lab.location = Location.from_environment()
    return lab.location


def tieout(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stderr


def row_counts(store):
    return {name: store.tuples(text(f"SELECT count(*) FROM {name}"))[0][0] for name in SQLModel.metadata.tables}


def blob_count(location):
    if not location.blobs_url:
        return len(list(location.blobs.glob("*/*")))
    return len(open_blobs(location)._s3.find(location.blobs_url))


def test_the_migrations_make_exactly_the_tables(location):
    engine = open_database(location)
    with engine.begin() as connection:
        SQLModel.metadata.drop_all(connection)
        create_first_tables(Operations(MigrationContext.configure(connection)))
        connection.execute(text("UPDATE alembic_version SET version_num = '0001'"))
    engine.dispose()
    with open_database(location).connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), SQLModel.metadata)
    assert [each[1].name for each in differences] == ["ix_calls_agents_totals"] * bool(location.database_url)
    assert ScriptDirectory(MIGRATIONS).get_current_head() == LATEST_REVISION


def test_a_store_from_a_newer_release_is_refused_by_name(location):
    with open_database(location).begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        connection.execute(text("INSERT INTO formats VALUES ('9999', '7.1.0')"))
    with pytest.raises(BadInput, match=r"format 9999, from a newer release of tieout \(7\.1\.0\)"):
        Reader(location)


def test_a_damaged_store_is_refused(tmp_path):
    (tmp_path / "tieout.db").write_text("This is not a database. " * 10)
    with pytest.raises(BadInput, match="cannot be opened"):
        Reader(Location.at(tmp_path))


def test_reading_leaves_the_database_as_it_is(lab):
    add_tasks(lab, 1)
    store_results(lab, lambda *_: Result(), "terminus").engine.dispose()
    copy = Location.at(lab.folder)
    with closing(sqlite3.connect(lab.location.database)) as connection:
        # Unlike the store's own, this file is not in write-ahead mode.
        connection.execute("VACUUM INTO ?", [str(copy.database)])
    before = copy.database.read_bytes()
    assert leaderboard(Reader(copy), "test").agents[0].attempts.scored == 1
    assert copy.database.read_bytes() == before


def test_each_database_splits_and_reprices_what_was_spent(lab, location):
    add_tasks(lab, 1)
    result = Result(calls=[used(input=1_000_000)], judge_calls=[used(output=1_000_000)])
    store = store_results(lab, lambda *_: result, "terminus", judge="m", attempts=2)
    store.void([store.entries("test")[0].try_id], "Faulty.")
    prices = lab.write("prices.yaml", f"{lab.model()['id']}: {{input: 2, output: 7}}")
    spend = leaderboard(store, "test", prices=prices).spend
    assert (spend.agents, spend.judges, spend.discarded, spend.total) == pytest.approx((2, 14, 2, 18))


def test_a_wrong_address_is_named_without_its_password(postgres, monkeypatch):
    right = postgres.new_database()
    password = right.split(":")[2].partition("@")[0]
    for wrong in (
        f"{right}_not",
        right.replace("@", "x@"),
        right.replace("@", "@x@"),
        right.replace("postgresql", "mysql"),
    ):
        monkeypatch.setenv("TIEOUT_DATABASE_URL", wrong)
        with pytest.raises(BadInput, match="TIEOUT_DATABASE_URL") as refusal:
            Reader(Location.from_environment())
        assert password not in str(refusal.value)


def test_a_wrong_key_for_the_bucket_is_refused_before_a_run(location, monkeypatch):
    if not location.blobs_url:
        pytest.skip("a folder has no key, and SeaweedFS is not packaged for every processor")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(BadInput, match="Check TIEOUT_BLOBS_URL"), claim_store(location, "test"):
        pass


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_store_of_each_format_opens_whole(path, tmp_path):
    kept, location = json.loads(path.read_text()), Location.at(tmp_path)
    with sqlite3.connect(location.database) as connection:
        connection.executescript("\n".join(kept["sql"]))
    for name, packed in kept["blobs"].items():
        (location.blobs / name).parent.mkdir(parents=True, exist_ok=True)
        (location.blobs / name).write_bytes(base64.b64decode(packed))
    store = Reader(location)
    assert checkpoint(location)
    for then in kept["shown"]:
        assert_holds_all_of(json.loads(json.dumps(attempt_detail(store, then["id"]).as_json())), then)
    analyst = kept["shown"][0]
    assert json.loads(store.blobs.get(analyst["files"]["answer.json"])) == {"ebitda": 41.2}
    assert store.blobs.get(store.tasks("kept")[0].dataroom["note.txt"]) == b"Audited EBITDA: 41.2\n"
    for call_id, reply in store.tuples(text("SELECT id, reply FROM calls")):
        assert store.request(call_id)["messages"]
        assert json.loads(store.call_blob(reply))["choices"]
    best = leaderboard(store, "kept").agents[0]
    assert (best.name, best.score, best.cost_per_task) == ("analyst", 1, pytest.approx(analyst["cost_usd"]))


def test_each_database_corrects_old_rows_and_finds_what_a_plan_would_replace(lab, location, monkeypatch):
    add_tasks(lab, 2, lambda _: "[environment]\nstorage_mb = 64")
    store = store_results(lab, lambda *_: Result((1, 1), judge_calls=[used(input=1)]), "terminus", judge="m")
    doubtful, sound = store.entries("test")
    warned = "reason = 'Warning: it rests on unavailable verdicts (2)', metrics = '{\"unavailable_verdicts\": 2}'"
    with store.engine.begin() as connection:
        connection.execute(text(f"UPDATE verdicts SET {warned} WHERE grading_id = :id"), {"id": doubtful.grading_id})
        settings = store.settings(sound.id)
        connection.execute(update(AttemptRow).values(settings=settings | {"storage_mb": None}))
        correct(connection)
    assert [(each.is_graded, bool(each.score)) for each in store.entries("test")] == [(False, False), (True, True)]
    assert store.settings(sound.id) == settings
    monkeypatch.setattr("tieout.adapters.harnesses.terminus.agent.VERSION", "99")
    assert find_replacement(store, lab.plan("terminus", judge="m")).refusal.startswith("2 finished attempts")
    assert judged_tries(store, "test") == {doubtful.try_id, sound.try_id}


def test_a_store_of_every_format_is_kept():
    assert {path.stem for path in KEPT} == {each.revision for each in ScriptDirectory(MIGRATIONS).walk_revisions()}


def assert_holds_all_of(now, then):
    """A later release may show more, but nothing less or different."""
    if isinstance(then, dict):
        for key in then:
            assert_holds_all_of(now[key], then[key])
    elif isinstance(then, list):
        for each_now, each_then in zip(now, then, strict=True):
            assert_holds_all_of(each_now, each_then)
    else:
        assert now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then)


def test_what_an_agent_writes_comes_back_the_same_from_each_database(lab, location):
    for name in ("b", "B", "_a"):
        lab.task(name, instruction=name)
    writer, (attempt_id, *_) = registered(lab, "nop")
    assert [entry.task for entry in writer.entries("test")] == ["B", "_a", "b"]
    odd = "nul \0, escape \ufdd00, 'quote', \\u0000, %s, \U0001f600"
    call = ToolCall(id=odd, name=odd, arguments={odd: [odd, float("nan"), float("inf"), 10**30]}, result=odd)
    step = Step(source="agent", message=odd, tool_calls=(call,), time=datetime.now(UTC))
    try_id = writer.begin_try("test", attempt_id)
    writer.end_try(try_id, TryResult(outcome="completed", steps=(step,), final_message=odd, skipped={odd: odd}))
    stored = writer.result(try_id)
    (back,) = stored.steps[0].tool_calls
    assert (stored.final_message, stored.skipped, back.name, back.result) == (odd, {odd: odd}, odd, odd)
    assert (stored.steps[0].time, back.arguments) == (step.time, {odd: [odd, "NaN", "Infinity", 10**30]})


def test_two_runs_cannot_take_one_attempt_but_other_sweeps_go_on(lab, location):
    _, (attempt_id,) = registered(lab, "nop")
    with claim_store(location, "test"):
        for sweep in ("test", None):
            with pytest.raises(BadInput, match="another run is using"), claim_store(location, sweep):
                pass
        with claim_store(location, "other") as other:
            with claim_attempts(other, "other", {"an attempt of its own"}):
                pass
            with pytest.raises(BadInput, match="1 unfinished attempts"), claim_attempts(other, "other", {attempt_id}):
                pass
    with claim_store(location, "other") as other, claim_attempts(other, "other", {attempt_id}):
        assert not other.locks.is_held("sweep test")


def test_what_is_left_of_a_killed_run_can_store_no_result(lab, location):
    writer, (attempt_id,) = registered(lab, "nop")
    try_id = writer.begin_try("test", attempt_id)
    writer.end_open_tries("test", "its run was killed")
    assert writer.end_try(try_id, TryResult(outcome="completed")) == "pending"
    assert writer.entries("test")[0].reason == "its run was killed"


async def test_a_voided_attempt_runs_again_and_its_reason_and_spend_are_kept(lab, location):
    lab.provider.script = runs(final="done")
    first, second, _, _ = sorted(
        await lab.run_all("terminus", "nop", attempts=2), key=lambda each: each["agent"] == "nop"
    )
    assert "Voided 1 attempts in test" in tieout("void", first["id"][:8], "--reason", "The key had leaked.")
    (voided,) = [each for each in attempt_reports(lab.store, "test") if each.outcome == "pending"]
    assert (voided.id, voided.score, voided.reason) == (first["id"], None, "voided: The key had leaked.")
    for arguments, message in (([first["id"]], "is pending"), (["--sweep", "test", "--agent", "nope"], "mean 'nop'")):
        with pytest.raises(BadInput, match=message):
            tieout("void", *arguments, "--reason", "Again.")
    with claim_store(location, "test"), pytest.raises(BadInput, match="another run"):
        tieout("void", second["id"], "--reason", "While it runs.")
    await lab.run_all("terminus", "nop", attempts=2)
    assert [len(lab.store.tries(each["id"])) for each in (first, second)] == [2, 1]
    assert [(each.attempt_id, each.reason) for each in lab.store.voided("test")] == [
        (first["id"], "The key had leaked.")
    ]
    spend = leaderboard(lab.store, "test").spend
    assert (spend.discarded, spend.total) == pytest.approx((first["cost_usd"], lab.provider.tally_usd))
    assert "Voided 2 attempts" in tieout("void", "--sweep", "test", "--agent", "nop", "--reason", "Both.")


async def test_removing_a_sweep_frees_only_what_no_other_has(lab, location):
    lab.task("task", [SAYS_DONE, {"id": "wise", "text": "Is wise."}], {"dataroom/a.txt": "Given."})
    works = runs("echo made >made.txt", "echo two", final="done")
    lab.provider.script = lambda each: verdict(1) if "verdict" in each.tools else works(each)
    shared, own = await lab.run_all(
        "terminus", "$ echo mine >own.txt; echo made >made.txt; echo done", judge={"model": "m"}
    )
    registered(lab, "terminus", judge={"model": "m"}, name="other")
    stranger = pack(b"Another store's.")
    lab.store.blobs.put(stranger)
    with pytest.raises(BadInput, match=r"1 attempts for good\. Add --yes"):
        tieout("remove", "test")

    assert "1 attempts" in tieout("remove", "test", "--yes")
    assert [row.name for row in lab.store.sweeps()] == ["other"]
    assert json.loads(json.dumps(attempt_detail(lab.store, shared["id"]).as_json())) == shared | {"sweep": "other"}
    assert all(
        lab.store.request(id) and lab.store.call_blob(reply)
        for id, reply in lab.store.tuples(text("SELECT id, reply FROM calls"))
    )
    assert (lab.file(shared, "made.txt"), lab.store.blobs.has(own["files"]["own.txt"])) == (b"made\n", False)
    assert lab.store.spend("test").total.usd == 0

    tieout("remove", "other", "--yes")
    assert {name for name, count in row_counts(lab.store).items() if count} == {"formats"}
    # On S3 there is also the empty blob by which a run tests its key.
    assert (lab.store.blobs.has(stranger.digest), blob_count(location)) == (True, 1 + bool(location.blobs_url))


def test_a_blob_that_only_a_verifiers_run_names_stays(lab, location):
    writer, (kept,) = registered(lab, "nop", name="other")
    _, (removed,) = registered(lab, "$ true")
    reward = pack(b"1")
    run = pack_json({"files": {"reward.txt": reward.digest}})
    for blob in (reward, run):
        writer.blobs.put(blob)
    writer.end_try(writer.begin_try("other", kept), TryResult(outcome="completed", artifacts={"run.json": run.digest}))
    writer.end_try(writer.begin_try("test", removed), TryResult(outcome="completed", files={"one": reward.digest}))
    tieout("remove", "test", "--yes")
    assert writer.blobs.get(reward.digest) == b"1"


async def test_a_full_disk_stops_all_work_and_harms_nothing(lab):
    disk = lab.location.folder
    disk.mkdir()
    need(not subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk]).returncode, "only root can mount")
    try:
        writer, (attempt_id,) = registered(lab, "nop")
        coordinator, large = Coordinator(writer, Budget(None, SpendHistory())), os.urandom(2**21)
        try_id = await coordinator.begin_try("test", attempt_id)
        result = TryResult(outcome="completed", final_message=large.hex())
        for method, arguments in ((coordinator.put_blobs, ([pack(large)],)), (coordinator.end_try, (try_id, result))):
            with pytest.raises(StoreFailed, match=r"No space left|disk is full"):
                await method(*arguments)
        assert "No space left" in (await coordinator.status()).failure
        assert not await coordinator.admit(Work("next", "agent"), "model")
        subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
        assert (writer.tuples(text("PRAGMA integrity_check")), blob_count(lab.location)) == ([("ok",)], 0)
        assert writer.end_try(try_id, result) == "completed"
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_run_notices_that_its_database_was_lost_even_if_it_is_back(lab, postgres):
    lab.location = location = Location(*[lab.folder] * 3, database_url=postgres.new_database())
    with claim_store(location, "test") as writer:
        postgres.stop()
        try:
            with pytest.raises(StoreFailed, match=r"postgresql://127\.0\.0\.1"):
                writer.sweeps()
        finally:
            postgres.start()
        assert writer.sweeps() == []
        with pytest.raises(StoreFailed):
            writer.locks.check()


@given(st.text("\0\ufdd001a"))
def test_any_text_comes_back_as_it_went_in(text):
    stored = AnyText().process_bind_param(text, None)
    assert "\0" not in stored
    assert AnyText().process_result_value(stored, None) == text


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.integers(0, 2), max_size=5), st.sampled_from([0, 3, 2000])))
)
def test_every_request_can_be_put_together_again(sent):
    packer, blobs, stored = RequestPacker(), {}, []
    for thread, history, length in sent:
        messages = [{"n": each} for each in history]
        request = {"tools": sorted(history), "messages": messages, "system": "x" * length, "stream": True}
        packed = packer.pack(thread, request)
        blobs |= {blob.digest: unpack(blob.packed) for blob in packed}
        stored.append((packed[-1].digest, request))
    for digest, request in stored:
        # From only the blobs that a removal would keep for it.
        needed = [digest]
        for each in needed:
            needed += parts_of(blobs[each])
        assert RequestUnpacker({each: blobs[each] for each in needed}.__getitem__).unpack(digest) == request


def test_stored_bytes_grow_with_the_turns_and_not_with_their_square():
    def size(turns):
        packer, history, total = RequestPacker(), [], 0
        for turn in range(turns):
            # claude-code moves a cache mark to the newest message each turn.
            newest = {"content": f"result {turn} " * 50}
            total += sum(
                len(blob.packed) for blob in packer.pack("main", {"messages": [*history, newest | {"mark": 1}]})
            )
            history.append(newest)
        return total

    assert size(400) <= 11 * size(40)


async def test_the_store_holds_each_request_as_it_was_sent_and_no_key(lab, location):
    lab.provider.script = runs("env", "echo two")
    model = lab.model("messages", id="anthropic/claude-sonnet-4-6", headers={"x-team": "${PROVIDER_KEY}"})
    attempt = await lab.run("claude-code", model=model)
    assert [lab.store.request(call["id"]) for call in calls(attempt)] == [
        each.request for each in lab.provider.conversations
    ]
    assert lab.provider.conversations[0].headers["x-team"] == lab.provider.key
    kept = [*dict(below(lab.location.folder)).values(), *map(unpack, lab.store.scalars(select(SMALL_BLOBS.c.packed)))]
    assert lab.provider.key.encode() not in b"".join(kept)


async def test_only_large_requests_and_replies_become_files(lab, location):
    lab.provider.script = runs("echo small", final=os.urandom(20_000).hex())
    attempt = await lab.run("tools")
    blobs = lab.store.tuples(text("SELECT request, reply FROM calls ORDER BY started"))
    assert [[lab.store.blobs.has(each) for each in pair] for pair in blobs] == [[False, False], [False, True]]
    assert lab.store.reply(calls(attempt)[-1]["id"])["choices"][0]["message"]["content"] == attempt["final_message"]
    tieout("remove", "test", "--yes")
    assert (row_counts(lab.store)["small_blobs"], blob_count(location)) == (0, bool(location.blobs_url))
