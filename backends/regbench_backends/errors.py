"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """A name or value that cannot be right."""


class Unsupported(RuntimeError):
    """A backend cannot do this here. In a run, the message is the skipped cell's reason."""


def unknown(what: str, name: object, choices: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest right one."""
    known = list(choices)
    near = get_close_matches(str(name).lower(), known, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
    return UsageError(f"unknown {what} {name!r}; {hint}")
