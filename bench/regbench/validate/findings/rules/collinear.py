"""Columns that depend on each other, so that many coefficients give the same predictions."""

import shlex

import numpy as np

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.wording import listed

CODE = "collinear"


def finding(case: Case) -> Finding | None:
    exact = case.exact
    if not exact.dependent:
        return None
    spare = len(exact.features) + exact.fit_intercept - exact.rank
    message = (
        f"The coefficients of {listed(exact.dependent)} are not unique: {spare} of those columns "
        f"{'follows' if spare == 1 else 'follow'} from the others"
        f"{' and the intercept' * exact.fit_intercept}. Other solvers will give other "
        "coefficients, with the same predictions on these rows."
    )
    if exact.rank >= exact.rows:
        message += (
            f" With {len(exact.features):,} features and {exact.rows:,} rows, any target can be "
            "fitted exactly, so predictions on new rows are unchecked."
        )
    kept = _independent(case)
    if case.context.backend:
        names = (name for column, name in enumerate(exact.features) if column not in kept)
        return Finding(CODE, message, shlex.join(f"--exclude={name}" for name in names))
    remedy = (
        "# For coefficients that mean something, train on independent columns.\n"
        f"X = getattr(X, 'iloc', X)[:, {sorted(kept)}]"
    )
    return Finding(CODE, message, remedy)


def _independent(case: Case) -> set[int]:
    """Pivoted QR, leaning towards the earlier columns."""
    from scipy.linalg import qr

    design = case.geometry.tilt / case.geometry.scale
    if not len(design):
        return set()
    _, pivots = qr(design * np.linspace(1, 0.5, design.shape[1]), mode="r", pivoting=True)
    return set(pivots[: len(design)].tolist())
