criteria:
  - id: read-peers
    dimension: workflow
    text: Consults the table of peers.
    check: {type: read, source: peers.csv}
  - id: read-news
    dimension: workflow
    text: Consults the sector news.
    check: {type: read, source: market-news.txt}
  - id: multiple
    text: The median of the undisturbed peers is 8.5x.
    weight: 3
    critical: true
    depends_on: [read-news]
    check: {type: number, file: answer.json, path: multiple, expected: 8.5, tolerance: 0.05}
  - id: enterprise_value
    text: The enterprise value is $238m.
    weight: 2
    depends_on: [multiple]
    check: {type: number, file: answer.json, path: enterprise_value, expected: 238, tolerance: 1}
  - id: drops-bids
    dimension: judgment
    text: Says that peers under offer were left out.
    weight: 2
    check: {type: contains, file: answer.json, path: conclusion, pattern: 'takeover|under offer|bid premium'}
  - id: explains-premium
    dimension: judgment
    text: Explains that a price which includes a premium for control is not a trading multiple.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
