"""The demo's sweep."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import structlog

from tieout.adapters.scripted.server import ScriptedModel
from tieout.domain.records import Json, digest
from tieout.orchestrator.planning.config import Sweep
from tieout.suites.deals.demo.analysts import ANALYSTS, play_analyst
from tieout.suites.deals.suite import Deals

# Invented, as the model is.
PRICES = {
    "careful": {"input": 3, "output": 15, "cache_read": 0.3},
    "hasty": {"input": 2, "output": 10, "cache_read": 0.2},
    "trusting": {"input": 1, "output": 5, "cache_read": 0.1},
}
AGENTS = [
    {"harness": ["claude-code", "codex", "terminus"], "model": "careful"},
    {"harness": "codex", "model": "hasty"},
    {"harness": "claude-code", "model": "trusting"},
]
FROM_NPM = {"harness": "gemini-cli", "model": "careful"}

log = structlog.get_logger()


@contextmanager
def demo_sweep(count: int, overrides: Json) -> Iterator[Sweep]:
    """The demo's sweep, whose scripted model is served for as long as the block lasts."""
    suite = Deals(count=count, judged="judge" in overrides)
    deals = suite.deals()
    if not (has_npm := shutil.which("npm")):
        log.warning("gemini-cli comes from npm, which is not installed, so the demo leaves it out.", show=True)
    with ScriptedModel(partial(play_analyst, deals)).served() as url:
        served = {"base_url": url, "api": ["messages", "responses", "chat"]}
        # The port differs from run to run, and must not make a model look new. What it does must.
        models = {
            name: {"id": f"openai/{name}", "price": price, "revision": digest(ANALYSTS[name](deals[0]))[:12], **served}
            for name, price in PRICES.items()
        }
        settings = {
            "name": "demo",
            "tasks": [{"benchmark": "deals", **suite.model_dump()}],
            "limits": {"turns": 20, "seconds": 300},
            "models": models,
            "agents": [*AGENTS, FROM_NPM] if has_npm else AGENTS,
        }
        yield Sweep.from_settings(settings | overrides, "the demo", Path())
