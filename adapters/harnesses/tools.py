"""Common names for the harnesses' tools, so that a rubric means the same under each."""

import shlex

from tieout.domain.trajectory import Step, ToolCall, ToolKind

KINDS: dict[ToolKind, set[str]] = {
    "shell": {
        "bash",
        "bash_command",
        "exec_command",
        "local_shell",
        "monitor",
        "read_background_output",
        "run_shell_command",
        "shell",
        "shell_command",
        "write_stdin",
    },
    "read": {"read", "read_file", "read_many_files", "view_document", "view_image"},
    "write": {"apply_patch", "edit", "multiedit", "notebookedit", "replace", "write", "write_file"},
    "search": {"glob", "grep", "grep_documents", "grep_search", "list_directory", "list_documents"},
    "web": {"google_web_search", "web_fetch", "web_search", "webfetch", "websearch"},
    "agent": {"agent", "invoke_agent", "spawn_agent", "task"},
    "code": {"exec"},
}
COMMAND_KEYS = ("command", "cmd", "keystrokes", "chars")


def name_tools(step: Step) -> Step:
    return step.model_copy(update={"tool_calls": tuple(map(_named, step.tool_calls))})


def _named(call: ToolCall) -> ToolCall:
    kind = next((kind for kind, names in KINDS.items() if call.name.lower() in names), call.kind)
    command = next((call.arguments[key] for key in COMMAND_KEYS if key in call.arguments), None)
    # A tool of a user's own agent may have any name, but one that takes a `command` is a shell.
    if kind == "other" and call.arguments.keys() & {"command", "cmd"}:
        kind = "shell"
    if kind != "shell" or command is None:
        return call.model_copy(update={"kind": kind})
    line = shlex.join(map(str, command)) if isinstance(command, list) else str(command)
    return call.model_copy(update={"kind": kind, "command": line})
