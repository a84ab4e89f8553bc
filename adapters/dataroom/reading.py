"""The three ways to look into a data room: list, grep and view."""

from collections.abc import Sequence

from tieout.adapters.dataroom import jobs
from tieout.adapters.dataroom.confined import Refused, confined
from tieout.adapters.dataroom.index import DocumentIndex
from tieout.adapters.dataroom.session import DataroomAnswer
from tieout.domain.dataroom import Shown

MAX_LINES = 200
MAX_CHARACTERS = 40_000
MAX_RESULTS = 100
MAX_CONTEXT_LINES = 10
EXCERPT_CHARACTERS = 400


async def list_documents(document_index: DocumentIndex, folder: str = "", start: int = 1) -> DataroomAnswer:
    paths = [path for path in document_index.documents if path.startswith(folder)]
    first = max(start, 1) - 1
    listings = {path: document_index.listing(path) for path in paths[first : first + MAX_LINES]}
    lines = [f"{path}\t{each.date or 'undated'}\t{each.title or ''}".rstrip() for path, each in listings.items()]
    if (left := len(paths) - first - MAX_LINES) > 0:
        lines.append(f"[{left} more. Go on with start {first + MAX_LINES + 1}.]")
    return DataroomAnswer("\n".join(lines) or "There are no documents.")


async def view_document(
    document_index: DocumentIndex, path: str, start: int = 1, end: int | None = None, start_char: int = 0
) -> DataroomAnswer:
    path = document_index.find(path)
    lines = await document_index.lines(path)
    last = len(lines) if end is None else min(end, len(lines))
    if not 1 <= start <= last or not 0 <= start_char <= len(lines[start - 1]):
        raise Refused(f"{path} has lines 1 to {len(lines)}, and that range is not within them.")
    window, resume = take(lines, start, last, start_char)
    numbered = [f"{number}\t{line}" for number, line in enumerate(window, start)]
    heading = f"{path}, lines {start} to {start + len(window) - 1} of {len(lines)}"
    if resume:
        numbered.append(f"[Cut here. Go on with start {resume[0]}{f', start-char {resume[1]}' if resume[1] else ''}.]")
    return DataroomAnswer("\n".join([heading, *numbered]), (Shown(source=path, text="\n".join(window)),))


def take(
    lines: Sequence[str],
    start: int,
    last: int,
    start_char: int,
    most_lines: int = MAX_LINES,
    room: int = MAX_CHARACTERS,
) -> tuple[list[str], tuple[int, int] | None]:
    """As many of the lines as one answer holds, and the line and character at which any rest begins."""
    window: list[str] = []
    for number in range(start, last + 1):
        skipped = start_char if number == start else 0
        line = lines[number - 1][skipped:]
        if len(window) == most_lines or (len(line) > room and window):
            return window, (number, 0)
        if len(line) > room:
            return [line[:room]], (number, skipped + room)
        window.append(line)
        room -= len(line) + 1
    return window, None


async def grep_documents(
    document_index: DocumentIndex,
    pattern: str,
    paths: Sequence[str] = (),
    case_sensitive: bool = False,
    max_results: int = 20,
    context_lines: int = 2,
) -> DataroomAnswer:
    """`paths` are documents or folders."""
    chosen = [path for asked in paths for path in _under(document_index, asked)] or list(document_index.documents)
    files, textless = await document_index.text_files(chosen)
    most, context = min(max(max_results, 1), MAX_RESULTS), min(max(context_lines, 0), MAX_CONTEXT_LINES)
    found = await confined(jobs.grep, files=files, pattern=pattern, case_sensitive=case_sensitive, most=most + 1)
    texts = {path: await document_index.lines(path) for path in {path for path, *_ in found[:most]}}
    blocks, shown, size = [], [], 0
    for path, index, offset in found[:most]:
        around = range(max(index - context, 0), min(index + context + 1, len(texts[path])))
        excerpts = {each: excerpt(texts[path][each], offset if each == index else 0) for each in around}
        block = "\n".join(f"{path}:{each + 1}{':' if each == index else '-'} {excerpts[each]}" for each in around)
        if (size := size + len(block)) > MAX_CHARACTERS:
            break
        blocks.append(block)
        shown.append(Shown(source=path, text="\n".join(excerpts.values()), is_read=False))
    lines = [("\n--\n" if context else "\n").join(blocks) or "Nothing matches."]
    if len(found) > len(blocks):
        lines.append("[There are more matches. Narrow the pattern, or name documents.]")
    if textless:
        lines.append(f"[Not searched, since they have no text: {', '.join(textless)[:1000]}]")
    return DataroomAnswer("\n".join(lines), tuple(shown))


def excerpt(line: str, offset: int) -> str:
    """The part of a long line that is around an offset."""
    if len(line) <= EXCERPT_CHARACTERS:
        return line
    start = max(offset - EXCERPT_CHARACTERS // 4, 0)
    end = start + EXCERPT_CHARACTERS
    return f"{'...' if start else ''}{line[start:end]}{'...' if end < len(line) else ''}"


def _under(document_index: DocumentIndex, asked: str) -> list[str]:
    inside = [path for path in document_index.documents if path.startswith(f"{asked.rstrip('/')}/")]
    return inside or [document_index.find(asked)]
