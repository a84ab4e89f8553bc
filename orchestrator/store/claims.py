"""Opens a store for writing, in such a way that no two processes take the same attempt."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from tieout.domain.errors import BadInput, writing
from tieout.orchestrator.store.batches import awaited_by_others
from tieout.orchestrator.store.blobs import check_bucket, pack
from tieout.orchestrator.store.failure import StoreFailed
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.store.locks import REGISTERING, STORE, Taken, of_sweep
from tieout.orchestrator.store.runs import forget_run
from tieout.orchestrator.store.writer import Writer

REGISTERING_SECONDS = 600


@contextmanager
def claim_store(location: Location, sweep: str | None = None) -> Iterator[Writer]:
    """Opens the store to write one sweep, while others may be run. With no sweep named, the whole store is ours."""
    with writing(location.folder, "Set TIEOUT_STORE."):
        location.folder.mkdir(parents=True, exist_ok=True)
        location.log.touch()
    writer = Writer(location)
    with ExitStack() as stack:
        try:
            stack.enter_context(writer.locks.hold(STORE, shared=bool(sweep)))
        except Taken:
            raise BadInput(f"another run is using {location.name}. Wait for it, or set TIEOUT_STORE.") from None
        if sweep:
            try:
                # What a killed run left would pass for this one's, from the moment that the lock is seen to be held.
                with writer.locks.hold(of_sweep(sweep), shared=True):
                    forget_run(writer, sweep)
                stack.enter_context(writer.locks.hold(of_sweep(sweep)))
            except Taken:
                raise BadInput(f"another run is using the sweep '{sweep}'. Wait for it, or stop it.") from None
        if location.blobs_url:
            check_bucket(writer.blobs, pack(b""))
        stack.callback(writer.checkpoint)
        try:
            yield writer
        finally:
            with suppress(StoreFailed):
                if sweep:
                    forget_run(writer, sweep)


@contextmanager
def claim_attempts(writer: Writer, sweep: str, attempt_ids: Collection[str]) -> Iterator[None]:
    """Register the attempts inside this block. Sweeps share the attempts that they have in common."""
    with ExitStack() as stack:
        try:
            stack.enter_context(writer.locks.hold(REGISTERING, seconds=REGISTERING_SECONDS))
        except Taken:
            raise BadInput("another run is using the store, and is slow to start. Wait for it, or stop it.") from None
        for other in writer.sweeps():
            if other.name != sweep and writer.locks.is_held(of_sweep(other.name)):
                shared = [each for each in writer.entries(other.name) if each.id in attempt_ids and not each.is_graded]
                if shared:
                    raise BadInput(
                        f"another run is using the sweep '{other.name}', which has {len(shared)} unfinished attempts "
                        f"in common with '{sweep}'. Wait for it: what it finishes counts for both."
                    )
        for name, attempt_id in awaited_by_others(writer, sweep):
            if attempt_id in attempt_ids:
                raise BadInput(
                    f"'{name}' has a batch with its judge's provider, on attempts that '{sweep}' has too. "
                    f"Collect that first with `tieout grade {name}`, so that nothing is paid for twice."
                )
        yield
