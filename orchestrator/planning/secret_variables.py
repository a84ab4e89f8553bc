"""Finds the secrets that a sweep hands from the user's environment into its sandboxes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import structlog

from tieout.domain.compose import Compose, interpolate
from tieout.domain.redaction import Secret
from tieout.domain.task import Task
from tieout.domain.variables import SECRET_NAME, TEMPLATE, names_in
from tieout.orchestrator.planning.config import SweepFile

log = structlog.get_logger()


def with_secrets(tasks: Sequence[Task], written: SweepFile) -> list[Task]:
    """A value that is in a task's own files is stored with them anyway, and its criteria may look for it."""
    settled, exposed = [], set[str]()
    for task in tasks:
        found = set(_secrets_of(task, written))
        hidden = found - _in_its_files(task, found) if found else found
        given = (each for each in found if any(each.value in value for value in task.variables.values()))
        exposed.update(each.name for each in given if each.is_ordinary or each not in hidden)
        settled.append(task.model_copy(update={"secrets": tuple(sorted(hidden, key=repr))}))
    if exposed:
        log.warning(
            f"Stored output may show the value of {', '.join(sorted(exposed))}. It is short, reads as plain words or "
            "is in a task's own files, so masking it everywhere could change a score. Use a longer, random value.",
            show=True,
        )
    return settled


def _secrets_of(task: Task, written: SweepFile) -> Iterator[Secret]:
    agents = [task.environment.variables, task.solution_env, *(entry.env for entry in written.agents)]
    for variables in agents:
        yield from _secrets_in(variables, is_agents=True)
    for server in task.environment.mcp_servers:
        for header, text in server.headers.items():
            for name in names_in([text]):
                yield from _secret(name, name, SECRET_NAME.search(header) is not None, is_agents=True)
    for verifier in task.verifiers:
        yield from _secrets_in((verifier.environment.variables if verifier.environment else {}) | verifier.env, False)
        if verifier.environment and verifier.environment.compose:
            yield from _secrets_of_services(verifier.environment.compose, is_agents=False)
    if task.environment.compose:
        yield from _secrets_of_services(task.environment.compose, is_agents=True)


def _secrets_of_services(compose: Compose, is_agents: bool) -> Iterator[Secret]:
    """A service has each under a name of its own, and perhaps inside a longer text."""
    templates = {name: found for name, text in compose.variables.items() if (found := TEMPLATE.fullmatch(text))}
    values = compose.variables | {name: os.environ.get(each[1], each[2] or "") for name, each in templates.items()}
    for use in (each for each in compose.uses if each.variable in templates):
        if secrets := list(_secret(use.key, templates[use.variable][1], use.is_secret, is_agents)):
            yield from secrets
            yield from _in_address(use.key, interpolate(use.text, values, lambda *_: None), is_agents)


def _secrets_in(variables: Mapping[str, str], is_agents: bool) -> Iterator[Secret]:
    for name, text in variables.items():
        if template := TEMPLATE.fullmatch(text):
            yield from _secret(name, template[1], SECRET_NAME.search(name) is not None, is_agents)


def _secret(name: str, source: str, is_named_so: bool, is_agents: bool) -> Iterator[Secret]:
    """`source` is the user's variable. One that is no secret as a whole may be an address with a password in it."""
    value = os.environ.get(source, "").strip()
    if value and (is_named_so or SECRET_NAME.search(source)):
        yield Secret(name=name, value=value, is_agents=is_agents)
    else:
        yield from _in_address(name, value, is_agents)


def _in_address(name: str, value: str, is_agents: bool) -> Iterator[Secret]:
    with suppress(ValueError):
        if password := (address := urlsplit(value)).password:
            yield Secret(name=name, value=f"{address.username}:{password}@", is_agents=is_agents)
            yield Secret(name=f"{name}_PASSWORD", value=unquote(password), is_agents=is_agents)


def _in_its_files(task: Task, secrets: set[Secret]) -> set[Secret]:
    def contents() -> Iterator[bytes]:
        yield task.model_dump_json(include={"instruction", "system_prompt", "rubric"}, exclude_defaults=True).encode()
        for path in task.stored_files:
            # The folder of a task that is graded again may be gone.
            with suppress(OSError):
                yield (task.folder / path).read_bytes()

    return {each for content in contents() for each in secrets if each.value.encode() in content}
