"""Traces documents that no attempt made: all of their sources count as seen, and all of their figures as their own."""

from tieout.graders.documents.document import Corrupt, Document, Unreadable
from tieout.graders.tracing.dataroom import Dataroom, Source
from tieout.graders.tracing.deliverables import Deliverable
from tieout.graders.tracing.seen_figures import SeenFigures
from tieout.graders.tracing.tracer import Tracer


class DocumentTracer(Tracer):
    """A tracer whose record has the documents as delivered files, the sources as a data room, and no step."""

    def _paths(self) -> tuple[list[str], dict[str, str]]:
        return list(self._record.result.files), {}

    def _without_copies(self, deliverables: list[Deliverable], room: Dataroom) -> list[Deliverable]:
        return deliverables

    async def _seen_figures(self) -> SeenFigures:
        seen_figures = await super()._seen_figures()
        seen_figures.see_all()
        return seen_figures

    async def _source(self, path: str, content: str) -> Source:
        """Also reports a corrupt source. No agent could have read one, but a person may have had a sound copy."""
        try:
            await self._record.document(path, content)
        except Corrupt as problem:
            return Source(Document(), refusal=str(problem))
        except Unreadable:
            pass
        return await super()._source(path, content)

    async def _refuse_unless_a_copy(self, path: str, text: str, over: str) -> None:
        raise Unreadable(f"{path} was not traced, being {over}")
