"""Text from agents and users, made safe to print."""

import re

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: object) -> str:
    """Text from agents and users, with nothing left in it that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))
