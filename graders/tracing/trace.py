"""Gives each figure of an attempt's deliverables its status, and lists the calculations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from tieout.domain.tracing import Calculation, Place, Stage, TracedFigure, Tracing, TracingSummary
from tieout.graders.documents.document import some
from tieout.graders.tracing.chain import MAX_LISTED, Chain
from tieout.graders.tracing.comparison import Fit, compare
from tieout.graders.tracing.deliverables import Deliverable
from tieout.graders.tracing.figure_origins import FigureOrigins
from tieout.graders.tracing.index import Index, known_since, matches
from tieout.graders.tracing.likeness import Likeness, is_inherited, likeness, measure_other_things
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.origins import Origin, Use
from tieout.graders.tracing.revisions import revisions
from tieout.graders.tracing.rulings import Doubt, Settled
from tieout.graders.tracing.seen_figures import SeenFigures

MAX_FIGURES = 10_000
MAX_FORMULAS = 2_000
"""That are listed as calculations. All are followed."""
MAX_COUNTS = 500
MAX_CODE = 20_000

Claim = tuple[Place, Mention, Origin]


@dataclass(frozen=True)
class Traced:
    """A tracing, with what checks and the judge need beside it."""

    tracing: Tracing
    uses: dict[Use, tuple[Place, str]]
    """What the deliverables rest on, each with the first figure that does."""
    unread_deliverables: Mapping[str, str]
    """By path, why each was not traced."""
    doubts: Sequence[Doubt] = ()
    unsettled: str | None = None
    """Why the judge left doubts that it was asked about."""


def trace(
    instruction: str,
    paths: Iterable[str],
    deliverables: Sequence[Deliverable],
    unread: Mapping[str, str],
    seen_figures: SeenFigures,
    settled: Settled,
) -> Traced:
    """Traces the `deliverables`. `paths` has all delivered files, and `unread` why some of them could not be read."""
    deliverables, too_large = _within_limit(deliverables)
    figure_origins = FigureOrigins(instruction, seen_figures, deliverables, settled.rulings)
    claims = _with_repeats(
        [
            (Place(source=each.path, locator=figure.locator), figure, figure_origins.of_all(each)[figure].origin)
            for each in deliverables
            for figure in each.stated()
        ]
    )
    uses = _uses([*claims, *_own_formulas(deliverables, figure_origins), *_counts(deliverables, figure_origins)])
    unread_sources = _unread_sources(seen_figures)
    chain = Chain()
    tracing = Tracing(
        summary=TracingSummary(
            counts=Counter(origin.outcome for _, _, origin in claims),
            stages=_stages(seen_figures, {path for path, _ in uses}),
            unread=(*unread.values(), *too_large.values(), *unread_sources, *filter(None, [settled.failure])),
        ),
        figures=tuple(_figure(*each, chain) for each in claims),
        chain=chain.links(),
        calculations=tuple(_calculations(seen_figures, deliverables, figure_origins)),
        revisions=tuple(revisions(paths, seen_figures.actions)),
    )
    doubts = list(dict.fromkeys(doubt for _, _, origin in claims for doubt in origin.doubts))
    return Traced(tracing, uses, {**unread, **too_large}, doubts, settled.failure)


def _stages(seen_figures: SeenFigures, used: set[str]) -> dict[str, Stage]:
    return {
        path: "used" if path in used else "opened but not used"
        for path in seen_figures.opened_at
        if path in used or not seen_figures.openings.was_only_a_hit(path)
    }


def _unread_sources(seen_figures: SeenFigures) -> list[str]:
    """A sentence on each opened source that we could not read whole."""
    opened = {path: seen_figures.room.sources[path] for path in seen_figures.opened_at}
    gaps = {path: each.document.unread for path, each in opened.items() if each.document.unread}
    refusals = [each.refusal for each in opened.values() if each.refusal]
    return refusals + [f"{path} was not read at {some(places, 3)}" for path, places in gaps.items()]


def _within_limit(deliverables: Sequence[Deliverable]) -> tuple[list[Deliverable], dict[str, str]]:
    """The deliverables that fit the limit on figures, and a sentence on each of the rest. The largest go first."""
    sizes = {each.path: sum(1 for _ in each.stated()) for each in deliverables}
    left_out = {}
    while sum(sizes.values()) > MAX_FIGURES:
        del sizes[largest := max(sizes, key=sizes.__getitem__)]
        left_out[largest] = f"{largest} was not traced, being over the limit of {MAX_FIGURES:,} figures in an attempt"
    return [each for each in deliverables if each.path in sizes], left_out


def _with_repeats(claims: Sequence[Claim]) -> list[Claim]:
    """The claims, with each repetition of an implied figure given that figure's origin."""
    index = Index([(figure, origin) for _, figure, origin in claims if origin.status == "implied"])
    implied = [known_since(0, index)]

    def repeated(figure: Mention) -> Iterator[Origin]:
        for first, origin in matches(figure, implied):
            is_named = not measure_other_things(figure.fact, first.fact) and (
                is_inherited(figure.fact) or likeness(figure.fact, first.fact) >= Likeness.UNNAMED
            )
            if is_named and min(compare(figure.fact, first.fact).values()) >= Fit.SILENT:
                yield origin

    return [
        (place, figure, next(repeated(figure), origin) if origin.status == "untraced" else origin)
        for place, figure, origin in claims
    ]


