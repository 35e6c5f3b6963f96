"""Checkpoints for coding agents. These five functions, and `Error`, are the whole public API."""

# The hook starts from this package, so nothing is imported until it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from phasegate.api import check, replay, request, status, verify
    from phasegate.events.errors import Error

__all__ = ["Error", "check", "replay", "request", "status", "verify"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'phasegate' has no attribute {name!r}")
    import phasegate.api  # noqa: PLC0415

    return getattr(phasegate.api, name)
