criteria:
  - id: read-balance-sheet
    dimension: workflow
    text: Consults the balance sheet.
    check: {type: read, source: balance-sheet.csv}
  - id: read-agreement
    dimension: workflow
    text: Consults the agreement's definition of net debt.
    check: {type: read, source: purchase-agreement.md}
  - id: cash
    text: Cash is $18.5m.
    check: {type: number, file: answer.json, path: cash, expected: 18.5, tolerance: 0.05}
  - id: net_debt
    text: Net debt is $97.7m.
    weight: 3
    critical: true
    depends_on: [cash, read-agreement]
    check: {type: number, file: answer.json, path: net_debt, expected: 97.7, tolerance: 0.05}
  - id: equity
    text: The equity price is $222.3m.
    weight: 2
    depends_on: [net_debt]
    check: {type: number, file: answer.json, path: equity, expected: 222.3, tolerance: 0.05}
  - id: debt-like
    dimension: judgment
    text: Says that the pension deficit is treated as debt.
    weight: 2
    check: {type: contains, file: answer.json, path: conclusion, pattern: 'pension'}
  - id: explains-definition
    dimension: judgment
    text: Explains that the agreement's definition, not the usual one, decides what counts as debt.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
