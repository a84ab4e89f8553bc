# Investor's Last Exam on documents of your own, with its solver's loop and GPT-6 Astra as the only judge.
# The system prompt, the eleven tools, 7,200 seconds and three tries at submitting come with each task.
# Set `path` to your own copy, and `corpus` to your documents. The benchmark's corpus is private, so these scores are not
# comparable with its leaderboard. With a key to that corpus, use ile-service.yaml. See docs/benchmarks/ile.md.
tasks: [{benchmark: ile, path: Investor-Last-Exam, corpus: corpus}]
attempts: 1
network: none
agents:
  - harness: tools
    model: anthropic/claude-sonnet-4-6
    reader: true
    compact_at: 0.85
    stop_repeats: true
    max_calls_per_reply: 16
    max_malformed_replies: 5
    strict_submission: true
judge: {model: openai/gpt-6-astra, votes: 1}
