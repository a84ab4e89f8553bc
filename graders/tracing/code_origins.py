"""The origin of each term of an attempt's programs: a typed number's, a source that was read, or a calculation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, lru_cache, partial
from posixpath import basename

from tieout.domain.tracing import Place
from tieout.graders.documents.document import some
from tieout.graders.tracing.dataflow.terms import Term
from tieout.graders.tracing.index import NEVER
from tieout.graders.tracing.labels import words
from tieout.graders.tracing.mentions import Mention, in_text
from tieout.graders.tracing.origins import Input, Origin
from tieout.graders.tracing.seen_figures import CodeRun, SeenFigures
from tieout.graders.tracing.sourcing import Sourcing, from_dataroom

OfTyped = Callable[[Sequence[Mention], int], dict[Mention, Origin]]


@lru_cache(maxsize=10_000)
def _figure_in(text: str) -> Mention | None:
    # With a decimal point, 2050 is no year, and 8 is no count and no rounding of 8.4.
    found = in_text(f"{text}.0" if text.lstrip("-").isdigit() and abs(int(text)) < 2200 else text)
    return found[0]._replace(text=text) if found else None


def typed_figure(text: str, name: str = "") -> Mention | None:
    """A number in code or a formula. `name` is what it is assigned to or keyed by."""
    figure = _figure_in(text.replace("_", ""))
    return figure and figure._replace(label=words(name), is_in_code=True)


class CodeOrigins:
    def __init__(self, seen_figures: SeenFigures, sourcing: Sourcing, of_typed: OfTyped) -> None:
        """`of_typed` traces typed numbers to what was known before some moment."""
        self._seen_figures, self._sourcing, self._of_typed = seen_figures, sourcing, of_typed
        self._input, self._literals = cache(self._new_input), cache(self._trace_literals)

    def of(self, term: Term) -> Origin:
        return self._input(term.original)[1]

    def _new_input(self, term: Term) -> Input:
        run, shown = self._seen_figures.run_of[term], self._seen_figures.shown.get(term)
        if term.kind == "literal":
            return self._literals(run)[term.text, term.name]
        if term.kind == "unseen":
            return None, Origin("untraced", reason="it cannot be seen into", name=term.text)
        if term.kind == "read":
            return shown, replace(self._of_read(term, run, shown), name=term.name or None)
        step = run.action.name
        return shown, Origin(
            "calculated",
            step,
            Place(source=step),
            find_inputs=partial(self._inputs_of, term),
            reason=f"{step} works it out" + (f" as {term.text}" if term.text and term.is_exact else ""),
            written=shown.text if shown else term.text or term.name or None,
            name=term.name or None,
            is_exact=term.is_exact,
        )

    def _inputs_of(self, term: Term) -> Iterator[Input]:
        return (self._input(each.original) for each in term.inputs)

    def _trace_literals(self, run: CodeRun) -> dict[tuple[str, str], Input]:
        """Traces all of a run's typed numbers together, since two in one row of a source bear each other out."""
        figures = {(each.text, each.name): typed_figure(each.text, each.name) for each in run.literals}
        origins = self._of_typed([*filter(None, figures.values())], run.moment)
        return {
            (text, name): (figure, replace(origins[figure], name=name or None))
            if figure
            else (None, Origin("untraced", reason="it cannot be read as a figure", name=text))
            for (text, name), figure in figures.items()
        }

    def _of_read(self, term: Term, run: CodeRun, shown: Mention | None) -> Origin:
        """The origin of a value that code read from a file. Only which figure there, and its name, are in doubt."""
        patterns = {basename(each) for each in term.files}
        named = [
            path for path in self._seen_figures.opened_at if any(fnmatchcase(basename(path), each) for each in patterns)
        ]
        paths = [path for path in named if any(each.endswith(path) for each in term.files)] or named or run.opened
        if shown:
            figure = shown._replace(label=words(term.name), is_in_code=True)
            is_in_doubt = any(map(str.isdigit, figure.label)) and not self._sourcing.find(figure, NEVER)
            settled = self._sourcing.settle([], {figure: None}, NEVER)[figure].origin if is_in_doubt else None
            if settled and settled.status == "mismatched":
                return settled
            if found := self._seen_figures.in_sources(figure, paths):
                return replace(from_dataroom(found[0][0], found[0][1].locator, found), reason="the code reads it there")
        files = some(paths or sorted(patterns), 3) or "a file"
        place = Place(source=f"dataroom/{paths[0]}") if len(paths) == 1 else None
        uses = [(path, None) for path in paths]
        return Origin("sourced", files, place, uses, is_grounded=True, reason=f"the code reads it from {files}")
