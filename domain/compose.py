"""A task's compose file, once it is read: the services that run beside the agent's, and what each one is given."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from tieout.domain.errors import BadInput
from tieout.domain.health import HealthCheck
from tieout.domain.records import Json, Record
from tieout.domain.variables import SECRET_NAME

MAIN = "main"
"""The service in which the agent runs."""
Condition = Literal["service_started", "service_healthy", "service_completed_successfully"]
# Docker's defaults, without the two that tieout takes from every container.
USUAL_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
VARIABLE = re.compile(
    r"\$(?:\$|(?P<bare>[A-Za-z_]\w*)|\{(?P<name>[A-Za-z_]\w*)(?P<operator>:?[-+?]|(?=\}))|(?P<broken>\{))", re.ASCII
)
MARK = "\0"
"""Stands for a variable's value, to find where in a text that goes."""
AS_PASSWORD = re.compile(rf"://[^\s/:]*:[^\s/@]*{MARK}[^\s/]*@")
AS_SETTING = re.compile(rf"(\w+)=[^\s&;=]*{MARK}")


class VariableUse(NamedTuple):
    """A variable in one line of a service's `environment`."""

    variable: str
    key: str
    text: str

    @property
    def is_secret(self) -> bool:
        """Whether its value goes under a secret's name, or is the password in an address or a connection string."""
        # Which parts of the text count depends on whether the other variables are set.
        for others in ({}, dict.fromkeys(_names_in(self.text), "x")):
            text = interpolate(self.text, others | {self.variable: MARK}, lambda *_: None)
            names = [self.key, *AS_SETTING.findall(text)]
            if MARK in text and (AS_PASSWORD.search(text) or any(map(SECRET_NAME.search, names))):
                return True
        return False


class BuildOptions(Record):
    dockerfile: str = "Dockerfile"
    """From the build's context."""
    args: dict[str, str] = {}
    target: str | None = None


class Build(Record):
    context: str
    """From the task's folder."""
    files: dict[str, str]
    options: BuildOptions | None = None


class Volume(Record):
    kind: Literal["named", "task", "host"]
    """Each attempt has its own `named` volumes, and its own copy of a `task` file or folder."""
    source: str
    """A name, or a path from the task's folder."""
    target: str
    read_only: bool = False


class Service(Record):
    """One service of a compose file.

    Most keys are Compose's. The image, user, folder and limits of `main` are in the task's Environment.
    """

    image: str | None = None
    build: Build | None = None
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    environment: dict[str, str | None] = {}
    """Not yet interpolated. With None, the variable of the same name, if there is one."""
    user: str | None = None
    working_dir: str | None = None
    healthcheck: Json = {}
    """The fields of a HealthCheck that replace the image's. An empty `command` turns it off."""
    depends_on: dict[str, Condition] = {}
    restart: Literal["no", "always", "on-failure"] = "no"
    volumes: tuple[Volume, ...] = ()
    tmpfs: dict[str, str] = {}
    networks: tuple[str, ...] = ("default",)
    aliases: tuple[str, ...] = ()
    hostname: str | None = None
    extra_hosts: dict[str, str] = {}
    cpus: float | None = None
    memory_mb: int | None = None
    shm_mb: int | None = None
    read_only: bool = False
    privileged: bool = False
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    security_opt: tuple[str, ...] = ()

    @property
    def privileges(self) -> Iterator[str]:
        """What it asks for beyond an ordinary sandbox, by the names that a sweep allows them under."""
        yield from ["privileged"] * self.privileged
        yield from (each for each in self.cap_add if each not in USUAL_CAPABILITIES)
        yield from (each.partition(":")[0] for each in self.devices)
        yield from (each for each in self.security_opt if not re.fullmatch("no-new-privileges([:=]true)?", each))

    def health(self, own: HealthCheck | None) -> HealthCheck | None:
        """`own` is the image's."""
        check = (own or HealthCheck.as_in_docker({}, "")).model_copy(update=self.healthcheck)
        return check if check.command else None


