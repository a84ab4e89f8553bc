"""Words are the same in any letter case, with any white space, and whether or not Word has curled their quote marks."""

import re

STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
EITHER = str.maketrans({"'": "['\u2018\u2019]", '"': '["\u201c\u201d]'})


def folded(text: str) -> str:
    """For comparing."""
    return " ".join(text.translate(STRAIGHT).casefold().split())


def pattern_for(text: str) -> str:
    """For searching, with re.IGNORECASE."""
    return r"\s+".join(map(re.escape, text.translate(STRAIGHT).split())).translate(EITHER)
