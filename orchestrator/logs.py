"""Logs: every event as a line of JSON in the store, and those marked `show` on standard error too."""

import sys
from pathlib import Path

import structlog
from structlog.typing import EventDict

from orchestrator.text import inert


def configure_logs(file: Path | None = None) -> None:
    """With no file, only the events that are shown go anywhere."""

    def show(_: object, level: str, event: EventDict) -> EventDict:
        if event.pop("show", False):
            print(f"{'Warning: ' if level == 'warning' else ''}{inert(event['event'])}", file=sys.stderr, flush=True)
        if not file:
            raise structlog.DropEvent
        return event

    structlog.configure(
        processors=[
            show,
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        # Each line is one appending write, so the processes of a run can share the file.
        logger_factory=structlog.WriteLoggerFactory(file.open("a", encoding="utf-8") if file else sys.stderr),
    )
