"""Why a function missed: what `check` finds of its model, on the rows that it was given."""

from dataclasses import replace
from itertools import takewhile

from regbench.exact.rows import ArrayRows
from regbench.findings.finding import Finding
from regbench.findings.judged_fit import Context
from regbench.harness.workers.functions.calls import ReturnedModel
from regbench.harness.workers.task import Task
from regbench.judging.line import Line
from regbench.judging.probing import Predictions
from regbench.models.reference import Question, SolvedRows
from regbench_backends.registry import locate
from regbench_backends.training.staging import stage
from regbench_core.placement import CPU_FLOAT64
from regbench_core.text import sentences


def findings_of_function(task: Task, returned: ReturnedModel) -> tuple[Finding, ...]:
    """The model's clues, such as its rate and its steps, hold for those rows and no others."""
    data, recipe = task.data, task.recipe
    problem = stage(data.mapped("X_train"), data.mapped("y_train"), recipe, CPU_FLOAT64)[0]
    rows = ArrayRows(problem.X, problem.y, data.features, data.targets)
    question = Question(objective=recipe.objective, fit_intercept=recipe.fit_intercept)
    predictions = None if isinstance(returned.model, Line) else Predictions(returned.predict)
    context = Context(tolerance=task.tolerance, dtype=returned.dtype)
    checked = SolvedRows(rows, question).check(returned.model, predictions, context)
    units = recipe.scaling != "none" and "Sizes are those of the scaled rows that it was given."
    pointer = f"regbench audit {locate(task.spec.cell.asked.backend)}"
    return tuple(
        replace(
            finding,
            message=sentences(finding.message, not at and units),
            remedy="\n".join([*_advice(finding), "# To see what the function does:", pointer]),
        )
        for at, finding in enumerate(checked.findings)
    )


def _advice(finding: Finding) -> list[str]:
    """The comment that heads a remedy. The code under it would replace the function whole."""
    lines = list(takewhile(lambda line: line.startswith("#"), finding.remedy.splitlines()))
    return [] if lines and lines[-1].endswith(":") else lines
