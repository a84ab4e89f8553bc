"""A task's MCP servers, for harnesses that cannot reach them by themselves."""
