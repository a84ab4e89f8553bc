"""Reads a model's JSON reply, repairing what can be repaired without guessing at a command."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from tieout.adapters.gateway.protocols.base import load_json
from tieout.domain.records import Json, text_or_json

FIELDS = ("analysis", "plan", "commands")
DEFAULT_SECONDS = 1.0
MAX_SECONDS = 60.0
MAX_OBJECTS_TRIED = 200


class BadReply(Exception):
    """Nothing is run, and the message goes back to the model."""


@dataclass(frozen=True)
class Keys:
    keystrokes: str
    seconds: float


@dataclass(frozen=True)
class TerminusReply:
    analysis: str
    commands: list[Keys]
    task_complete: bool
    warnings: list[str]


def parse_reply(text: str) -> TerminusReply:
    warnings: list[str] = []
    reply = _find_object(text, warnings)
    if missing := [field for field in FIELDS if field not in reply]:
        raise BadReply(f"the object lacks {', '.join(missing)}")
    if not isinstance(reply["commands"], list):
        raise BadReply("commands must be a list")
    if tuple(key for key in reply if key in FIELDS) != FIELDS:
        warnings.append(f"Give the fields in the order {', '.join(FIELDS)}.")
    task_complete = str(reply.get("task_complete")).lower() in ("true", "1", "yes")
    try:
        commands = [_keys(number, command, warnings) for number, command in enumerate(reply["commands"], 1)]
    except BadReply as error:
        if not task_complete:
            raise
        warnings.append(f"No command was run, because {error}.")
        commands = []
    for number, command in enumerate(commands[:-1], 1):
        if command.keystrokes and not re.search(r"\n$|^[CM]-\S+$", command.keystrokes):
            warnings.append(f"Command {number} has no newline at its end, so the next one continues its line.")
    return TerminusReply(text_or_json(reply["analysis"]), commands, task_complete, warnings)


def _find_object(text: str, warnings: list[str]) -> Json:
    # Not strict, since models put real line breaks inside strings.
    decoder = json.JSONDecoder(strict=False)
    problem = "it holds no JSON object"
    for index, opening in enumerate(islice(re.finditer(r'\{\s*"', text), MAX_OBJECTS_TRIED)):
        rest = text[opening.start() :].rstrip()
        try:
            found, end = decoder.raw_decode(rest + "}")
        except (ValueError, RecursionError) as error:
            problem = problem if index else f"its JSON is not valid ({error})"
            continue
        if not found.keys() & set(FIELDS):
            problem = problem if index else f"the object lacks {', '.join(FIELDS)}"
            continue
        if end > len(rest):
            warnings.append("The object had no closing brace; one was added.")
        if re.sub(r"```(json)?", "", text[: opening.start()] + rest[end:]).strip():
            warnings.append("Text outside the JSON object was ignored.")
        # An escape can stand for half a character, which could be neither typed nor stored.
        return dict(load_json(json.dumps(found)))
    raise BadReply(problem)


def _keys(number: int, command: object, warnings: list[str]) -> Keys:
    if not isinstance(command, dict) or not isinstance(command.get("keystrokes"), str):
        raise BadReply(f"command {number} is not an object with a string under keystrokes")
    if unknown := command.keys() - {"keystrokes", "duration"}:
        warnings.append(f"Command {number} has unknown fields: {', '.join(sorted(unknown))}.")
    with suppress(TypeError, ValueError, OverflowError):
        if (seconds := float(command.get("duration"))) >= 0:  # type: ignore[arg-type]
            return Keys(command["keystrokes"], min(seconds, MAX_SECONDS))
    warnings.append(f"Command {number} has no valid duration, so {DEFAULT_SECONDS:g} s was used.")
    return Keys(command["keystrokes"], DEFAULT_SECONDS)
