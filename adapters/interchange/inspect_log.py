"""Attempts from an Inspect AI log, as JSON or `.eval`. A sample is a task, and an epoch an attempt."""

import copy
import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog
import zstandard

from tieout.adapters.harnesses.tools import name_tools
from tieout.adapters.interchange.atif import NO_TIME
from tieout.adapters.interchange.imported import (
    UNKNOWN,
    Imported,
    Options,
    call,
    chosen_score,
    shaped_as,
    share,
    time_of,
    total_call,
)
from tieout.adapters.tasks.files import MAX_DATA_BYTES, reading
from tieout.domain.attempt import TryResult
from tieout.domain.call import Call
from tieout.domain.errors import BadInput, suggest
from tieout.domain.outcome import Outcome
from tieout.domain.records import Json, digest
from tieout.domain.trajectory import Step, Thread, ToolCall
from tieout.domain.usage import Usage

KIND = "an Inspect log"
ZIP_ZSTANDARD = 93
VALUES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}

log = structlog.get_logger()


def is_log(document: object) -> bool:
    return isinstance(document, dict) and {"eval", "version"} <= document.keys()


def read_archive(path: Path) -> Json:
    """An `.eval` file in the shape of a JSON log. One whose run was killed has only its first header."""
    try:
        with reading(), zipfile.ZipFile(path) as archive:
            # A sample that was run again is written again under the same name.
            members = {info.filename: info for info in archive.infolist()}
            header: Json = _member(archive, members.get("header.json") or members["_journal/start.json"])
            samples = [_member(archive, info) for name, info in members.items() if name.startswith("samples/")]
            return header | {"samples": samples}
    except (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is not {KIND}: {error}. It may have been cut short; copy it again.") from None


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Any:
    if info.file_size > MAX_DATA_BYTES:
        raise BadInput(f"{archive.filename}: {info.filename} is over the limit of {MAX_DATA_BYTES // 2**20} MB.")
    if info.compress_type != ZIP_ZSTANDARD:
        return json.loads(archive.read(info))
    # zipfile knows Zstandard only from Python 3.14, so it is asked for the bytes as they are stored.
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del stored.CRC
    content = zstandard.ZstdDecompressor().stream_reader(archive.read(stored), read_across_frames=True)
    if zlib.crc32(text := content.read(info.file_size)) != info.CRC:
        raise zipfile.BadZipFile(f"{info.filename} is damaged")
    return json.loads(text)


def read_log(path: Path, document: Json, options: Options) -> list[Imported]:
    with shaped_as(KIND, path):
        spec = document["eval"]
        samples = sorted(document.get("samples") or (), key=lambda sample: (sample["epoch"], str(sample["id"])))
        if not samples:
            raise BadInput("it holds no samples. Run Inspect again without --no-log-samples.")
        if (status := document.get("status", "started")) != "success":
            log.warning(f"{path}: its status is '{status}', so some samples may be missing.", show=True)
        if (reducers := spec.get("config", {}).get("epochs_reducer") or ["mean"]) != ["mean"]:
            log.warning(f"{path}: Inspect reduced epochs by {', '.join(reducers)}. tieout takes their mean.", show=True)
        names = list(dict.fromkeys(name for sample in samples for name in _figures(sample)))
        headline = ((document.get("results") or {}).get("headline") or {}).get("scorer")
        scorer = chosen_score(names, options.score, headline if headline in names else next(iter(names), None))
        if len(names) > 1 and not options.score:
            log.info(f"{path}: the score is '{scorer}', of {', '.join(names)}. --score takes another.", show=True)
        is_scored = any(sample.get("scores") for sample in samples)
        if is_scored and not scorer:
            raise BadInput("none of its scores is a number, or one of C, P, I and N.")
        keys = {key for sample in samples for key in sample.get("metadata") or {}}
        for missing in sorted(set(options.metadata.values()) - keys):
            raise BadInput(f"no sample has the metadata '{missing}'. {suggest(missing, keys) if keys else ''}")
    return [_attempt(f"{path}: sample {each['id']}", document, each, scorer, options) for each in samples]


def _attempt(place: str, document: Json, sample: Json, scorer: str | None, options: Options) -> Imported:
    with shaped_as(KIND, place):
        spec, figures = document["eval"], _figures(sample)
        # Inspect's means include a sample that failed and was scored all the same.
        outcome, reason = Outcome.COMPLETED, None
        if sample.get("error"):
            outcome, reason = Outcome.CRASHED if scorer in figures else Outcome.ERROR, sample["error"]["message"]
        elif limit := sample.get("limit"):
            outcome, reason = Outcome.LIMIT, limit.get("reason") or f"the {limit['type']} limit"
        attachments, own = sample.get("attachments") or {}, sample.get("metadata") or {}
        calls = list(_calls(sample))
        given = sample["input"]
        metadata = {key: own[name] for key, name in {"group": "group", **options.metadata}.items() if name in own}
        settings = (spec.get("model_generate_config") or {}) | ((document.get("plan") or {}).get("config") or {})
        return Imported(
            place=place,
            agent=options.agent or "/".join(filter(None, (spec.get("solver"), spec["model"]))),
            task=f"{options.task or spec['task']}/{sample['id']}",
            result=TryResult(
                outcome=outcome,
                reason=reason,
                steps=tuple(_steps(sample.get("messages") or [], {each.id: each for each in calls}, attachments)),
                final_message=_text((sample.get("output") or {}).get("completion") or "", attachments),
            ),
            calls=calls or [total_call(spec["model"])],
            score=share(figures[scorer], options.out_of) if scorer in figures else None,
            metrics=figures,
            harness="inspect",
            harness_version=(spec.get("packages") or {}).get("inspect_ai", UNKNOWN),
            model=spec["model"],
            effort=settings.get("reasoning_effort"),
            variant=digest(spec.get("solver_args"), spec.get("model_args"), settings.get("temperature")),
            instruction=given if isinstance(given, str) else "\n".join(_text(m["content"], attachments) for m in given),
            metadata={"dataset": spec["task"]} | metadata,
            started=time_of(sample.get("started_at")),
            ended=time_of(sample.get("completed_at")),
            source_id=sample.get("uuid"),
        )


def _figures(sample: Json) -> dict[str, float]:
    """By scorer, or by scorer.key where one gives several. Inspect's "unscored" is NaN, and is left out."""
    figures = {}
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        named = {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
        for name, each in named.items():
            with suppress(TypeError, ValueError):
                figures[name] = float(
                    VALUES.get(each, VALUES.get(each.lower(), each)) if isinstance(each, str) else each
                )
    return {name: figure for name, figure in figures.items() if math.isfinite(figure)}


def _calls(sample: Json) -> Iterator[Call]:
    """The model calls that came before scoring began, each under the id of the message that it gave."""
    events = itertools.takewhile(
        lambda event: event.get("type") not in ("scorers", "scorer"), sample.get("events") or ()
    )
    seen = set()
    for number, event in enumerate(events):
        if event["event"] != "model" or event.get("error") or event.get("pending"):
            continue
        output = event["output"]
        id = next((choice["message"].get("id") for choice in output.get("choices") or ()), None)
        seen.add(id := id if id and id not in seen else str(number))
        used = output.get("usage")
        usage, usd = used and _usage(used), used and used.get("total_cost")
        if event.get("cache") == "read":
            usage, usd = Usage(), 0
        yield call(id, event["model"], Thread(), usage, usd, time_of(event.get("timestamp")) or NO_TIME)


def _usage(used: Json) -> Usage:
    read, written = used.get("input_tokens_cache_read") or 0, used.get("input_tokens_cache_write") or 0
    given, output = used.get("input_tokens", 0), used.get("output_tokens", 0)
    # Some providers count reasoning within the output, and others beside it.
    completion = max(output, used.get("total_tokens", 0) - given - read - written)
    reasoning = min(used.get("reasoning_tokens") or 0, completion)
    return Usage(input=given, cache_read=read, cache_write=written, output=completion - reasoning, reasoning=reasoning)


def _steps(messages: list[Json], calls: Mapping[str, Call], attachments: Mapping[str, str]) -> Iterator[Step]:
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            continue
        answers = itertools.takewhile(lambda each: each["role"] != "assistant", messages[position + 1 :])
        results = {each.get("tool_call_id"): each for each in answers if each["role"] == "tool"}
        parts: Iterable[Json] = () if isinstance(message["content"], str) else message["content"]
        thoughts = [part.get("summary") if part.get("redacted") else part.get("reasoning") for part in parts]
        made_by = calls.get(message.get("id") or "")
        step = Step(
            source="agent" if message["role"] == "assistant" else message["role"],
            message=_text(message["content"], attachments),
            reasoning="\n".join(_text(each, attachments) for each in thoughts if each),
            tool_calls=tuple(
                ToolCall(
                    id=each["id"],
                    name=each["function"],
                    arguments=each["arguments"],
                    result=_result(results.get(each["id"]), attachments),
                )
                for each in message.get("tool_calls") or ()
            ),
            call=made_by and made_by.id,
            time=made_by.started if made_by else NO_TIME,
        )
        yield name_tools(step)


def _result(message: Json | None, attachments: Mapping[str, str]) -> str | None:
    if message is None:
        return None
    failure = (message.get("error") or {}).get("message")
    return "\n".join(filter(None, (_text(message["content"], attachments), failure)))


def _text(content: Any, attachments: Mapping[str, str]) -> str:
    if isinstance(content, str):
        is_reference = content.startswith("attachment://")
        return attachments.get(content.removeprefix("attachment://"), content) if is_reference else content
    return "\n".join(
        _text(part["text"], attachments) if part["type"] == "text" else f"[{part['type']}]"
        for part in content
        if part["type"] != "reasoning"
    )
