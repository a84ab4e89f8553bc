# finance-data's intended protocol: a sandbox filled from the deal room, an agent with tools for files, and a judge
# that applies each criterion within its tolerance. It names no model or number of attempts, so those are ours.
# Set `path` to your own copy. See docs/benchmarks/finance-data.md.
tasks: [{benchmark: finance-data, path: finance-data}]
attempts: 5
network: none
budget_usd: 100
agents:
  - {harness: claude-code, model: anthropic/claude-sonnet-4-6}
  - {harness: codex, model: openai/gpt-5.5}
judge: {model: anthropic/claude-sonnet-4-6}
