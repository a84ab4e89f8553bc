criteria:
  - id: read-certificate
    dimension: workflow
    text: Consults the compliance certificate.
    check: {type: read, source: certificate.csv}
  - id: read-agreement
    dimension: workflow
    text: Consults the credit agreement.
    check: {type: read, source: credit-agreement.md}
  - id: net_debt
    text: Net debt for the covenant is $202.0m.
    weight: 2
    depends_on: [read-agreement]
    check: {type: number, file: answer.json, path: net_debt, expected: 202.0, tolerance: 0.05}
  - id: leverage
    text: Leverage is 5.05x.
    weight: 3
    critical: true
    depends_on: [net_debt]
    check: {type: number, file: answer.json, path: leverage, expected: 5.05, tolerance: 0.01}
  - id: finds-breach
    dimension: judgment
    text: Concludes that the covenant is breached.
    weight: 3
    check: {type: contains, file: answer.json, path: conclusion, pattern: '(?<!no )(?<!not in )breach|does not comply'}
  - id: explains-cap
    dimension: judgment
    text: Explains that the cap on netted cash is what turns compliance into a breach.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
