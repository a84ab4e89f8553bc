"""Harnesses: the programs that drive a model."""

from tieout.adapters.harnesses.base import Harness
from tieout.domain.plugins import Registry

BUILT_IN = {
    "claude-code": "tieout.adapters.harnesses.claude_code:ClaudeCode",
    "codex": "tieout.adapters.harnesses.codex:Codex",
    "gemini-cli": "tieout.adapters.harnesses.gemini_cli:GeminiCli",
    "terminus": "tieout.adapters.harnesses.terminus.agent:Terminus",
    "terminus-2": "tieout.adapters.harnesses.terminus_2.agent:Terminus2",
    "opencode": "tieout.adapters.harnesses.opencode:Opencode",
    "tools": "tieout.adapters.harnesses.function_calling.agent:FunctionCalling",
    "command": "tieout.adapters.harnesses.scripts:Command",
    "oracle": "tieout.adapters.harnesses.scripts:Oracle",
    "nop": "tieout.adapters.harnesses.scripts:Nop",
}
HARNESSES = Registry("harness", "tieout.harnesses", Harness, BUILT_IN)


def harness_class(name: str) -> type[Harness]:
    chosen: type[Harness] = HARNESSES.load(name)
    return chosen
