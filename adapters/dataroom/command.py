"""The `dataroom` command. Inside the sandbox it only carries its arguments to a socket, and prints the answer."""

import argparse
import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import NoReturn

from tieout.adapters.dataroom.confined import Refused
from tieout.adapters.dataroom.reading import MAX_CHARACTERS, MAX_LINES, grep_documents, list_documents, view_document
from tieout.adapters.dataroom.session import MAX_SUBMISSION_CHARACTERS, DataroomAnswer, ServedRoom
from tieout.domain.dataroom import ServedDataroom
from tieout.sandboxes import toolkit
from tieout.sandboxes.sandbox import IO
from tieout.sandboxes.sockets import PRINT_ANSWER, listening

COMMAND = "dataroom"
SOCKET = "dataroom.sock"
MAX_REQUEST_BYTES = 4 * MAX_SUBMISSION_CHARACTERS + 1000
MAX_CONNECTIONS = 8
"""That are read at once. Others wait, so that an agent cannot fill the worker's memory."""

USAGE = f"""\
dataroom list [FOLDER] [--start N]
    The documents, each with its date and title.
dataroom grep PATTERN [PATH...] [--case-sensitive] [--max-results 20] [--context-lines 2]
    The lines that match a Python regular expression.
dataroom view PATH [START [END]] [--start-char N]
    A document's lines: at most {MAX_LINES} lines and {MAX_CHARACTERS:,} characters at a time.
dataroom status
    The calls that are left, and the form that a submission must have.
dataroom submit FILE | dataroom submit - | dataroom submit --text TEXT
    Your answer. This is final."""

# A request is the number of arguments, the arguments and a file's content, with a zero byte between each two.
# socat also stands in for cat.
SCRIPT = f"""\
#!/bin/sh
socat() {{ {shlex.join(toolkit.command("socat"))} "$@"; }}
if [ "$1" != submit ]; then
  exec </dev/null
else
  case $#:$2 in
    1: | 2:-) set -- submit ;;
    2:-* | [!2]:*) exec </dev/null ;;
    *)
      [ -f "$2" ] && [ -r "$2" ] || {{ echo "dataroom: there is no file $2. Nothing was submitted." >&2; exit 1; }}
      exec <"$2"
      set -- submit ;;
  esac
fi
{{ printf '%s\\0' "$#" "$@"; socat -u - -; }} | socat -t 86400 - UNIX-CONNECT:{IO}/{SOCKET} | {PRINT_ANSWER}
"""


def introduction(rules: ServedDataroom, has_documents: bool) -> str:
    """What an agent with a shell is told, after its instruction."""
    usage = USAGE if has_documents else USAGE[USAGE.index("dataroom status") :]
    where = "The documents are not on this machine. Read them, and hand" if has_documents else "Hand"
    return f"{where} in your answer, with the `dataroom` command.\n\n{usage}\n\n{terms(rules, has_documents)}".strip()


def terms(rules: ServedDataroom, has_documents: bool) -> str:
    sentences = []
    if rules.cutoff and has_documents:
        sentences.append(f"Nothing dated after {rules.cutoff} is in the data room.")
    if rules.calls is not None and has_documents:
        sentences.append(f"You may list, search and read {rules.calls} times in all. Submitting is free.")
    if rules.submission_schema is not None:
        sentences.append(f"Your answer must be JSON that fits a schema, and you have {rules.submission_tries} tries.")
    if rules.submission_required:
        sentences.append("Unless you submit, you score nothing.")
    return " ".join(sentences)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refused(f"{message[:300]}\n{USAGE}")


def _parser(name: str) -> Parser:
    parser = Parser(prog=COMMAND, add_help=False, argument_default=argparse.SUPPRESS)
    match name:
        case "list":
            parser.add_argument("folder", nargs="?")
            parser.add_argument("--start", type=int)
        case "grep":
            parser.add_argument("pattern")
            parser.add_argument("paths", nargs="*", default=[])
            parser.add_argument("--case-sensitive", action="store_true")
            parser.add_argument("-i", dest="case_sensitive", action="store_false")
            parser.add_argument("--max-results", "-m", type=int)
            parser.add_argument("--context-lines", "-C", type=int)
        case "view":
            parser.add_argument("path")
            parser.add_argument("start", nargs="?", type=int, default=1)
            parser.add_argument("end", nargs="?", type=int, default=None)
            parser.add_argument("--start-char", type=int)
        case "submit" | "status":
            pass
        case _:
            parser.error(f"there is no command '{name}'.")
    return parser


READINGS: dict[str, Callable[..., Awaitable[DataroomAnswer]]] = {
    "list": list_documents,
    "grep": grep_documents,
    "view": view_document,
}


async def answer(room: ServedRoom, words: Sequence[str], content: str) -> DataroomAnswer:
    """Carries out one command line. One that is mistyped costs neither a call nor a try."""
    match words:
        case [] | ["help" | "-h" | "--help", *_] | [_, "-h" | "--help"]:
            return DataroomAnswer(USAGE)
        case ["submit"]:
            return await room.submit(content)
        case ["submit", "--text", text]:
            return await room.submit(text)
        case ["submit", option] if option.startswith("--text="):
            return await room.submit(option.removeprefix("--text="))
        case ["status"]:
            return room.status()
    name, *rest = words
    try:
        arguments = vars(_parser(name).parse_intermixed_args(rest))
    except Refused as refusal:
        return DataroomAnswer(str(refusal), failed=True)
    if name not in READINGS:
        return DataroomAnswer(USAGE, failed=True)
    return await room.call(name, arguments, partial(READINGS[name], room.document_index, **arguments))


def serve(room: ServedRoom, socket: Path) -> AbstractAsyncContextManager[None]:
    """Answers the command on a unix socket.

    Nothing that comes through the socket reaches the log, except as a call that the room itself answered.
    """
    turn = asyncio.Semaphore(MAX_CONNECTIONS)

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with turn:
            request = bytearray()
            while chunk := await reader.read(2**16):
                request += chunk[: MAX_REQUEST_BYTES - len(request)]
            said = await _answer_request(room, request.decode(errors="replace"))
        text = f"1\n{COMMAND}: {said.text}\n" if said.failed else f"0\n{said.text}\n"
        writer.write(text.encode(errors="replace"))

    refusal = f"1\n{COMMAND}: too many calls at once.\n".encode()
    return listening(socket, handle, at_once=8 * MAX_CONNECTIONS, refusal=refusal)


async def _answer_request(room: ServedRoom, request: str) -> DataroomAnswer:
    count, *fields = request.split("\0", 1000)
    if not (count.isdecimal() and len(count) <= 3 and int(count) < len(fields)):
        return DataroomAnswer("this is not a request of the `dataroom` command.", failed=True)
    words, content = fields[: int(count)], "\0".join(fields[int(count) :])
    return await answer(room, words, content.removeprefix("\ufeff"))
