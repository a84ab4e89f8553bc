"""Reads a document from the data service, which gives it a window at a time."""

import json
from typing import NamedTuple

from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.reader import size_of
from tieout.domain.records import Json
from tieout.suites.ile.tools.service.client import Session

MAX_UNITS = {"page": 10, "block": 100, "chunk": 10, "row": 200}
MIN_BYTES, MAX_BYTES, MAX_WINDOWS = 4096, 2**20, 64


class ReadTarget(NamedTuple):
    """Where to read."""

    hit: Json
    """The document, as a search described it."""
    format: str
    window: Json
    """The service's parameters for the next window."""
    goes_on: bool
    """Whether to read to the document's end, and not only to that of the range."""


class ReadResult(NamedTuple):
    text: str
    ranges: list[Json]
    coverage: str
    rest: ReadTarget | None


async def read_from(session: Session, start: ReadTarget, budget: int) -> ReadResult:
    """As many windows as fit into so many bytes. One that does not fit is left whole for the next read."""
    path = f"/v2/documents/{start.hit['document_id']}/content"
    scope = session.scope | {"datasets": start.hit["dataset"], "format": start.format}
    texts: list[str] = []
    ranges: list[Json] = []
    place: ReadTarget | None = start
    is_done = False
    while place and not is_done and budget >= MIN_BYTES and len(texts) < MAX_WINDOWS:
        asked = {"max_bytes": min(budget, MAX_BYTES)} | place.window
        window = await session.json("GET", path, scope | asked)
        if (budget := budget - size_of(text := _text(window))) < 0:
            break
        texts.append(text)
        _extend(ranges, window["returned_range"])
        place = _after(place, asked, window)
        is_done = not place or (window["window_complete"] and not start.goes_on)
    if not texts:
        raise Refused("this is too much to read at once. Give fewer sources, or a shorter range.")
    is_whole = not place and start.window.get("start") == 1
    coverage = "full_document" if is_whole else "requested_range" if is_done else "partial"
    return ReadResult("".join(texts), ranges, coverage, place)


def _after(place: ReadTarget, asked: Json, window: Json) -> ReadTarget | None:
    requested = window["requested_range"]
    unit, count = requested["unit"], requested["end"] - requested["start"] + 1
    if window["next_cursor"]:
        # A cursor holds only with the unit, the count and the size for which it was made.
        same = {"unit": unit, "count": count, "max_bytes": asked["max_bytes"]}
        return place._replace(window=same | {"cursor": window["next_cursor"]})
    if window["next_start"] is None:
        return None
    count = MAX_UNITS[unit] if place.goes_on else count
    return place._replace(window={"unit": unit, "count": count, "start": window["next_start"]})


def _extend(ranges: list[Json], more: Json) -> None:
    if ranges and more["start"] <= ranges[-1]["end"] + 1:
        ranges[-1] = ranges[-1] | {"end": more["end"]}
    else:
        ranges.append(more)


def _text(window: Json) -> str:
    lines = [f"[columns] {_compact(window['table_schema'])}"] if window.get("table_schema") else []
    for part in window["parts"]:
        locator, said = part["locator"], part.get("text")
        page = f", page {locator['page_number']}" if locator.get("page_number") and locator["unit"] != "page" else ""
        lines.append(
            f"[{locator['unit']} {locator['index']}{page}] {_compact(part.get('rows')) if said is None else said}"
        )
    return "".join(f"{line}\n" for line in lines)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
