# Needs no key. The reference solutions set the ceiling, and doing nothing sets the floor.
# With no judge, each task's one judged criterion stays ungraded: scores show as bounds, and the run exits with 1.
tasks: [../orchestrator/demo/tasks]
agents:
  - harness: [oracle, nop]
