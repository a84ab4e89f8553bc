"""A task's MCP servers and skills, for a harness that has no setting for them and can only be told."""

import shlex

from tieout.domain.environment import Environment


def listing(environment: Environment) -> str:
    lines = ["You can use these MCP servers from the shell:"] if environment.mcp_servers else []
    for server in environment.mcp_servers:
        place = shlex.join([server.command or "", *server.args]) if server.transport == "stdio" else server.url
        lines.append(f"- {server.name} ({server.transport}): {place}")
    return "\n".join(filter(None, [*lines, skills(environment)]))


def skills(environment: Environment) -> str:
    folder = environment.skills_dir
    return f"Each folder in {folder} is a skill, which its SKILL.md describes." if folder else ""
