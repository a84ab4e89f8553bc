"""How each deliverable was revised over an attempt."""

from collections.abc import Iterable, Iterator, Sequence
from posixpath import basename

from tieout.domain.tracing import Revision
from tieout.graders.tracing.actions import Action
from tieout.graders.tracing.edits import Edit
from tieout.graders.tracing.mentions import in_text

MAX_LISTED = 40
MAX_FILES = 200


def revisions(paths: Iterable[str], actions: Sequence[Action]) -> Iterator[Revision]:
    for path in list(paths)[:MAX_FILES]:
        name, held = basename(path), dict[str, None]()
        for action in (each for each in actions if each.writes(path)):
            before = held
            # Of a file that a program writes, all that we have is the program's text.
            for edit in [each for each in action.edits if each.name == name] or [Edit(name, None, action.live_code)]:
                gone = held if edit.old is None else _figures(edit.old)
                before = before | {each: None for each in gone if each not in held}
                held = {each: None for each in held if each not in gone} | _figures(edit.new)
            yield Revision(path=path, step=action.step, added=_only_in(held, before), removed=_only_in(before, held))


def _only_in(these: dict[str, None], those: dict[str, None]) -> tuple[str, ...]:
    return tuple(each for each in these if each not in those)[:MAX_LISTED]


def _figures(text: str) -> dict[str, None]:
    """A set that keeps its order."""
    return dict.fromkeys(each.text for each in in_text(text) if not each.is_count)
