# The protocol of Investor's Last Exam: one attempt, the task's own system prompt and eleven tools, no network, 7,200
# seconds and three tries at submitting (both come with each task), and GPT-6 Astra as the only judge.
# Set `path` to your own copy, and `corpus` to your own documents. The benchmark's corpus is private, so these scores
# are not comparable with its leaderboard. See docs/benchmarks/ile.md.
tasks: [{benchmark: ile, path: Investor-Last-Exam, corpus: corpus}]
attempts: 1
network: none
agents:
  - {harness: tools, model: anthropic/claude-sonnet-4-6}
judge: {model: openai/gpt-6-astra, votes: 1}
