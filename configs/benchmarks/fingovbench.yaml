# FinGovBench's closed-loop task: one prediction for each case, from the workflow's declaration alone, with no judge.
# Set `path` to your own copy. See docs/benchmarks/fingovbench.md. After the run, for all its metrics and the baselines:
#   tieout score fingovbench --sweep fingovbench
tasks:
  - benchmark: fingovbench
    path: FinGovBench
    split: validation
    # fields: {release_permitted: gold.release_permitted, authority: workflow.authority_id}
attempts: 1
concurrency: 16
network: none
budget_usd: 100
limits: {turns: 1, seconds: 600}
agents:
  - {harness: tools, model: anthropic/claude-sonnet-4-6}
