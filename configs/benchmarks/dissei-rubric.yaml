# The protocol of dissei.yaml, but graded by our judge on each package's tests/task.yaml, in place of its verifier.
# The scores are a reconstruction, and not comparable with published ones. See docs/benchmarks/dissei.md.
tasks: [{benchmark: dissei, path: financial-judgment}]
attempts: 1
sandbox: docker
limits: {turns: 40}
models:
  agent: {id: anthropic/claude-sonnet-4-6, max_output_tokens: 16384}
agents:
  - {harness: terminus-2, model: agent, effort: high}
judge: {model: gemini/gemini-3.1-pro-preview, effort: low, votes: 1}
