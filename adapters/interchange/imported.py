"""An attempt that was made elsewhere, in one shape whatever tool made it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tieout.adapters.interchange.atif import NO_TIME
from tieout.adapters.tasks.files import LITTER, MAX_DATA_BYTES
from tieout.domain.attempt import SkipLimit, TryResult
from tieout.domain.call import Call, CallStatus
from tieout.domain.errors import BadInput, located, suggest
from tieout.domain.records import Json
from tieout.domain.trajectory import IMPORTED_TOTAL, Thread
from tieout.domain.usage import Usage

UNKNOWN = "unknown"
MAX_TOKENS = 2**31 - 1
ROUNDING_USD = 1e-9


@dataclass(frozen=True)
class Options:
    """What the user says about a source."""

    agent: str | None = None
    task: str | None = None
    score: str | None = None
    """The column, reward or scorer that is the score."""
    out_of: float = 1
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name for a column, and the table's."""
    where: Sequence[str] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    """A key of the tasks' metadata, and the column that holds it."""
    repeats: bool = False
    deliverables: Path | None = None


@dataclass(frozen=True)
class Imported:
    place: str
    """Where it was read, for a message."""
    agent: str
    task: str
    result: TryResult
    calls: Sequence[Call]
    """Never empty, since an attempt with no calls is known to have cost nothing."""
    number: int | None = None
    label: str | None = None
    """For a row of a table, what tells it from its agent's other attempts at its task."""
    score: float | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    """Its deliverables, where they now are."""
    harness: str = UNKNOWN
    harness_version: str = UNKNOWN
    model: str | None = None
    effort: str | None = None
    variant: str = ""
    """A digest of the agent's other settings, which may hold keys."""
    instruction: str | None = None
    """Or whatever else tells one version of the task from another."""
    metadata: Json = field(default_factory=dict)
    started: datetime | None = None
    ended: datetime | None = None
    turns: int | None = None
    """Where the source counts them, and has no call for each."""
    source_id: str | None = None
    """Where the other tool gives each attempt an id."""
    is_export: bool = False
    """It is from `tieout export`, which states the final message."""


def is_name(name: object) -> bool:
    """Whether it is one line that every database can hold as it is."""
    return isinstance(name, str) and bool(re.fullmatch(r"[^\x00-\x1f\ud800-\udfff]{1,500}", name))


def call(
    id: str, model: str | None, thread: Thread, usage: Usage | None, usd: float | None, started: datetime = NO_TIME
) -> Call:
    if usd is not None and not 0 <= usd < math.inf:
        raise BadInput(f"{usd} is not a cost. Give USD, or leave it out.")
    if model and not is_name(model):
        raise BadInput(f"the model's name {model!a} is not plain text. Rename it.")
    if usage and max(usage.prompt, usage.completion) > MAX_TOKENS:
        raise BadInput(f"a count of tokens is over the limit of {MAX_TOKENS:,}. Mend it, or leave it out.")
    status = CallStatus.ANSWERED
    return Call(
        id=id, model=model or "", api="chat", thread=thread, started=started, status=status, usage=usage, cost_usd=usd
    )


def total_call(model: str | None, usage: Usage | None = None, usd: float | None = None) -> Call:
    return call("total", model, IMPORTED_TOTAL, usage, usd)


def adding_up_to(total: Call, calls: Sequence[Call]) -> list[Call]:
    """The calls, and one more for what they leave of the total. Where they contradict it, the total alone."""
    usd, usage = total.cost_usd, total.usage
    if usd is not None:
        usd -= math.fsum(each.cost_usd or 0 for each in calls)
        if usd < -ROUNDING_USD or any(each.cost_usd is None for each in calls):
            return [total]
    if usage:
        parts = [each.usage for each in calls if each.usage]
        prompt = usage.prompt - sum(each.prompt for each in parts)
        cached = usage.cache_read - sum(each.cache_read for each in parts)
        completion = usage.completion - sum(each.completion for each in parts)
        if min(prompt - cached, cached, completion) < 0 or len(parts) < len(calls):
            return [total]
        usage = usage_of(prompt, cached, completion)
    if calls and (usd or 0) <= ROUNDING_USD and usage in (None, Usage()):
        return list(calls)
    return [*calls, total_call(total.model, usage, usd and max(usd, 0))]


def usage_of(prompt: int | None, cached: int | None, completion: int | None) -> Usage | None:
    """From Harbor's way of counting, in which the prompt includes what was cached."""
    if prompt is None or completion is None or (cached or 0) > prompt:
        return None
    return Usage(input=prompt - (cached or 0), cache_read=cached or 0, output=completion)


def share(score: float, out_of: float) -> float:
    if not 0 <= score <= out_of:
        remedy = "If the scores have another scale, give it, as in --out-of 100." if score > 0 else "Mend it."
        raise BadInput(f"the score {score:g} is outside 0 to {out_of:g}. {remedy}")
    return score / out_of


def chosen_score(names: Sequence[str], asked: str | None, usual: str | None) -> str | None:
    """Which of a source's named figures is the score. None where it has none."""
    if asked and names and asked not in names:
        raise BadInput(f"there is no score named '{asked}'. {suggest(asked, names)}")
    if not asked and len(names) > 1 and usual not in names:
        raise BadInput(f"there are several scores: {', '.join(names)}. Choose one with --score.")
    return asked or (usual if usual in names else next(iter(names), None))


def time_of(text: str | None) -> datetime | None:
    """A time with no zone is taken as UTC."""
    time = datetime.fromisoformat(text) if text else None
    return time and time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


@contextmanager
def shaped_as(kind: str, place: object) -> Iterator[None]:
    """Turns a fault in picking fields out of another tool's JSON into BadInput."""
    with located(place):
        try:
            yield
        except KeyError as error:
            raise BadInput(f"this is not {kind}: the key {error} is missing.") from None
        except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            raise BadInput(f"this is not {kind}: {' '.join(str(error).split())[:200]}.") from None


def deliverables_in(folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """Regular files, and what was skipped. An agent made these, so a link could point at anything of the user's."""
    files, skipped = {}, {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()
        if any(map(LITTER.fullmatch, name.split("/"))):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            skipped[name] = "not a regular file"
        elif path.is_file() and path.stat().st_size > MAX_DATA_BYTES:
            skipped[name] = SkipLimit.OTHER.reason(f"{MAX_DATA_BYTES // 2**20} MB")
        elif path.is_file():
            files[name] = path
    return files, skipped