class Compose(Record):
    folder: Path
    """The task's."""
    services: dict[str, Service]
    """With `main`, and each after those that it depends on."""
    internal_networks: tuple[str, ...] = ()
    files: dict[str, str] = {}
    """The digests of what `task` volumes hold, by path from the task's folder."""
    variables: dict[str, str] = {}
    """What services' environments are interpolated from. A value may be a template."""
    host_paths: dict[str, Path] | None = None
    """Where the source of each `host` volume is. None until a sweep has allowed all that the file asks for."""

    @property
    def sidecars(self) -> dict[str, Service]:
        return {name: service for name, service in self.services.items() if name != MAIN}

    @property
    def uses(self) -> Iterator[VariableUse]:
        for key, text in self._environment_lines():
            yield from (VariableUse(name, key, text) for name in _names_in(text))

    @property
    def asked_for(self) -> dict[str, bool]:
        """The variables that services' environments name, and whether any use of each has no default."""
        asked = {use.variable: False for use in self.uses}

        def note(name: str, is_needed: bool) -> None:
            asked[name] = asked.get(name, False) or is_needed

        for _, text in self._environment_lines():
            interpolate(text, {}, note)
        return asked

    def check_variables(self) -> None:
        """Once `variables` are filled. Raises BadInput for one that has neither a value nor a default."""

        def refuse(name: str, is_needed: bool) -> None:
            if is_needed:
                remedy = "Export it, and have it under the sweep's `compose.variables`."
                raise BadInput(f"the compose file needs the variable {name}, which is not set. {remedy}")

        for name, service in self.services.items():
            for text in filter(None, service.environment.values()):
                interpolate(text, self.variables, refuse)
            # This refuses an empty value for ${NAME:?}.
            self.environment_of(name)

    def environment_of(self, name: str) -> dict[str, str]:
        """Once `variables` are filled."""
        written = self.services[name].environment.items()
        given = (
            (key, self.variables.get(key) if text is None else interpolate(text, self.variables))
            for key, text in written
        )
        return {key: value for key, value in given if value is not None}

    def peers_of(self, name: str) -> list[str]:
        """The services that share a network with it, itself included."""
        own = set(self.services[name].networks)
        return [other for other, service in self.services.items() if other == name or own & set(service.networks)]

    def is_cut_off(self, name: str) -> bool:
        """Whether none of its networks leads out."""
        return set(self.services[name].networks) <= set(self.internal_networks)

    def _environment_lines(self) -> Iterator[tuple[str, str]]:
        """Of all services. A key with no value stands for the variable of its own name."""
        for service in self.services.values():
            for key, text in service.environment.items():
                yield key, f"${{{key}}}" if text is None else text


def interpolate(text: str, values: Mapping[str, str], on_unset: Callable[[str, bool], None] | None = None) -> str:
    """As Compose does. `on_unset` is told of each variable that has no value, and whether it has no default either."""
    done, rest = "", text
    while found := VARIABLE.search(rest):
        done, rest = done + rest[: found.start()], rest[found.end() :]
        if found["broken"]:
            raise BadInput(f"'{text}' has a variable with no closing brace, or of no known form. Mend it.")
        if not (name := found["bare"] or found["name"]):
            done += "$"
            continue
        operator, other = found["operator"] or "", ""
        if found["name"]:
            other, rest = _up_to_the_closing_brace(rest, text)
        value = values.get(name)
        is_set = bool(value) if ":" in operator else value is not None
        if value is None and on_unset:
            on_unset(name, not operator.endswith(("-", "+")))
        if operator.endswith("+"):
            done += interpolate(other, values, on_unset) if is_set else ""
        elif operator.endswith("-") and not is_set:
            done += interpolate(other, values, on_unset)
        elif operator.endswith("?") and not is_set and not on_unset:
            raise BadInput(f"the compose file needs the variable {name}, which is not set. Export it.")
        else:
            done += value or ""
    return done + rest


def _names_in(text: str) -> list[str]:
    return [name for found in VARIABLE.finditer(text) if (name := found["bare"] or found["name"])]


def _up_to_the_closing_brace(rest: str, whole: str) -> tuple[str, str]:
    depth = 1
    for brace in re.finditer("[{}]", rest):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return rest[: brace.start()], rest[brace.end() :]
    raise BadInput(f"'{whole}' has a variable with no closing brace. Add one, or write $$ for a dollar sign.")
