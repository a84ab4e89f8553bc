"""Fills the cache with what a run would otherwise download."""

import shutil
from collections.abc import Sequence
from contextlib import suppress

from tieout.adapters.harnesses import harness_class
from tieout.domain.agent import Agent
from tieout.domain.errors import BadInput, located
from tieout.domain.task import Environment
from tieout.orchestrator.console.logs import configure_logs
from tieout.sandboxes import toolkit
from tieout.sandboxes.cache import default_cache
from tieout.sandboxes.choose import candidates, first_usable, load_backend, prepare_images
from tieout.sandboxes.graders import graders_environment

DOWNLOADED = ("claude-code", "codex")
FROM_NPM = ("gemini-cli",)
"""Installed with those where this machine has npm."""


def install_ahead(harnesses: Sequence[str], sandbox: str) -> dict[str, str]:
    """The version of each harness. One may be given as NAME@VERSION."""
    configure_logs()
    cache = default_cache()
    agents = []
    for asked in harnesses or (*DOWNLOADED, *(FROM_NPM if shutil.which("npm") else ())):
        name, _, version = asked.partition("@")
        options = {"version": version} if version else {}
        agents.append(harness_class(name)(Agent(name=name, harness=name, options=options)))
    toolkit.install(cache)
    environments = {"default": Environment(), "graders": graders_environment()}
    first_usable(candidates(sandbox), environments, cache, [])
    # A later run may choose otherwise, when there is no network to fall back on.
    if sandbox == "auto":
        with suppress(BadInput):
            prepare_images(load_backend("bubblewrap", cache, []), environments)
    with located("the command line"):
        return {each.agent.name: each.install(cache).version for each in agents if each.agent.name != "command"}
