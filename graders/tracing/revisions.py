"""How each deliverable was revised over an attempt."""

import re
from collections.abc import Iterable, Iterator, Sequence

from domain.tracing import Revision
from graders.documents.document import Part
from graders.tracing.actions import Action
from graders.tracing.mentions import in_parts

MAX_LISTED = 40
MAX_FILES = 200


def revisions(paths: Iterable[str], actions: Sequence[Action]) -> Iterator[Revision]:
    for path in list(paths)[:MAX_FILES]:
        held: list[str] = []
        for action in (each for each in actions if each.writes(path)):
            old, new = _before_and_after(action, held)
            added, removed = [each for each in new if each not in old], [each for each in old if each not in new]
            held = [each for each in held if each not in removed] + added
            yield Revision(
                path=path, step=action.step, added=tuple(added[:MAX_LISTED]), removed=tuple(removed[:MAX_LISTED])
            )


def _before_and_after(action: Action, held: list[str]) -> tuple[list[str], list[str]]:
    arguments, typed = action.call.arguments, action.typed
    if old := next((str(each) for key, each in arguments.items() if key.lower().startswith("old")), None):
        return _figures(old), _figures(next((str(v) for k, v in arguments.items() if k.lower().startswith("new")), ""))
    if "*** Update File:" in typed:
        removed, added = (re.findall(rf"(?m)^{sign}(.*)", typed) for sign in ("-", r"\+"))
        return _figures("\n".join(removed)), _figures("\n".join(added))
    if swaps := re.findall(r"\bs([/|#])(.*?)\1(.*?)\1", typed) if re.search(r"\bsed +-i", typed) else None:
        old, new = (" ".join(each[side] for each in swaps).replace("\\", "") for side in (1, 2))
        return _figures(old), _figures(new)
    return [] if re.search(r">>|tee -a", typed.partition("\n")[0]) else held, _figures(typed + action.scripts)


def _figures(text: str) -> list[str]:
    return list(dict.fromkeys(each.text for each in in_parts([Part("", text)]) if not each.is_count))
