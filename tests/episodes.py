"""Scripts for the providers' doubles that any harness can follow."""

import json

import pytest

from tests.doubles import Call, Turn

SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "run_shell_command": "command"}
STALE = "bound to a different conversation"


def run(*commands, **more):
    """One reply that thinks, speaks, and runs the commands side by side."""

    def script(asked):
        said = {"thinking": f"I think of {commands[0]}, and of what follows.", "text": f"Now {commands[0]}, and so on."}
        if asked.tools:
            return Turn(calls=tuple(_shell_call(asked.tools, command) for command in commands), **said | more)
        # Harbor's Terminus-2 waits for all of a duration, and ours only until the command has ended.
        duration = 1 if asked.texts[0].startswith("You are an AI assistant tasked with") else 60
        typed = [{"keystrokes": f"{command}\n", "duration": duration} for command in commands]
        return Turn(**said | {"text": _terminus(said["text"], typed, False)} | more)

    return script


def finish(asked):
    return Turn("All done." if asked.tools else _terminus("All done.", [], True), thinking="That is all of it.")


def cost_of(double):
    return pytest.approx(sum(bill.usd for bill in double.bills), rel=1e-9)


def _shell_call(tools, command):
    if name := next((name for name in SHELLS if name in tools), None):
        return Call(name, {SHELLS[name]: command})
    name = next(name for name in tools if name.replace(".", "__").rpartition("__")[2] == "exec")
    program = f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)"
    # Translation turns a tool that takes free text into one that takes `content`.
    return Call(name, program if tools[name] is None else {"content": program})


def _terminus(analysis, commands, task_complete):
    return json.dumps({"analysis": analysis, "plan": "", "commands": commands, "task_complete": task_complete})
