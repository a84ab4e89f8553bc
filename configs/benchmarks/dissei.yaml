# Dissei's published protocol, with its own images and verifier: Terminus-2 at high effort, 40 turns, 16,384 output
# tokens a request, 1,800 seconds (which comes with each task), one attempt, and one vote of Gemini 3.1 Pro at low effort.
# Load its images into Docker, and set `tasks` to your own copy. See docs/benchmarks/dissei.md.
tasks: [financial-judgment/tasks]
attempts: 1
sandbox: docker
limits: {turns: 40}
models:
  agent: {id: anthropic/claude-sonnet-4-6, max_output_tokens: 16384}
  judge: {id: gemini/gemini-3.1-pro-preview, params: {reasoning_effort: low}}
agents:
  - {harness: terminus-2, model: agent, effort: high}
verifier:
  model: judge
  env:
    DISSEI_JUDGE_BASE_URL: ${OPENAI_BASE_URL}
    DISSEI_JUDGE_API_KEY: ${OPENAI_API_KEY}
    DISSEI_JUDGE_MODEL: ${OPENAI_MODEL}
