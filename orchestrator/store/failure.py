"""A store that stops working while it is in use."""

from tieout.domain.errors import RunFailed


class StoreFailed(RunFailed):
    """A full disk, a lost server or the like. Writes are whole or absent, so what was stored is unharmed."""

    cause = ""
    """Where and why, with no remedy."""

    @classmethod
    def at(cls, place: object, error: BaseException) -> "StoreFailed":
        cause = f"the store failed at {place}: {first_line(error)}"
        remedy = "Free some space or bring the server back, and run the same command again."
        failure = cls(f"{cause}. What it holds is unharmed. {remedy}")
        failure.cause = cause
        return failure


def first_line(error: BaseException) -> str:
    return (getattr(error, "strerror", None) or str(error) or repr(error)).strip().splitlines()[0].rstrip(".")
