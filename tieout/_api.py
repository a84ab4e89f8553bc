"""The API's functions: `run` works in a process of its own, and the others read the store in the caller's.

A run sets environment variables, changes folder, configures logging and needs an event loop to itself. The modules that
read are imported on first use, since they bring in heavy libraries.
"""

import json
import os
import subprocess
import sys
import tempfile
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tieout._records import Attempt, Dimensions, Leaderboard, Pair, Standing, Verdict
from tieout.domain.errors import BadInput, RunFailed

if TYPE_CHECKING:
    import pyarrow

    from tieout.orchestrator.store.reader import Reader

PathLike = str | os.PathLike[str]
T = TypeVar("T")
SPEND = ("agents", "judges", "discarded", "total")
STORE_VARIABLES = ("TIEOUT_STORE", "TIEOUT_DATABASE_URL", "TIEOUT_BLOBS_URL")


def run(
    sweep: PathLike | Mapping[str, Any], *, store: PathLike | None = None, accept_changes: bool = False
) -> Leaderboard:
    """Runs and grades what a sweep is missing. `sweep` is its file, or what the file would hold.

    Attempts that fail raise nothing: see `Leaderboard.is_complete`. Where an upgrade or the machine has outdated
    finished attempts, it raises BadInput rather than pay for them again, unless `accept_changes` is set.
    """
    given = dict(sweep) if isinstance(sweep, Mapping) else os.fspath(sweep)
    return _leaderboard(_run_in_a_process(given, accept_changes, store))


def leaderboard(name: str, *, store: PathLike | None = None) -> Leaderboard:
    """The leaderboard of a stored sweep."""
    from tieout.orchestrator.reports import leaderboard as report

    with _opened(store) as reader:
        return _leaderboard(report.leaderboard(reader, name).model_dump(mode="json"))


def attempts(name: str, *, store: PathLike | None = None) -> list[Attempt]:
    """The attempts of a stored sweep, with their verdicts."""
    from tieout.orchestrator.reports.attempts import attempt_reports

    with _opened(store) as reader:
        # By way of JSON, so that each value is of a plain type, and the same as the commands print.
        return [_attempt(json.loads(json.dumps(each.as_json()))) for each in attempt_reports(reader, name)]


def attempts_table(name: str, *, store: PathLike | None = None) -> "pyarrow.Table":
    """A row for each attempt, and a column for each field of `Attempt`."""
    return _table(Attempt, attempts(name, store=store))


def leaderboard_table(name: str, *, store: PathLike | None = None) -> "pyarrow.Table":
    """A row for each agent, best first, and a column for each field of `Standing`."""
    return _table(Standing, leaderboard(name, store=store).agents)


@contextmanager
def _opened(store: PathLike | None) -> Iterator["Reader"]:
    from tieout.orchestrator.cli.common import open_store
    from tieout.orchestrator.store.location import Location

    reader = open_store(None if store is None else Location.at(Path(store).expanduser().absolute()))
    try:
        yield reader
    finally:
        # Left to the garbage collector, a caller that polls would pile up connections.
        reader.engine.dispose()


def _attempt(given: dict[str, Any]) -> Attempt:
    dimensions = dict.fromkeys(Dimensions.__annotations__) | given["dimensions"]
    verdicts = [_record(Verdict, each) for each in given["verdicts"]]
    return _record(Attempt, given | {"dimensions": dimensions, "verdicts": verdicts})


def _leaderboard(board: dict[str, Any]) -> Leaderboard:
    agents, pairs = [_record(Standing, each) for each in board["agents"]], [_record(Pair, e) for e in board["pairs"]]
    spend = {part: board["spend"][part] for part in SPEND}
    return _record(Leaderboard, board | {"agents": agents, "pairs": pairs, "spend": spend})


def _record(kind: type[T], given: dict[str, Any]) -> T:
    own = {name: given[name] for name in kind.__annotations__}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in own.items()})


def _table(kind: type, records: Sequence[Any]) -> "pyarrow.Table":
    """Its types come from the record's, so that they are the same whatever is unknown."""
    import pyarrow

    def arrow(hint: Any) -> Any:
        plain = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin is dict:
            return pyarrow.map_(arrow(parts[0]), arrow(parts[1]))
        if origin:
            return pyarrow.list_(arrow(parts[0])) if origin is tuple else arrow(parts[0])
        return plain.get(hint) or pyarrow.struct(
            [(name, arrow(each)) for name, each in typing.get_type_hints(hint).items()]
        )

    return pyarrow.Table.from_pylist(list(map(asdict, records)), pyarrow.schema(list(arrow(kind))))


def _run_in_a_process(sweep: object, accept_changes: bool, store: PathLike | None) -> Any:
    environment = dict(os.environ)
    if store is not None:
        environment = {name: value for name, value in environment.items() if name not in STORE_VARIABLES}
        environment["TIEOUT_STORE"] = str(Path(store).expanduser())
    try:
        request = json.dumps([sweep, accept_changes], default=os.fspath)
    except TypeError as error:
        raise BadInput(f"the sweep holds something that a file could not: {error}.") from None
    with tempfile.TemporaryFile() as reply:
        # -P keeps the working folder off the path. In a session of its own, Ctrl-C reaches it only by way of us.
        command = [sys.executable, "-P", "-m", "tieout._process"]
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=reply,
            stderr=pipe,
            env=environment,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        assert child.stdin and child.stderr
        with child:
            try:
                print(request, file=child.stdin, flush=True)
                # A notebook shows only what goes through Python's own stream.
                for line in child.stderr:
                    print(line, end="", file=sys.stderr, flush=True)
            finally:
                # The end of its input tells it to stop and clean up, which is also what it sees if we are killed.
                child.communicate()
        reply.seek(0)
        if child.returncode:
            raise RunFailed(f"tieout stopped with the status {child.returncode}. Standard error has the cause.")
        kind, value = json.load(reply)
    if kind != "value":
        raise {"BadInput": BadInput, "RunFailed": RunFailed}[kind](value)
    return value
