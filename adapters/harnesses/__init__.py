"""Harnesses: the programs that drive a model."""

from adapters.harnesses.base import Harness
from domain.plugins import load_class

HARNESSES = {
    "claude-code": "adapters.harnesses.claude_code:ClaudeCode",
    "codex": "adapters.harnesses.codex:Codex",
    "terminus": "adapters.harnesses.terminus.agent:Terminus",
    "terminus-2": "adapters.harnesses.terminus_2.agent:Terminus2",
    "opencode": "adapters.harnesses.opencode:Opencode",
    "tools": "adapters.harnesses.function_calling.agent:FunctionCalling",
    "command": "adapters.harnesses.scripts:Command",
    "oracle": "adapters.harnesses.scripts:Oracle",
    "nop": "adapters.harnesses.scripts:Nop",
}


def harness_class(name: str) -> type[Harness]:
    chosen: type[Harness] = load_class("harness", name, HARNESSES)
    return chosen
