criteria:
  - id: read-minutes
    dimension: workflow
    text: Consults the board minutes.
    check: {type: read, source: board-minutes.md}
  - id: read-reforecast
    dimension: workflow
    text: Consults the forecast that is in force.
    check: {type: read, source: forecast-reforecast.csv}
  - id: terminal_value
    text: The terminal value is $204.0m.
    weight: 2
    depends_on: [read-reforecast]
    check: {type: number, file: answer.json, path: terminal_value, expected: 204.0, tolerance: "0.5%"}
  - id: enterprise_value
    text: The enterprise value is $187.8m.
    weight: 3
    critical: true
    depends_on: [terminal_value]
    check: {type: number, file: answer.json, path: enterprise_value, expected: 187.8, tolerance: "0.5%"}
  - id: names-forecast
    dimension: judgment
    text: Says that it used the later forecast.
    weight: 2
    check: {type: contains, file: answer.json, path: conclusion, pattern: 'reforecast|november'}
  - id: explains-choice
    dimension: judgment
    text: Explains why the file called final is not the forecast to rely on.
    weight: 2
  - id: computed
    dimension: workflow
    text: Works the figures out in Python.
    check: {type: ran, pattern: '\bpython'}
