"""Runs a job in a process of its own, so that it cannot hold up the worker's other attempts."""

import asyncio
import json
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE
from typing import Any

from tieout.adapters.dataroom import jobs
from tieout.domain.records import Json

SECONDS = 10
"""Of processor time, so that a busy machine refuses no more than an idle one."""
SMALL_CHARACTERS = 5000


class Refused(Exception):
    """What the agent asked for cannot be done. The message is for the agent."""


class Outage(Exception):
    """A service behind the tools has failed, so the try says nothing of the agent. The message is for the user."""


async def confined(job: Callable[..., Any], **arguments: object) -> Any:
    """Runs a function of `jobs` in a process with limited time and memory. Raises Refused."""
    command = (sys.executable, "-I", jobs.__file__, job.__name__, str(SECONDS))
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env={})
    try:
        output, errors = await process.communicate(json.dumps(arguments).encode())
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode in (-signal.SIGKILL, -signal.SIGXCPU):
        raise Refused(f"this took over the limit of {SECONDS} seconds. Ask for something simpler.")
    if process.returncode:
        raise RuntimeError(f"{job.__name__} failed: {errors.decode(errors='replace')[-500:]}")
    answer = await asyncio.to_thread(json.loads, output)
    if "error" in answer:
        raise Refused(answer["error"])
    return answer["result"]


async def problems_with(value: object, schema: Json) -> list[str]:
    """How a value fails to fit a schema.

    A small value under a schema with no regular expression cannot take long, and is spared a process.
    """
    if len(json.dumps(value)) < SMALL_CHARACTERS and '"pattern' not in json.dumps(schema):
        with suppress(RecursionError):
            return jobs.validate(schema, value)
    problems: list[str] = await confined(jobs.validate, schema=schema, value=value)
    return problems
