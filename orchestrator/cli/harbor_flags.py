"""Harbor's --ak, --ae and --ve, as the settings of a sweep."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from tieout.adapters.harnesses import harness_class
from tieout.domain.errors import BadInput
from tieout.domain.records import Json
from tieout.domain.variables import SECRET_NAME, TEMPLATE
from tieout.orchestrator.planning.harbor_job import RENAMED


def agent_settings(harnesses: Sequence[str], options: Sequence[str], env: Sequence[str]) -> tuple[Json, Json]:
    """Keys for the agent, and keys for the sweep. Three of Harbor's have another name here."""
    agent: Json = {key: _typed(value) for key, value in _pairs("--ak", options).items()}
    own = {key for name in harnesses for key in harness_class(name).Options.model_fields}
    sweep = {}
    if "max_turns" in agent.keys() - own:
        sweep["limits"] = {"turns": agent.pop("max_turns")}
    for key in (RENAMED.keys() & agent.keys()) - own:
        agent[RENAMED[key]] = agent.pop(key)
    return agent | ({"env": variables("--ae", env)} if env else {}), sweep


def variables(flag: str, written: Sequence[str]) -> dict[str, str]:
    """A secret moves into this process's own environment, so that the stored sweep holds only a template for it."""
    found = _pairs(flag, written)
    for name, value in found.items():
        if SECRET_NAME.search(name) and not TEMPLATE.fullmatch(value):
            holder = name if os.environ.get(name) == value else f"TIEOUT_{flag.strip('-').upper()}_{name}"
            os.environ[holder] = value
            found[name] = f"${{{holder}}}"
    return found


def _pairs(flag: str, written: Sequence[str]) -> dict[str, str]:
    parts = [each.partition("=") for each in written]
    if not all(name.strip() and sign for name, sign, _ in parts):
        raise BadInput(f"{flag} takes NAME=VALUE. Write it so, with no space around the = sign.")
    return {name.strip(): value for name, _, value in parts}


def _typed(value: str) -> object:
    """Numbers stay as they were typed, so that version 2.10 is not taken for 2.1."""
    with suppress(ValueError):
        if not isinstance(parsed := json.loads(value), float):
            return parsed
    return value
