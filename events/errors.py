"""Failures that carry their own explanation."""


class Error(Exception):
    """Something went wrong. The message names the cause and the cure."""


class StoreError(Error):
    """The store cannot be read or written."""


class UnreachableError(StoreError):
    """The store's server is away. The same call may work later."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}. {cure}")
        self.cause, self.cure = cause, cure


class LoginError(UnreachableError):
    """The server is there, but it does not let us in, or we do not trust it. Waiting is no cure."""


class ConflictError(Error):
    """The log has moved on from the head that an append expected."""


class DuplicateError(Error):
    """The log already holds an event with this id."""


class InvalidEventError(Error):
    """A line is no event, does not follow the line before it, or breaks a rule."""


class NewerLogError(Error):
    """The log was written in a format that this version does not know."""
