# Three harnesses on two providers' models, under a budget. Needs ANTHROPIC_API_KEY and OPENAI_API_KEY.
tasks: [../orchestrator/demo/tasks]
attempts: 3
concurrency: 8
budget_usd: 50
limits: {turns: 30, seconds: 900, usd: 1}
agents:
  - harness: [claude-code, codex, terminus]
    model: [anthropic/claude-sonnet-4-6, openai/gpt-5.5]
judge: {model: anthropic/claude-sonnet-4-6}
