# Needs no key. The reference solutions set the ceiling, and doing nothing sets the floor.
tasks: [{benchmark: deals, count: 8, judged: false}]
agents:
  - harness: [oracle, nop]
