"""Plug-ins that read the files which a benchmark's own programs leave behind."""

from tieout.domain.plugins import Registry
from tieout.domain.verifier import VerifierRun
from tieout.graders.record import AttemptRecord


class ArtifactReader:
    """Reads one benchmark's own files. Each reader is asked about every attempt, and gives None for others' files."""

    async def submission(self, record: AttemptRecord) -> str | None:
        """The answer that the task's own data room accepted."""
        return None

    async def unanswered(self, run: VerifierRun, record: AttemptRecord) -> int | None:
        """How many requests to its judge the verifier says were never answered."""
        return None


ARTIFACT_READERS = Registry("reader of artifacts", "tieout.artifacts", ArtifactReader)
