# Investor's Last Exam on its authors' data service, with their solver's loop and GPT-6 Astra as the only judge.
# The system prompt, the eleven tools, 7,200 seconds and three tries at submitting come with each task.
# Set `path` to your own copy, and export DATALAKE_BASE_URL and DATALAKE_API_KEY. See docs/benchmarks/ile.md.
tasks: [{benchmark: ile, path: Investor-Last-Exam}]
attempts: 1
network: none
agents:
  - harness: tools
    model: anthropic/claude-sonnet-4-6
    toolset: ile_service
    reader: true
    compact_at: 0.85
    stop_repeats: true
    max_calls_per_reply: 16
    max_malformed_replies: 5
    strict_submission: true
judge: {model: openai/gpt-6-astra, votes: 1}
