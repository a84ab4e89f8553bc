"""The errors that are shown to users as one message, with no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Error(Exception):
    """Any failure of tieout's."""


class BadInput(Error):
    """Something that the user must mend. The message names the file, the cause and the remedy."""


class RunFailed(Error):
    """A run had to stop. What it had stored is whole, and running it again goes on from there."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A remedy for a misspelt name: the nearest valid one, or all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(wrong.lower(), names, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(names)}."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts the file or key in front of any complaint about input that arises inside."""
    # Only now, since `import tieout` loads this module.
    from pydantic import ValidationError

    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
    except ValidationError as error:
        raise BadInput(f"{place}: {_describe(error.errors()[0])}") from None


@contextmanager
def writing(path: object, remedy: str) -> Iterator[None]:
    """Turns a failure to write there into a complaint about the setting that chose the place."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. {remedy}") from None


def _describe(problem: "ErrorDetails") -> str:
    path = [f"item {part + 1}" if isinstance(part, int) else part for part in problem["loc"]]
    match problem["type"]:
        case "missing":
            cause = f"the key '{path.pop()}' is missing. Add it."
        case "value_error":
            cause = str(problem["ctx"]["error"])
        case "model_type" | "dict_type":
            cause = "expected lines of the form `key: value` here. Check the indentation."
        case "tuple_type" | "list_type":
            cause = "expected a list here. Start each item with `- `."
        case _:
            cause = f"{problem['input']!r:.80} is not valid here. {problem['msg']}."
    return ": ".join([*path, cause])