def _own_formulas(deliverables: Sequence[Deliverable], figure_origins: FigureOrigins) -> Iterator[Claim]:
    for book in deliverables:
        for figure in book.mentions:
            if book.is_formula(figure.locator) and figure.locator not in book.unchanged:
                place = Place(source=book.path, locator=figure.locator)
                yield place, figure, figure_origins.of_cell(book, figure.locator)


def _counts(deliverables: Sequence[Deliverable], figure_origins: FigureOrigins) -> Iterator[Claim]:
    for each in deliverables:
        counts = (figure for figure in each.mentions if figure.is_count and figure.locator not in each.unchanged)
        for count in islice(counts, MAX_COUNTS):
            if not each.is_formula(count.locator) and (origin := figure_origins.sourcing.of_count(count)):
                yield Place(source=each.path, locator=count.locator), count, origin


def _uses(claims: Sequence[Claim]) -> dict[Use, tuple[Place, str]]:
    uses: dict[Use, tuple[Place, str]] = {}
    visited: set[Origin] = set()
    for place, figure, origin in claims:
        upstream = list(origin.upstream(stop_at=visited.__contains__))
        visited.update(upstream)
        for use in (use for each in upstream for use in each.uses):
            uses.setdefault(use, (place, figure.text))
    return uses


def _figure(place: Place, figure: Mention, origin: Origin, chain: Chain) -> TracedFigure:
    return TracedFigure(
        **dict(origin.as_input(figure.text)),
        place=place,
        start=figure.start,
        inputs=chain.inputs_of(origin),
        sources=tuple(sorted(origin.basis.sources)),
    )


def _calculations(
    seen_figures: SeenFigures, deliverables: Sequence[Deliverable], figure_origins: FigureOrigins
) -> Iterator[Calculation]:
    writers = {run for each in deliverables for run in seen_figures.writers_of(each.path)[:1]}
    for run in seen_figures.runs:
        outputs = [each.text for each in run.outputs if not each.is_count]
        if outputs or run in writers:
            yield Calculation(
                place=Place(source=run.action.name),
                code=run.action.code[:MAX_CODE],
                inputs=(*run.opened, *islice(dict.fromkeys(each.text for each in run.literals), MAX_LISTED)),
                outputs=tuple(dict.fromkeys(outputs))[:MAX_LISTED],
            )
    books = {each.path: each for each in deliverables}
    for place, figure, origin in islice(_own_formulas(deliverables, figure_origins), MAX_FORMULAS):
        inputs = tuple(each.text for each, _ in origin.inputs[:MAX_LISTED] if each)
        code = str(books[place.source].cells[place.locator].formula)
        yield Calculation(place=place, code=code, inputs=inputs, outputs=(figure.text,))
