import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import SQLModel

from domain.errors import BadInput
from orchestrator.store.blobs import unpack
from orchestrator.store.database import LATEST_REVISION, MIGRATIONS, open_database
from orchestrator.store.location import Location
from orchestrator.store.requests import RequestPacker, unpack_request
from orchestrator.store.tables import AnyText
from tests.lab import calls
from tests.provider import runs


def test_the_migrations_make_exactly_the_tables(tmp_path):
    with open_database(Location.at(tmp_path)).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
    assert ScriptDirectory(MIGRATIONS).get_current_head() == LATEST_REVISION


def test_a_store_from_a_newer_release_or_a_damaged_one_is_refused(tmp_path):
    open_database(Location.at(tmp_path))
    with sqlite3.connect(tmp_path / "tieout.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInput, match="newer release"):
        open_database(Location.at(tmp_path))
    (tmp_path / "b.db").write_text("This is not a database. " * 10)
    with pytest.raises(BadInput, match="cannot be opened"):
        open_database(Location(tmp_path, tmp_path / "b.db", tmp_path))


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
        request = {"messages": [{"n": each} for each in history], "system": "x" * length, "stream": True}
        packed = packer.pack(thread, request)
        blobs |= {blob.digest: unpack(blob.packed) for blob in packed}
        stored.append((packed[-1].digest, request))
    assert all(unpack_request(digest, blobs.__getitem__) == request for digest, request in stored)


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


async def test_the_store_holds_each_request_as_it_was_sent_and_no_key(lab):
    lab.provider.script = runs("env", "echo two")
    model = lab.model("messages", headers={"x-team": "${PROVIDER_KEY}"})
    attempt = await lab.run("claude-code", model=model)
    assert [lab.store.request(call["id"]) for call in calls(attempt)] == [
        each.request for each in lab.provider.conversations
    ]
    assert lab.provider.conversations[0].headers["x-team"] == lab.provider.key
    for path in filter(lambda path: path.is_file(), lab.location.folder.rglob("*")):
        content = unpack(path.read_bytes()) if "blobs" in path.parts else path.read_bytes()
        assert lab.provider.key.encode() not in content
