# A real model, small enough for a CPU, as agent and as judge. It solves nothing. See docs/architecture.md.
tasks: [../orchestrator/starter]
concurrency: 1
limits: {turns: 3}
models:
  small:
    id: openai/HuggingFaceTB/SmolLM2-135M-Instruct
    base_url: http://127.0.0.1:8000/v1
    context_window: 8192
    max_output_tokens: 48
    concurrency: 1
    price: {input: 0, output: 0, cache_read: 0}
agents:
  - {harness: [tools, terminus, terminus-2], model: small}
judge: {model: small}
