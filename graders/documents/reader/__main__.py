"""`python3 -m documents.reader FILE...` prints a line for each file: its document as JSON, or why it has none.

The exit status is that for the last file.
"""

import json
import os
import resource
import sys
from pathlib import Path

from .. import limits
from ..document import Corrupt, Unreadable
from . import CORRUPT, UNREADABLE
from .files import FileReader


def set_limits() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (limits.SECONDS, limits.SECONDS))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limits.UNPACKED_BYTES, limits.UNPACKED_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def read(path: Path) -> tuple[int, bytes]:
    try:
        result = json.dumps(vars(FileReader().file(path)), ensure_ascii=False).encode(errors="replace")
        limits.check_size(len(result), limits.RESULT_BYTES, "the text and pictures of one document")
    except (Corrupt, Unreadable) as refusal:
        return CORRUPT if isinstance(refusal, Corrupt) else UNREADABLE, str(refusal)[:500].encode(errors="replace")
    except MemoryError:
        return UNREADABLE, f"it needs over the limit of {limits.MEMORY_BYTES // limits.MB} MB of memory".encode()
    return 0, result


if __name__ == "__main__":
    set_limits()
    # No reader needs numpy. Where it can be imported, openpyxl does so, which doubles its own time to load.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    with os.fdopen(os.dup(1), "wb") as results:
        # What a library prints would be taken for a result.
        os.dup2(2, 1)
        for name in sys.argv[1:]:
            status, output = read(Path(name))
            results.write(output.replace(b"\n", b" ") + b"\n")
    sys.exit(status)
