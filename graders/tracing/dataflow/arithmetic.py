"""Shell arithmetic, rewritten as Python so that one interpreter follows both."""

import re

from tieout.graders.tracing.invocations import Invocation

VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")
EXPANSION = re.compile(r"(?:(\w+)=\"?)?\$\(\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)\)")
AWK = re.compile(r"\s*BEGIN\s*\{([^{}]*)\}\s*")
STATEMENT = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^;\n"])+')
BC_FUNCTIONS = "from math import sqrt, exp as e, log as l"


def as_python(invocation: Invocation, given: str | None) -> str | None:
    """A command's arithmetic as Python, or None if it does more. `given` is its standard input."""
    words = invocation.arguments
    if invocation.name == "expr":
        return _python(" ".join(words))
    if invocation.name == "bc" and given is not None:
        return "\n".join([BC_FUNCTIONS, *(_python(each) for each in _statements(given) if each != "quit")])
    if invocation.name.endswith("awk") and words and (program := AWK.fullmatch(words[-1])):
        settings = [each.removeprefix("-v") for each in words[:-1] if "=" in each]
        return "\n".join([BC_FUNCTIONS, *map(_python, [*settings, *_statements(program[1])])])
    return None


def expansions(typed: str) -> list[str]:
    """Each `$(( ))` of a command."""
    return [_python(f"{name} = {sum_}" if name else sum_) for name, sum_ in EXPANSION.findall(typed)]


def _statements(program: str) -> list[str]:
    return [each.strip() for each in STATEMENT.findall(program) if each.strip()]


def _python(statement: str) -> str:
    statement = VARIABLE.sub(r"\1", statement).replace("^", "**").strip()
    if found := re.fullmatch(r'printf\s*(\()?\s*("(?:[^"\\]|\\.)*")\s*,(.*)(?(1)\))', statement):
        return f"print({found[2]} % ({found[3]},), end='')"
    return re.sub(r"^print\b(.*)", r"print(\1)", statement)
