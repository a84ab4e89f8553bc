# DeepFinance's protocol, on tasks of our own: docs/deals.md says what is as published and what is our choice.
# Needs ANTHROPIC_API_KEY and OPENAI_API_KEY, and may spend up to its budget. The scores do not compare with theirs.
tasks: [{benchmark: deals, count: 21}] # or a folder of your own tasks
attempts: 10
web_search: true
concurrency: 16
budget_usd: 2000
limits: {seconds: 3600, usd: 15}
agents:
  - {harness: claude-code, model: anthropic/claude-sonnet-4-6}
  - {harness: codex, model: openai/gpt-5.5}
judge: {model: anthropic/claude-sonnet-4-6}
