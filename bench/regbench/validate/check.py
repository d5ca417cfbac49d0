"""Check a user's model against the exact answer of the rows that it was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from regbench.validate.assess import Context, Finding, assess
from regbench.validate.exact import solve_rows
from regbench.validate.reading import Subject
from regbench.validate.result import CheckResult
from regbench.validate.rows import ArrayRows
from regbench.validate.subjects import is_pair, predictor
from regbench_backends.errors import UsageError, unknown
from regbench_backends.protocol import Array
from regbench_datasets import encode_frame

__all__ = ["CheckResult", "assert_matches", "check"]


def check(
    model: Any,
    X: Any,
    y: Any,
    *,
    features: Sequence[str | int] | None = None,
    fit_intercept: bool = True,
    tolerance: float = 0.01,
) -> CheckResult:
    """Say whether a model is the least-squares fit of y on X and, if it is not, why.

    `model` is a Keras model, anything with `predict`, a function of X, or `(coef, intercept)`.
    `features` are the columns that it uses, by name or position, in its order.
    """
    chosen, preamble = (X, []) if features is None else _choose(X, features)
    notes: tuple[str, ...] = ()
    if _has_text(chosen):
        encoded = encode_frame(chosen)
        rows, notes = replace(ArrayRows.of(encoded.X, y), features=encoded.features), encoded.notes
        preamble += ["import pandas as pd", "X = pd.get_dummies(X, drop_first=True, dtype=float)"]
    else:
        rows = ArrayRows.of(chosen, y)
    if features is not None and not hasattr(chosen, "columns"):
        rows = replace(rows, features=tuple(f"x{column}" for column in _positions(X, features)))
    subject = None if is_pair(model) else _subject(model, X, chosen, rows)
    exact = solve_rows(rows, fit_intercept=fit_intercept)
    assessment = assess(model, rows, exact, Context(tolerance=tolerance), subject)
    return CheckResult(
        judgement=assessment.judgement,
        findings=tuple(_after(preamble, finding) for finding in assessment.findings),
        line=assessment.line,
        exact=exact,
        tolerance=tolerance,
        notes=notes,
        flat=np.ndim(y) == 1,
    )


def assert_matches(
    model: Any,
    X: Any,
    y: Any,
    *,
    features: Sequence[str | int] | None = None,
    fit_intercept: bool = True,
    tolerance: float = 0.01,
) -> CheckResult:
    """As `check`, but anything other than a match raises AssertionError with the findings."""
    __tracebackhide__ = True  # pytest then points at the caller
    result = check(model, X, y, features=features, fit_intercept=fit_intercept, tolerance=tolerance)
    if not result:
        raise AssertionError(f"the model is not the least-squares fit\n{result}")
    return result


def _is_frame(table: Any) -> bool:
    return hasattr(table, "iloc") and table.ndim == 2


def _has_text(table: Any) -> bool:
    return _is_frame(table) and any(dtype.kind not in "biuf" for dtype in table.dtypes)


def _positions(X: Any, features: Sequence[str | int]) -> list[int]:
    if isinstance(features, str) or not len(features) or np.ndim(X) != 2:
        raise UsageError("features must be a list of one or more columns of a 2-D X")
    width = np.shape(X)[1]
    names = list(getattr(X, "columns", [f"x{column}" for column in range(width)]))
    positions = []
    for feature in features:
        if feature in names:
            positions.append(names.index(feature))
        elif isinstance(feature, Integral) and 0 <= int(feature) < width:
            positions.append(int(feature))
        else:
            raise unknown("column", feature, map(str, names))
    return positions


def _choose(X: Any, features: Sequence[str | int]) -> tuple[Any, list[str]]:
    """The columns, and a line of Python that takes them."""
    positions = _positions(X, features)
    if _is_frame(X):
        return X.iloc[:, positions], [f"X = X.iloc[:, {positions}]"]
    return np.asarray(X)[:, positions], [f"X = X[:, {positions}]"]


def _after(preamble: list[str], finding: Finding) -> Finding:
    """Rules write remedies for the columns that were checked, which X may first have to become."""
    advice, *code = finding.remedy.split("\n")
    return replace(finding, remedy="\n".join([advice, *preamble, *code])) if code else finding


def _subject(model: Any, X: Any, chosen: Any, rows: ArrayRows) -> Subject:
    """Real rows reach the model as the user holds them, and probes in the same form."""
    predict = predictor(model, len(rows.targets))
    held = np.asarray(chosen) if isinstance(chosen, list | tuple) else chosen
    try:
        predictions = predict(held)
    except UsageError:
        if chosen is X:
            raise
        return Subject(None, predict(X))  # it takes every column, and uses the chosen ones
    form = _form(held, rows)
    return Subject(form and (lambda probes: predict(form(probes))), predictions)


def _form(held: Any, rows: ArrayRows) -> Callable[[Array], Any] | None:
    """What turns float64 rows into the user's kind of X. Dummies cannot be turned back."""
    dtype = rows.X.dtype
    if _has_text(held):
        return None
    if _is_frame(held):
        return lambda probes: type(held)(probes.astype(dtype), columns=held.columns)
    return lambda probes: probes.astype(dtype).reshape(-1, *np.shape(held)[1:])
