criteria:
  - id: read-deal
    dimension: workflow
    text: Consults the deal's assumptions.
    check: {type: read, source: deal.csv}
  - id: read-plan
    dimension: workflow
    text: Consults the incentive plan.
    check: {type: read, source: incentive-plan.md}
  - id: exit_equity
    text: Equity at exit is $320m.
    weight: 3
    check: {type: number, file: answer.json, path: exit_equity, expected: 320, tolerance: 0.5}
  - id: multiple
    text: The sponsor makes 2.5x.
    weight: 2
    critical: true
    depends_on: [exit_equity, read-plan]
    check: {type: number, file: answer.json, path: multiple, expected: 2.5, tolerance: 0.01}
  - id: irr
    text: The IRR is 20.1%.
    depends_on: [multiple]
    check: {type: number, file: answer.json, path: irr, expected: 20.1, tolerance: 0.1}
  - id: dilution
    dimension: judgment
    text: Mentions management's share of the gain.
    weight: 1
    check: {type: contains, file: answer.json, path: conclusion, pattern: 'management|incentive'}
  - id: explains-dilution
    dimension: judgment
    text: Shows how much the incentive plan takes from the sponsor's return.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
