criteria:
  - id: read-quarters
    dimension: workflow
    text: Consults the quarterly balances.
    check: {type: read, source: quarters.csv}
  - id: read-terms
    dimension: workflow
    text: Consults the term sheet.
    check: {type: read, source: term-sheet.md}
  - id: closing
    text: Closing working capital is $18.0m.
    weight: 2
    check: {type: number, file: answer.json, path: closing, expected: 18.0, tolerance: 0.05}
  - id: peg
    text: The peg is $29.5m.
    weight: 3
    critical: true
    depends_on: [read-terms]
    check: {type: number, file: answer.json, path: peg, expected: 29.5, tolerance: 0.05}
  - id: adjustment
    text: The price falls by $11.5m.
    weight: 2
    depends_on: [closing, peg]
    check: {type: number, file: answer.json, path: adjustment, expected: -11.5, tolerance: 0.05}
  - id: seasonal
    dimension: judgment
    text: Notes that the business is seasonal.
    weight: 2
    check: {type: contains, file: answer.json, path: conclusion, pattern: 'season'}
  - id: explains-trough
    dimension: judgment
    text: Explains that closing falls at the low point of the year, and what that means for the buyer.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
