# Three harnesses on two providers' models, under a budget. Needs ANTHROPIC_API_KEY and OPENAI_API_KEY.
tasks: [{benchmark: deals, count: 8}]
attempts: 2
concurrency: 8
budget_usd: 200
limits: {turns: 60, seconds: 1800, usd: 3}
agents:
  - harness: [claude-code, codex, terminus]
    model: [anthropic/claude-sonnet-4-6, openai/gpt-5.5]
judge: {model: anthropic/claude-sonnet-4-6}
