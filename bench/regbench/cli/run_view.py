"""A finished run in the terminal, within 100 columns."""

from collections.abc import Sequence
from pathlib import Path

from rich.padding import Padding
from rich.text import Text

from regbench.cli.output import heading, out, plain, say, table
from regbench.runs.advice import Advice, advise, cautions
from regbench.runs.break_even import gpu_answer
from regbench.runs.cell import Cell, Status, grouped
from regbench.runs.closed_forms import closed_form_answer
from regbench.runs.formats import FormatAnswer, format_answers
from regbench.runs.records import Run
from regbench.runs.speed import speed_against_keras
from regbench.runs.wording import full_name, how_function_ran, replicas, time_mark
from regbench_core.text import joined, seconds, times

_COLOURS = {"match": "green", "close": "yellow", "skipped": "dim"}


def show_run(run: Run, page: Path) -> None:
    certified = [cell for cell in run.cells if cell.outcome.digits_against == "certified"]
    if certified and len(certified) == sum(cell.status == Status.OK for cell in run.cells):
        _digits(certified)
    _table(run)
    _logs(run.cells)
    _findings(run.cells)
    _reasons(run.cells)
    _by_dataset("What is fastest", advise(run))
    _by_dataset("What each format costs and gains", format_answers(run))
    _section("CPU against GPU", gpu_answer(run))
    _section("Closed forms against gradient descent", closed_form_answer(run))
    for caution in cautions(run):
        out.line()
        say(caution)
    out.print(plain(f"\nWritten: {page}"), soft_wrap=True)


def _by_dataset(title: str, entries: Sequence[Advice | FormatAnswer]) -> None:
    if entries:
        heading(title)
    for entry in entries:
        say(entry.label)
        for sentence in entry.sentences():
            say(sentence, indent=2)


def _section(title: str, sentences: Sequence[str]) -> None:
    if sentences:
        heading(title)
    for sentence in sentences:
        say(sentence)


def _table(run: Run) -> None:
    speeds = speed_against_keras(run.cells)
    # One GPU that is missing would fill the table with rows that say the same thing.
    many_skipped = sum(cell.status == Status.SKIPPED for cell in run.cells) > 12
    shown = [cell for cell in run.cells if not (many_skipped and cell.status == Status.SKIPPED)]
    widths = {"backend": 14, "batch": 5, "verdict": 8, "gap": 7, "digits": 6}
    widths |= {"test RMSE": 9, "test R²": 8, "first": 7, "warm": 8, "vs keras": 8}
    for title, cells in grouped(shown, _title).items():
        rows = table(*widths, widths=tuple(widths.values()))
        for cell in cells:
            word, outcome, test = cell.verdict_or_status, cell.outcome, cell.outcome.test
            rows.add_row(
                Text(plain(cell.asked.backend)),
                "own" if cell.asked.is_function else str(cell.asked.batch_size or ""),
                Text(word, _COLOURS.get(word, "red")),
                _number(outcome.gap, ".2g"),
                _number(outcome.digits, ".1f"),
                _number(test.rmse if test else None, ".4g"),
                _number(test.r2 if test else None, "#.4g"),
                seconds(cell.timing.first_fit_s),
                seconds(cell.timing.warm_s) + time_mark(cell),
                times(speeds.get(cell.id)),
            )
        heading(title)
        references = (run.references.get(cell.provenance.reference) for cell in cells)
        for objective in dict.fromkeys(r.objective for r in references if r and r.objective):
            say(f"Judged against {objective}.")
        out.print(rows)
        for note in dict.fromkeys(filter(None, map(_how_it_ran, cells))):
            say(note)


def _how_it_ran(cell: Cell) -> str | None:
    """What the table has no column for, and the backend's name does not tell."""
    if cell.asked.backend == "keras" and cell.provenance.xla:
        return "keras ran with XLA, which Keras turns on where there is a GPU."
    if cell.asked.is_function:
        return how_function_ran(cell)
    return replicas(cell) and f"{cell.asked.backend} ran with {replicas(cell)}."


def _title(cell: Cell) -> str:
    tuned = ", tuned" if cell.asked.tuned_twin else ""
    return f"{cell.asked.label}{tuned} ({cell.asked.device}, {cell.asked.precision})"


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _digits(cells: Sequence[Cell]) -> None:
    def column(cell: Cell) -> str:
        return cell.asked.backend + (f" {cell.asked.batch_size}" if cell.asked.batch_size else "")

    groups = grouped(cells, lambda cell: (cell.asked.device, cell.asked.precision.dtype))
    for (device, dtype), alike in groups.items():
        columns = list(grouped(alike, column))
        rows = table("dataset", *map(plain, columns))
        for label, row in grouped(alike, lambda cell: cell.asked.label).items():
            found = {column(cell): cell.outcome.digits for cell in row}
            rows.add_row(plain(label), *(_number(found.get(name), ".1f") for name in columns))
        heading(f"Correct digits against the certified values ({device}, {dtype})")
        out.print(rows)


def _logs(cells: Sequence[Cell]) -> None:
    """One log for each case that asks for one: its backends all take the same steps."""
    logged = [
        c for c in cells if c.training.log_every and c.training.curve and not c.asked.tuned_twin
    ]
    for cell, *_ in grouped(logged, lambda c: (c.asked.label, c.training.recipe)).values():
        asked, training, curve = cell.asked, cell.training, cell.training.curve
        assert curve and training.log_every
        series = {
            "gap": curve.gap,
            "MSE": curve.train_mse,
            "MAE": curve.train_mae,
            "validation MSE": curve.validation_mse,
            "validation MAE": curve.validation_mae,
            "test MSE": curve.test_mse,
        }
        series = {name: values for name, values in series.items() if values}
        rows = table("epoch", *series)
        for at, epoch in enumerate(curve.epochs):
            if epoch % training.log_every == 0 or epoch == training.epochs:
                rows.add_row(str(epoch), *(f"{values[at]:.5g}" for values in series.values()))
        heading(f"{asked.label} on {asked.backend}: {training.epochs:,} epochs, {training.stop}")
        out.print(rows)


def _findings(cells: Sequence[Cell]) -> None:
    explained = [cell for cell in cells if cell.outcome.findings]
    if explained:
        heading("Findings")
    groups = grouped(
        explained,
        lambda c: (c.asked.label, _steps(c), tuple(f.code for f in c.outcome.findings)),
    )
    for (label, _, _), alike in groups.items():
        say(f"{label}: {joined([full_name(cell) for cell in alike])}")
        if len({cell.outcome.findings for cell in alike}) > 1:
            say(f"The details are those of {full_name(alike[0])}.", indent=2)
        for finding in alike[0].outcome.findings:
            say(f"{finding.code}: {finding.message}", indent=2)
            out.print(Padding(Text(plain(finding.remedy), "cyan"), (0, 0, 0, 4), expand=False))


def _steps(cell: Cell) -> object:
    """Equal for cells that took the same steps. No two functions are known to."""
    return cell.asked.backend if cell.asked.is_function else cell.training.recipe


def _reasons(cells: Sequence[Cell]) -> None:
    groups = grouped((c for c in cells if c.reason), lambda c: (c.status, c.reason))
    if groups:
        heading("Cells that did not run in full")
    for (status, reason), alike in groups.items():
        say(f"{status}: {reason}")
        say(joined([cell.id for cell in alike], most=3), indent=2)
