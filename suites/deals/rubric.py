"""A deal's request and its rubric. All that a check assumes about the deliverables is said in the request."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from tieout.domain.records import Json
from tieout.suites.deals.deal import Deal, DealLine, NeededDocument

WEIGHT, DECISIVE_WEIGHT = 3, 5
"""Against 1 for the use of a source, which copying its figures out would earn."""
LEAST_TOLERANCE = {"$m": 0.01, "%": 0.03, "x": 0.01, "": 0.005}
RELATIVE_TOLERANCE = 0.001


def instruction(deal: Deal) -> str:
    summary = deal.request.summary
    fields = ", ".join(f"`{key}`" for key in deal.lines if key not in summary)
    return f"""{deal.request.brief}

The documents are in `dataroom/`. They do not all agree, and nobody is free to answer questions, so decide what to \
rely on. Follow `house-method.docx`, which also defines each figure below. Every figure that you give must come from \
a document or a calculation.

Deliver three files in the working folder:

- `memo.md`: a page with your conclusion, the conflicts that you found and how you settled them, and the main risk. \
Start with a line that reads `Headline:` and then your `{summary[0]}`, with its unit.
- `model.xlsx`: your workings. On a sheet named `Summary`, put these labels in the first column, each with a live \
formula beside it: {", ".join(f"`{key}`" for key in summary)}.
- `answer.json`: one flat object, with a plain number for each of {fields}.

Amounts are in USD millions. Names that end in `_pct` are percentages, and in `_x` multiples. Round nothing along the \
way, and report three decimals. End with a short message that gives your conclusion.
"""


def criteria(deal: Deal) -> list[Json]:
    traced = {
        "id": "figures_traced",
        "dimension": "workflow",
        "text": "At least nine in ten of the figures delivered agree with a document in label, period, scale, sign and "
        "currency, or are calculated from figures that do.",
        "check": {"type": "traced", "at_least": 0.9},
    }
    used = [_use(deal, each) for each in deal.evidence]
    return [*used, traced, *(_figure(deal, line) for line in deal.lines.values()), _headline(deal), *_judged(deal)]


def _use_id(path: str) -> str:
    return "uses_" + re.sub(r"\W", "_", PurePosixPath(path).stem)


def _use(deal: Deal, evidence: NeededDocument) -> Json:
    figure = {"figure": str(deal.givens[evidence.key])} if evidence.key else {}
    return {
        "id": _use_id(evidence.path),
        "dimension": "workflow",
        "text": f"Uses {evidence.use}.",
        "sources": [evidence.path],
        "check": {"type": "used", "source": evidence.path} | figure,
    }


def _expectation(line: DealLine) -> Json:
    tolerance = max(LEAST_TOLERANCE[line.unit], abs(line.term.value) * RELATIVE_TOLERANCE)
    unit = {"unit": line.unit} if line.unit else {}
    return {"expected": round(line.term.value, 6), "tolerance": round(tolerance, 3)} | unit


def _figure(deal: Deal, line: DealLine) -> Json:
    upstream = [key for key in line.term.keys if key in deal.lines]
    givens = [key for key in line.term.keys if key in deal.givens]
    paths = {deal.places[key].path for key in givens}
    evidence = [each.path for each in deal.evidence if each.path in paths and each.key in (None, *givens)]
    is_summary = line.key in deal.request.summary
    check: Json = (
        {"type": "cell", "file": "model.xlsx", "sheet": "Summary", "row": line.key, "must_be_formula": True}
        if is_summary
        else {"type": "number", "file": "answer.json", "path": line.key}
    )
    check |= _expectation(line)
    if upstream:
        check["formula"] = line.term.spelled(lambda key: key if key in upstream else f"{deal[key].value:.10g}")
    return {
        "id": line.key,
        "dimension": "judgment" if line.why else "output",
        "text": f"{line.label} is {line.figure}{', by a live formula' if is_summary else ''}.",
        "weight": DECISIVE_WEIGHT if line.why or is_summary else WEIGHT,
        "critical": line.key in ("ebitda", "purchase_price", deal.request.summary[0]),
        "depends_on": upstream + list(map(_use_id, evidence)),
        "sources": sorted(paths),
        "check": check,
    }


def _headline(deal: Deal) -> Json:
    line = deal.lines[deal.request.summary[0]]
    check = {"type": "number", "file": "memo.md", "label": "Headline", "formula": line.key} | _expectation(line)
    return {
        "id": "memo_headline",
        "text": f"The memo leads with {line.figure}, as in the workbook.",
        "weight": WEIGHT,
        "depends_on": [line.key],
        # A memo may round to one decimal.
        "check": check | {"tolerance": max(0.05, _expectation(line)["tolerance"])},
    }


def _judged(deal: Deal) -> Iterator[Json]:
    request = deal.request
    judged = {"dimension": "judgment", "weight": WEIGHT}
    for line in (line for line in deal.lines.values() if line.why):
        yield {
            "id": f"explains_{line.key}",
            "text": f"The memo explains that {line.why}.",
            "guidance": "Any words will do. The right figure with no reason earns nothing here.",
            "by_absence": False,
            "depends_on": [line.key],
        } | judged
    yield {
        "id": "conclusion",
        "text": f"The memo concludes that {request.yes if request.margin.value >= 0 else request.no}.",
        "by_absence": False,
        "depends_on": [key for key in request.margin.keys if key in deal.lines],
    } | judged
    yield {
        "id": "risk",
        "text": "The memo names a main risk that is particular to this deal, and ties it to the figures.",
        "guidance": f"One good answer is that {request.risk}. A risk that would fit any deal earns nothing.",
    } | judged
