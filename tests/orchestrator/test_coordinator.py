"""The coordinator, reached over its socket as workers reach it."""

import asyncio
import os
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Event

import pytest
from sqlalchemy import text

from tests.orchestrator.test_budget import CALL
from tests.results import registered
from tieout.domain.attempt import TryResult
from tieout.domain.errors import RunFailed
from tieout.orchestrator.execution.storing import StoredCalls
from tieout.orchestrator.scheduling.budget import Budget, SpendHistory
from tieout.orchestrator.scheduling.client import coordinator_through
from tieout.orchestrator.scheduling.coordinator import Coordinator, serving
from tieout.orchestrator.scheduling.group_commit import GroupCommit
from tieout.orchestrator.store import rows
from tieout.orchestrator.store.blobs import Blobs, MissingBlob, pack
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.requests import Owner
from tieout.orchestrator.store.writer import Writer


def through(socket, blobs=None, database=None):
    return coordinator_through(lambda: asyncio.open_unix_connection(socket), blobs, database)


@pytest.fixture
def served(lab):
    writer, (attempt_id,) = registered(lab, "nop")
    socket = lab.folder / "s"
    with serving(Coordinator(writer, Budget(None, SpendHistory())), socket):
        yield through(socket), writer, attempt_id


async def test_a_write_that_is_refused_costs_no_other_its_commit(served):
    coordinator, writer, attempt_id = served
    ids = [attempt_id] * 20 + ["no such attempt"] + [attempt_id] * 20
    ends = await asyncio.gather(*(coordinator.begin_try("test", each) for each in ids), return_exceptions=True)
    assert "FOREIGN KEY" in str(ends.pop(20))
    assert [(row.number, row.id) for row in writer.tries(attempt_id)] == list(enumerate(ends, 1))


async def test_writes_that_share_a_commit_are_each_whole_or_absent(lab):
    writer, (attempt_id,) = registered(lab, "nop")
    commits = GroupCommit(partial(asyncio.to_thread, writer.together))
    try_id = writer.begin_try("test", attempt_id)

    def half_done():
        writer.end_try(try_id, TryResult(outcome="crashed"))
        raise ValueError

    writes = [half_done, lambda: writer.end_try(try_id, TryResult(outcome="completed"))]
    failed, ended = await asyncio.gather(*map(commits.write, writes), return_exceptions=True)
    assert (type(failed), ended, writer.result(try_id).outcome) == (ValueError, "completed", "completed")


async def test_a_result_that_cannot_be_stored_is_an_error_that_says_why(lab, monkeypatch):
    step_columns = rows.step_columns
    monkeypatch.setattr(rows, "step_columns", lambda try_id, steps: 1 / 0 if steps else step_columns(try_id, steps))
    attempt = await lab.run("nop")
    assert attempt["outcome"] == "error"
    assert attempt["reason"].startswith("tieout could not store its result: ZeroDivisionError")


async def test_a_call_goes_on_without_its_caller_and_large_ones_arrive_whole(served):
    coordinator, writer, attempt_id = served
    blob = pack(os.urandom(20 * 2**20))
    await coordinator.put_blobs([blob])
    abandoned = asyncio.create_task(coordinator.begin_try("test", attempt_id))
    await asyncio.sleep(0)
    abandoned.cancel()
    await coordinator.begin_try("test", attempt_id)
    assert (len(writer.tries(attempt_id)), await coordinator.packed_blob(blob.digest)) == (2, blob.packed)
    with pytest.raises(MissingBlob):
        await coordinator.packed_blob("0" * 64)
    assert not (await coordinator.status()).failure


async def test_many_actors_can_connect_while_the_coordinator_is_busy(lab):
    writer, _ = registered(lab, "nop")
    coordinator, is_busy, may_go_on = Coordinator(writer, Budget(None, SpendHistory())), Event(), Event()

    async def be_busy():
        is_busy.set()
        may_go_on.wait()

    coordinator.be_busy = be_busy
    with serving(coordinator, lab.folder / "s"):
        busy = asyncio.create_task(through(lab.folder / "s").be_busy())
        await asyncio.to_thread(is_busy.wait)
        asking = asyncio.gather(busy, *(through(lab.folder / "s").status() for _ in range(200)))
        await asyncio.sleep(0.1)
        may_go_on.set()
        assert [each.failure for each in (await asking)[1:]] == [None] * 200


async def test_nobody_waits_for_a_coordinator_that_has_ended(lab):
    writer, _ = registered(lab, "nop")
    with serving(Coordinator(writer, Budget(None, SpendHistory())), lab.folder / "s"):
        coordinator = through(lab.folder / "s")
        await coordinator.status()
    for _ in range(2):
        with pytest.raises(RunFailed, match="has ended"):
            await coordinator.status()


