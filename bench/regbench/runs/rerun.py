"""A whole command that runs some cells again, with their remedy: the run's own, changed."""

import ast
import shlex
from collections.abc import Sequence
from contextlib import suppress

from regbench.runs.cell import Cell
from regbench.runs.records import Run
from regbench_core.shell import without_options

Options = dict[str, list[str]]  # values, by the option's name on the command line

PYTHON_CALL = "regbench.run("
_AXES = ("--backend", "--device", "--dtype", "--batch-size")
_LISTS = {flag: f"{flag}s" for flag in (*_AXES, "--target")} | {"--exclude": "--exclude"}
_OF_THAT_RUN = ("--out", "--scheduler", "--require")


def rerun(run: Run, cells: Sequence[Cell], remedies: Sequence[str]) -> str:
    """Empty where a remedy is not options, as for a user's own function."""
    if not remedies or not all(remedy.startswith("--") for remedy in remedies):
        return ""
    with suppress(ValueError, SyntaxError):  # a folder may come from anywhere
        options = _narrowing(run, cells)
        for remedy in reversed(remedies):  # the larger cause comes first, and has the last word
            options |= _parsed(remedy)
        if run.info.command.startswith(PYTHON_CALL):
            return _in_python(run.info.command, options)
        return _in_shell(run.info.command, options)
    return ""


def _narrowing(run: Run, cells: Sequence[Cell]) -> Options:
    """Options that leave these cells, on each axis where the run has others."""

    def place(cell: Cell) -> dict[str, object]:
        asked = cell.asked
        axes = (asked.backend, asked.device, asked.precision.dtype, asked.batch_size)
        return {"--only": asked.label, **dict(zip(_AXES, axes, strict=True))}

    def values(among: Sequence[Cell], flag: str) -> list[str]:
        return list(dict.fromkeys(str(value) for c in among if (value := place(c)[flag])))

    alike = [cell for cell in run.cells if cell.asked.label == cells[0].asked.label]
    others = {flag: values(alike if flag in _AXES else run.cells, flag) for flag in place(cells[0])}
    chosen = {flag: values(cells, flag) for flag in others}
    return {flag: own for flag, own in chosen.items() if own and own != others[flag]}


def _parsed(remedy: str) -> Options:
    options: Options = {}
    words = iter(shlex.split(remedy))
    for word in words:
        flag, equals, value = word.partition("=")
        options.setdefault(flag, []).append(value if equals else next(words, ""))
    return options


def _in_shell(command: str, options: Options) -> str:
    replaced = {*options, *_OF_THAT_RUN} - {"--exclude"}
    words = without_options(shlex.split(command), replaced)
    words = [word for word in words if word not in ("--json", "--no-report")]
    for flag, values in options.items():
        for value in [",".join(values)] if flag in _AXES else values:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join(words)


def _in_python(command: str, options: Options) -> str:
    call = ast.parse(command, mode="eval").body
    if not isinstance(call, ast.Call):
        return ""
    keywords = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    for flag, words in options.items():
        name = _LISTS.get(flag, flag)[2:].replace("-", "_")
        are_numbers = flag in ("--batch-size", "--tolerance")
        values = [ast.literal_eval(w) if are_numbers and w != "full" else w for w in words]
        if flag == "--exclude":
            values = [*ast.literal_eval(keywords.get(name, "[]")), *values]
        keywords[name] = repr(values if flag in _LISTS else values[0])
    arguments = [*map(ast.unparse, call.args), *(f"{k}={v}" for k, v in keywords.items())]
    return f"{PYTHON_CALL}{', '.join(arguments)})"
