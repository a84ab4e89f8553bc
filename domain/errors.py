"""The error that is shown to users as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """Something that the user must mend. The message names the file, the cause and the remedy."""


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """A remedy for a misspelt name: the nearest valid one, or all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(wrong.lower(), names, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(names)}."
