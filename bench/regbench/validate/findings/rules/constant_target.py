"""A target with one value."""

from itertools import compress

from regbench.validate.findings.case import Case
from regbench.validate.findings.finding import Finding
from regbench.validate.findings.wording import listed

CODE = "constant-target"


def finding(case: Case) -> Finding | None:
    exact = case.exact
    constant = exact.y_sd == 0
    if not constant.any():
        return None
    message = (
        f"There is nothing to learn: {listed(compress(exact.targets, constant))} is "
        f"{exact.y_mean[constant][0]:.6g} in all {exact.rows:,} rows. Is it the right column?"
    )
    remedy = "# Set y to a column that varies, and train again."
    return Finding(CODE, message, "--target COLUMN" if case.context.backend else remedy)
