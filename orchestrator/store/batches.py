"""What is kept of providers' batches, so that a run which is killed submits and pays for nothing twice."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, delete, select, update

from tieout.domain.batch import Batch, StoredReply
from tieout.domain.call import Call, CallStatus
from tieout.domain.grading import Score, Verdict
from tieout.orchestrator.store import rows
from tieout.orchestrator.store.queries import BATCHED_CALLS, CALLS, GRADINGS, TRIES
from tieout.orchestrator.store.reader import Reader
from tieout.orchestrator.store.rows import CallColumns
from tieout.orchestrator.store.writer import Writer, insert_rows

DROP = delete(BATCHED_CALLS).where(BATCHED_CALLS.c.call_id == bindparam("its_id"))
REPLIES = (
    select(CALLS, BATCHED_CALLS.c.key)
    .select_from(BATCHED_CALLS.join(CALLS).join(GRADINGS))
    .where(GRADINGS.c.try_id == bindparam("its_try"), CALLS.c.reply.is_not(None))
    .order_by(CALLS.c.started)
)


def begin_batch(writer: Writer, sweep: str, batch: Batch, keys: Sequence[str]) -> None:
    """Comes before it is submitted. Its calls are stored already, as not sent, and from now on count as sent."""
    shared = {"sweep": sweep, "batch": batch.name, "model_version": batch.model_version, "protocol": batch.protocol}
    with writer.transaction() as connection:
        writer.put_calls([CallColumns.ended(call, None) for call in batch.calls])
        own = ({"call_id": call.id, "key": key} for call, key in zip(batch.calls, keys, strict=True))
        insert_rows(connection, BATCHED_CALLS, (shared | each for each in own))


def name_batch(writer: Writer, name: str, provider_id: str) -> None:
    with writer.transaction() as connection:
        connection.execute(update(BATCHED_CALLS).filter_by(batch=name), {"provider_id": provider_id})


def end_batch(writer: Writer, ended: Sequence[tuple[Call, str | None]]) -> None:
    """Each call with the digest of its reply. One with none leaves nothing for a conversation to use."""
    writer.put_calls([CallColumns.ended(call, reply) for call, reply in ended])
    _drop(writer, [call.id for call, reply in ended if not reply])


def put_verdicts(
    writer: Writer,
    grading_id: str,
    verdicts: Mapping[str, tuple[str, Verdict]],
    score: Score,
    complete: bool,
    used_up: Sequence[str] = (),
) -> None:
    """The replies to the calls in `used_up` went into these. In one commit with them, none can make a second vote."""
    writer.put_verdicts(grading_id, verdicts, score, complete)
    _drop(writer, used_up)


def _drop(writer: Writer, call_ids: Sequence[str]) -> None:
    if call_ids:
        with writer.transaction() as connection:
            connection.execute(DROP, [{"its_id": each} for each in call_ids])


def open_batches(reader: Reader, sweep: str) -> list[Batch]:
    """Those whose results have not been stored."""
    query = select(CALLS, *BATCHED_CALLS.c["batch", "model_version", "protocol", "provider_id"])
    query = query.select_from(BATCHED_CALLS.join(CALLS))
    found: dict[str, Batch] = {}
    for row in reader.rows(query.where(BATCHED_CALLS.c.sweep == sweep, CALLS.c.status == CallStatus.SENT.value)):
        batch = Batch(row["batch"], row["model_version"], row["protocol"], [], row["provider_id"])
        found.setdefault(batch.name, batch).calls.append(rows.call_from(row))
    return list(found.values())


def awaited_by_others(reader: Reader, sweep: str) -> list[tuple[str, str]]:
    """Each other sweep that has a batch open, with each attempt that is being graded in one."""
    query = select(BATCHED_CALLS.c.sweep, TRIES.c.attempt_id).distinct()
    query = query.select_from(BATCHED_CALLS.join(CALLS).join(GRADINGS).join(TRIES, TRIES.c.id == GRADINGS.c.try_id))
    return reader.tuples(query.where(BATCHED_CALLS.c.sweep != sweep, CALLS.c.status == CallStatus.SENT.value))


def replies(reader: Reader, try_id: str) -> list[StoredReply]:
    """Those that any grading of the try has paid for, and whose conversations did not end."""
    return [StoredReply(row["key"], rows.call_from(row), row["reply"]) for row in reader.rows(REPLIES, its_try=try_id)]
