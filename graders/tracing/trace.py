"""Gives each figure of an attempt's deliverables its status, and lists the calculations."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from tieout.domain.attempt import TryResult
from tieout.domain.tracing import Calculation, Place, Stage, TracedFigure, Tracing, TracingSummary
from tieout.graders.documents.document import some
from tieout.graders.tracing.actions import Action
from tieout.graders.tracing.chain import MAX_LISTED, Chain
from tieout.graders.tracing.comparison import Fit, compare
from tieout.graders.tracing.dataroom import Dataroom
from tieout.graders.tracing.deliverables import Deliverable
from tieout.graders.tracing.figure_origins import FigureOrigins
from tieout.graders.tracing.index import Index, known_since, matches
from tieout.graders.tracing.mentions import Mention
from tieout.graders.tracing.naming import Likeness, is_inherited, likeness, measure_other_things
from tieout.graders.tracing.openings import Openings
from tieout.graders.tracing.origins import Origin, Use
from tieout.graders.tracing.revisions import revisions
from tieout.graders.tracing.rulings import Doubt, Settled
from tieout.graders.tracing.seen_figures import SeenFigures

MAX_FIGURES = 10_000
MAX_FORMULAS = 2_000
"""That are listed as calculations. All are followed."""
MAX_COUNTS = 500
MAX_CODE = 20_000
COPY = 0.7
"""A deliverable with this share of its wording from the data room is a copy, whose figures are not the agent's."""

Claim = tuple[Place, Mention, Origin]


@dataclass(frozen=True)
class Traced:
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
    result: TryResult,
    actions: Sequence[Action],
    room: Dataroom,
    openings: Openings,
    deliverables: Sequence[Deliverable],
    unread: Mapping[str, str],
    settled: Settled,
    has_attempt: bool = True,
) -> Traced:
    """`unread` has the deliverables that could not be read, each with the reason."""
    own = [each for each in deliverables if not (has_attempt and _is_a_copy(each, room))]
    deliverables, too_large = _within_limit(own)
    seen_figures = SeenFigures(room, result.steps, actions, openings)
    if not has_attempt:
        seen_figures.see_all()
    figure_origins = FigureOrigins(instruction, actions, seen_figures, deliverables, settled.rulings)
    claims = _with_repeats(
        [
            (Place(source=each.path, locator=figure.locator), figure, figure_origins.of_all(each)[figure].origin)
            for each in deliverables
            for figure in each.stated()
        ]
    )
    uses = _uses([*claims, *_own_formulas(deliverables, figure_origins), *_counts(deliverables, figure_origins)])
    used = {path for path, _ in uses}
    stages: dict[str, Stage] = {
        path: "used" if path in used else "opened but not used"
        for path in seen_figures.opened_at
        if path in used or not openings.was_only_a_hit(path)
    }
    opened = {path: room.sources[path] for path in seen_figures.opened_at}
    unread_sources = [each.refusal for each in opened.values() if each.refusal]
    unread_sources += [
        f"{path} was not read at {some(each.document.unread, 3)}"
        for path, each in opened.items()
        if each.document.unread
    ]
    chain = Chain()
    tracing = Tracing(
        summary=TracingSummary(
            counts=Counter(origin.outcome for _, _, origin in claims),
            stages=stages,
            unread=(*unread.values(), *too_large.values(), *unread_sources, *filter(None, [settled.failure])),
        ),
        figures=tuple(_figure(*each, chain) for each in claims),
        chain=chain.links(),
        calculations=tuple(_calculations(seen_figures, deliverables, figure_origins)),
        revisions=tuple(revisions(result.files, actions)),
    )
    doubts = list(dict.fromkeys(doubt for _, _, origin in claims for doubt in origin.doubts))
    return Traced(tracing, uses, {**unread, **too_large}, doubts, settled.failure)


def _is_a_copy(deliverable: Deliverable, room: Dataroom) -> bool:
    """Text that was extracted, or a file that was handed back. A short answer may well be in a source's words."""
    has_own_sums = any(map(deliverable.is_formula, deliverable.cells.keys() - deliverable.unchanged))
    is_long = len(deliverable.mentions) > 20
    return is_long and not deliverable.original and not has_own_sums and room.share_copied(deliverable.document) >= COPY


def _within_limit(deliverables: Sequence[Deliverable]) -> tuple[list[Deliverable], dict[str, str]]:
    """The largest are left out first."""
    sizes = {each.path: sum(1 for _ in each.stated()) for each in deliverables}
    left_out = {}
    while sum(sizes.values()) > MAX_FIGURES:
        del sizes[largest := max(sizes, key=sizes.__getitem__)]
        left_out[largest] = f"{largest} was not traced, being over the limit of {MAX_FIGURES:,} figures in an attempt"
    return [each for each in deliverables if each.path in sizes], left_out


def _with_repeats(claims: Sequence[Claim]) -> list[Claim]:
    """A figure that is implied in one place is as well founded where it is repeated."""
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
                yield (
                    Place(source=book.path, locator=figure.locator),
                    figure,
                    figure_origins.of_cell(book, figure.locator),
                )


def _counts(deliverables: Sequence[Deliverable], figure_origins: FigureOrigins) -> Iterator[Claim]:
    for each in deliverables:
        counts = (figure for figure in each.mentions if figure.is_count and figure.locator not in each.unchanged)
        for count in islice(counts, MAX_COUNTS):
            if not each.is_formula(count.locator) and (origin := figure_origins.of_count(count)):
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
