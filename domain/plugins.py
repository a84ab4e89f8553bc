"""Finds plug-ins: each is chosen by a built-in name, by the name of an entry point, or as `module:Class`."""

import inspect
import pkgutil
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from tieout.domain.errors import BadInput, suggest
from tieout.domain.plugin_faults import exit_as_error

CODE = "code_digest"
"""The key that a plan adds to a check or a policy of the user's own, so that its code is part of its version."""

FORM = "Name a class of your own as `module:Class`, with the module installed or on PYTHONPATH."
FORMERLY_AT_THE_TOP = ("adapters", "domain", "graders", "orchestrator", "sandboxes")
UPGRADE = (
    "tieout's modules are now all inside the package `tieout`. Import what it needs with `from tieout import ...`. "
    "In a harness, only put `tieout.` before each module's name: any other edit outdates its stored attempts."
)


@dataclass(frozen=True)
class Registry:
    """The plug-ins of one kind. Only the one that is chosen is imported."""

    kind: str
    """What a message calls one."""
    group: str
    """The group of their entry points."""
    base: type | None = None
    """The class that they derive from, if any."""
    built_in: Mapping[str, str] = field(default_factory=dict)
    methods: Collection[str] = ()
    """What they must have, where they implement a protocol."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *sorted(each.name for each in _entry_points(self.group))]))

    def is_ours(self, name: str) -> bool:
        """Whether it is the short name of something that comes with tieout."""
        return name in self.built_in or any(
            each.name == name and each.value.startswith("tieout.") for each in _entry_points(self.group)
        )

    def path(self, name: str) -> str:
        """The `module:Class` that a name stands for."""
        if ":" in name:
            return name
        found = [each for each in _entry_points(self.group) if each.name == name]
        if len(found) + (name in self.built_in) > 1:
            owners = ["tieout"] * (name in self.built_in) + [each.dist.name for each in found if each.dist]
            raise BadInput(
                f"the packages {' and '.join(sorted(owners))} each have a {self.kind} called '{name}'. "
                f"Uninstall one, or rename its entry point in the group {self.group}."
            )
        if not found and name not in self.built_in:
            remedy = FORM if "." in name else suggest(name, self.names)
            raise BadInput(f"'{name}' is not a {self.kind}. {remedy}")
        return found[0].value.partition("[")[0].replace(" ", "") if found else self.built_in[name]

    def load(self, name: str) -> Any:
        path = self.path(name)
        if self.is_ours(name):
            return pkgutil.resolve_name(path)
        what = f"the {self.kind} '{name}'" + ("" if name == path else f", an entry point for {path},")
        try:
            with exit_as_error():
                chosen = pkgutil.resolve_name(path)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".rstrip(".")
            raise BadInput(f"{what} cannot be loaded: {cause}. {_remedy(error, path, name != path)}") from None
        if copy := _second_copy():
            raise BadInput(f"{what} imports `{copy}` by its old name. {UPGRADE}")
        if self.base and not (isinstance(chosen, type) and issubclass(chosen, self.base)):
            raise BadInput(f"{what} is not a subclass of tieout.{self.base.__name__}. Derive it from that class.")
        abstract = chosen.__abstractmethods__ if inspect.isabstract(chosen) else ()
        if missing := sorted({*abstract, *(each for each in self.methods if not hasattr(chosen, each))}):
            raise BadInput(f"{what} lacks methods that a {self.kind} needs. Add {', '.join(missing)}.")
        return chosen

    def configured(self, written: Mapping[str, object], key: str = "type") -> Any:
        """The record of the plug-in that `key` names, with the other keys as its fields."""
        if key not in written:
            raise BadInput(f"the key '{key}' is missing. Add one of: {', '.join(self.names)}.")
        settings = {name: value for name, value in written.items() if name not in (key, CODE)}
        return self.load(str(written[key])).model_validate(settings)

    def load_all(self) -> list[Any]:
        return [self.load(name) for name in self.names]


@cache
def installed_entry_points() -> list[metadata.EntryPoint]:
    found = metadata.entry_points()
    return [each for group in found.groups if group.startswith("tieout.") for each in found.select(group=group)]


def _entry_points(group: str) -> list[metadata.EntryPoint]:
    # An editable install keeps the entry points that it was made with, whatever has been pulled since.
    if not installed_entry_points():
        raise BadInput("tieout was installed from an older checkout. Run scripts/setup, or `pip install -e .`, again.")
    return [each for each in installed_entry_points() if each.group == group]


def _remedy(error: Exception, path: str, is_entry_point: bool) -> str:
    missing = error.name or "" if isinstance(error, ModuleNotFoundError) else ""
    # A user's own package may have one of the old names, and merely not be on the path.
    is_itself = f"{path.partition(':')[0]}.".startswith(f"{missing}.")
    if missing.startswith("tieout.") or (missing.partition(".")[0] in FORMERLY_AT_THE_TOP and not is_itself):
        return UPGRADE
    if "/" in path or ".py:" in path:
        return FORM
    if is_entry_point:
        return "Mend or uninstall the package that declares it."
    return "Install it, or set PYTHONPATH." if missing else "Check the name, and the module's code."


def _second_copy() -> str | None:
    """In a checkout the old names still import, but give classes and exceptions that tieout does not recognise."""
    checkout = Path(__file__).resolve().parents[1]
    for name in FORMERLY_AT_THE_TOP:
        if (file := getattr(sys.modules.get(name), "__file__", None)) and Path(file).resolve().parents[1] == checkout:
            return name
    return None