@pytest.mark.parametrize("is_the_stores", [True, False])
async def test_a_worker_writes_blobs_itself_only_where_it_sees_the_stores(served, lab, monkeypatch, is_the_stores):
    _, writer, _ = served
    own = Blobs(writer.location.blobs if is_the_stores else lab.folder / "a folder of another machine")
    coordinator, blobs, passed = through(lab.folder / "s", own), [pack(bytes([each])) for each in range(3)], []
    put = writer.blobs.put
    monkeypatch.setattr(writer.blobs, "put", lambda blob: passed.append(blob) or put(blob))
    for blob in blobs:
        await coordinator.put_blobs([blob])
    assert passed == (blobs[:1] if is_the_stores else blobs)
    assert [writer.blobs.packed(each.digest) for each in blobs] == [each.packed for each in blobs]
    assert await coordinator.packed_blob(blobs[-1].digest) == blobs[-1].packed


async def test_a_blob_that_a_worker_cannot_write_stops_the_run(served, lab):
    _, writer, _ = served
    coordinator, blob = through(lab.folder / "s", Blobs(writer.location.blobs)), pack(b"second")
    await coordinator.put_blobs([pack(b"first")])
    (writer.location.blobs / blob.digest[:2]).write_text("A file stands where its folder should.")
    with pytest.raises(StoreFailed):
        await coordinator.put_blobs([blob])
    assert str(writer.location.blobs) in (await coordinator.status()).failure


@contextmanager
def on_postgres(lab, postgres):
    """Gives the store's writer, a try, and the ids of the calls that pass through the coordinator."""
    lab.location = replace(lab.location, database_url=postgres.new_database())
    writer, (attempt_id,) = registered(lab, "nop")
    passed, put_calls = [], writer.put_calls
    writer.put_calls = lambda calls: passed.extend(each.columns.get("id") for each in calls) or put_calls(calls)
    with serving(Coordinator(writer, Budget(None, SpendHistory())), lab.folder / "s"):
        yield writer, writer.begin_try("test", attempt_id), passed
    writer.engine.dispose()


async def store_call(coordinator, try_id, name):
    calls, call = StoredCalls(coordinator, Owner(try_id)), CALL.model_copy(update={"id": name})
    await calls.begin(call, {"messages": ["A start that all share."], "name": name})
    await calls.end(call, {"to": name})


def are_stored(writer, names):
    return all((writer.request(name)["name"], writer.reply(name)) == (name, {"to": name}) for name in names)


@pytest.mark.parametrize("its_database", ["the store's", "another store's", "empty", "missing", "read-only"])
async def test_a_worker_writes_calls_itself_only_to_the_stores_database(lab, postgres, its_database):
    with on_postgres(lab, postgres) as (writer, try_id, passed):
        other = replace(lab.location, database_url=postgres.new_database() + "-not" * (its_database == "missing"))
        if its_database == "another store's":
            Writer(other).engine.dispose()
        if its_database == "read-only":
            setting = "options=-cdefault_transaction_read_only%3Don"
            other = replace(other, database_url=f"{lab.location.database_url}?{setting}")
        coordinator = through(lab.folder / "s", database=lab.location if its_database == "the store's" else other)
        for name in "abc":
            await store_call(coordinator, try_id, name)
        assert list(filter(None, passed)) == list("a" if its_database == "the store's" else "abc")
        assert are_stored(writer, "abc")


async def test_a_worker_that_loses_the_database_goes_back_to_the_coordinator(lab, postgres):
    with on_postgres(lab, postgres) as (writer, try_id, passed):
        url = lab.location.database_url + "?application_name=worker"
        coordinator = through(lab.folder / "s", database=replace(lab.location, database_url=url))
        await store_call(coordinator, try_id, "a")
        name = lab.location.database_url.rpartition("/")[2]
        with Writer(replace(lab.location, database_url=postgres.new_database())).engine.begin() as connection:
            connection.execute(text(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false"))
        writer.tuples(text("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'worker'"))
        await store_call(coordinator, try_id, "b")
        assert ("b" in passed, are_stored(writer, "ab"), (await coordinator.status()).failure) == (True, True, None)


async def test_more_workers_than_the_database_has_room_for_leave_it_half_empty(lab, postgres):
    with on_postgres(lab, postgres) as (writer, try_id, passed):
        workers = {str(each): through(lab.folder / "s", database=lab.location) for each in range(120)}
        for turn in "ab":
            await asyncio.gather(*(store_call(each, try_id, turn + name) for name, each in workers.items()))
        assert are_stored(writer, [turn + name for turn in "ab" for name in workers])
        assert 0 < sum(f"b{name}" not in passed for name in workers) <= 50
