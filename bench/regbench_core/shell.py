"""Changing a command line that a user typed."""

from collections.abc import Collection, Sequence


def without_options(arguments: Sequence[str], flags: Collection[str]) -> list[str]:
    """For options that take a value, as `--flag value` or `--flag=value`."""
    kept, words = [], iter(arguments)
    for word in words:
        if word in flags:
            next(words, None)
        elif word.partition("=")[0] not in flags:
            kept.append(word)
    return kept
