"""The terminal. Markup is off, so that users' text stays text."""

import sys
import textwrap
from collections.abc import Sequence

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from regbench_core.text import printable_lines

plain = printable_lines
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
if not out.is_terminal:
    out.width = 100


def print_json(value: object) -> None:
    """Strict JSON, in UTF-8 whatever the locale: NaN and infinity become null."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.flush()


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=err,
        transient=True,
        refresh_per_second=2,  # drawing competes for the cores that are being timed
        disable=not err.is_terminal,
    )


def heading(text: str) -> None:
    out.print(f"\n{plain(text)}", style="bold")


def say(text: str, indent: int = 0, hanging: int = 0) -> None:
    lines = textwrap.wrap(
        plain(text),
        min(out.width, 100),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_on_hyphens=False,
    )
    for line in lines:
        out.print(line)


def table(first: str, *rest: str, widths: Sequence[int] = (), text: bool = False) -> Table:
    """A name, then numbers to the right, or with `text` more words. Nothing is cut short."""
    result = Table(box=None, pad_edge=False, header_style="dim")
    for at, name in enumerate((first, *rest)):
        result.add_column(
            name,
            justify="right" if at and not text else "left",
            overflow="fold",
            min_width=widths[at] if widths else None,
            no_wrap=bool(at) and not text,
        )
    return result
