"""The error for data that cannot be used, and how users' text appears in it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LONGEST_TEXT = 60
_LONGEST_LIST = 30


class DataError(ValueError):
    """Data that cannot be used as it is. The message is one line, with the way out."""


def quoted(text: str) -> str:
    """Users' text on one short line, with control characters spelled out."""
    return repr(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(quoted, names[:_LONGEST_LIST]))
    hidden = len(names) - _LONGEST_LIST
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def nearest(name: str, choices: Iterable[str]) -> str | None:
    known = {choice.casefold(): choice for choice in choices}
    return next((known[near] for near in get_close_matches(name.casefold(), known, n=1)), None)


def unknown(what: str, name: str, choices: Sequence[str]) -> DataError:
    """The error for a mistyped name, with the nearest right one."""
    near = nearest(name, choices)
    hint = f"did you mean {quoted(near)}?" if near else f"choose from {listed(choices)}"
    return DataError(f"unknown {what} {quoted(name)}; {hint}")
