"""Masks the values of secret variables in whatever is to be stored."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field

from tieout.domain.records import Record, digest

Kind = TypeVar("Kind", bound=BaseModel)

SHORTEST, ALWAYS_SECRET = 8, 16
"""Lengths of a value. Between the two it depends on whether it reads as plain words and numbers."""
WORDS_AND_NUMBERS = re.compile(r"(?:[\W_]*(?:[A-Z]?[a-z]+|[A-Z]+|\d+)(?![^\W_]))*[\W_]*")
LINE_BREAK = r"(?:\r?\n)?"


class Secret(Record):
    name: str
    """The variable that holds it in a sandbox."""
    value: str = Field(repr=False)
    is_agents: bool = False
    """An agent or a solution is given it, and not only a verifier."""

    @property
    def is_ordinary(self) -> bool:
        """Whether an honest answer could hold the same text by chance, as it could `true`, `2024` or `postgres`."""
        size = len(self.value)
        return size < SHORTEST or (size < ALWAYS_SECRET and bool(WORDS_AND_NUMBERS.fullmatch(self.value)))

    def mask(self, size: int) -> str:
        """As long as what it hides, so that the offsets in a binary file still hold."""
        labels = (f"[secret:{self.name}]", f"[#{digest(self.name)[:5]}]", "")
        return next(label for label in labels if len(label) <= size).ljust(size, "*")

    def mask_text(self, found: re.Match[str]) -> str:
        return self.mask(len(found[0]))

    def mask_bytes(self, found: re.Match[bytes]) -> bytes:
        return self.mask(len(found[0])).encode()

    @property
    def pattern(self) -> str:
        """An ordinary value is taken for the secret only where it follows the variable's name, as `env` prints it."""
        if self.is_ordinary:
            return rf"(?<={re.escape(self.name)}=){re.escape(self.value)}(?!\w)"
        escaped = json.dumps(self.value)[1:-1]
        lines = (line for line in map(str.strip, self.value.splitlines()) if len(line) >= 2 * ALWAYS_SECRET)
        forms = {self.value, escaped, json.dumps(escaped)[1:-1], quote(self.value, safe=""), *lines}
        # A terminal wraps a long line.
        return "|".join(LINE_BREAK.join(map(re.escape, form)) for form in sorted(forms, key=len, reverse=True))


class Redactor:
    """Masks a set of secrets in text, bytes, JSON and records."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        # The longest first, since one value may hold another. Then the agent's, since only their masks are restored.
        self.secrets = sorted(secrets, key=lambda each: (len(each.value), each.is_agents), reverse=True)
        self._patterns = [(each, re.compile(each.pattern), re.compile(each.pattern.encode())) for each in self.secrets]

    def text(self, text: str) -> str:
        for secret, pattern, _ in self._patterns:
            text = pattern.sub(secret.mask_text, text)
        return text

    def content(self, content: bytes) -> bytes:
        for secret, _, pattern in self._patterns:
            content = pattern.sub(secret.mask_bytes, content)
        return content

    def json(self, value: Any) -> Any:
        return with_texts(value, self.text) if self.secrets else value

    def record(self, record: Kind) -> Kind:
        return record.model_validate(self.json(record.model_dump())) if self.secrets else record

    def restored(self, content: bytes) -> bytes:
        """A stored file as the agent left it. A verifier's secrets stay masked, or an agent could ask for them."""
        for secret in (each for each in self.secrets if each.is_agents):
            value, before = secret.value.encode(), f"{secret.name}=".encode() * secret.is_ordinary
            content = content.replace(before + secret.mask(len(value)).encode(), before + value)
        return content


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """JSON with each of its keys and strings changed."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


_redactor: ContextVar[Redactor | None] = ContextVar("redactor", default=None)


def redactor() -> Redactor:
    """That of the run, try or grading under way."""
    return _redactor.get() or Redactor()


@contextmanager
def redacting(secrets: Iterable[Secret]) -> Iterator[Redactor]:
    token = _redactor.set(Redactor(secrets))
    try:
        yield redactor()
    finally:
        _redactor.reset(token)
