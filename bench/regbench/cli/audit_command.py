"""`regbench audit`. Each function gets a worker of its own, so two frameworks never meet."""

import math
from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit, Option

from regbench.auditing.audit import LONGEST_PROBE, allowed_codes, concluded
from regbench.auditing.result import Audit
from regbench.auditing.subject import MOST_CALLS
from regbench.cli.options import JsonFlag, comma_list
from regbench.cli.output import out, plain, print_json, progress_bar
from regbench.harness.workers.audit_worker import AuditRequest, audit_in_worker
from regbench_backends.recipe import Recipe
from regbench_core.errors import UsageError


def audit(
    function: Annotated[
        str,
        Argument(metavar="MODULE:FUNCTION", help="A train(X, y, epochs), as in train.py:train."),
    ],
    like: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="A function or a Recipe to compare it with.")
    ] = None,
    features: Annotated[
        int | None, Option(min=1, metavar="N", help="The number of columns that it needs.")
    ] = None,
    epochs: Annotated[
        int, Option(min=1, metavar="N", help="How many epochs the longest probe runs.")
    ] = LONGEST_PROBE,
    allow: Annotated[
        list[str] | None, Option(metavar="A,B", help="Findings that are meant: held-out-tail.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="For each function.")] = 300,
    json: JsonFlag = False,
) -> None:
    """Say what a training function really does, and name its faults."""
    if not 0 < timeout < math.inf:
        raise UsageError(f"--timeout takes a positive number of seconds, not {timeout:g}")
    allowed = allowed_codes(comma_list(",".join(allow)) if allow else ())
    request = AuditRequest(function, features, epochs, timeout)
    other = None if like is None else replace(request, target=like)
    if isinstance(new := _audited(request), Recipe):
        raise UsageError(f"{function} is a Recipe, which goes after --like; audit a function")
    old = None if other is None else _audited(other)
    if isinstance(old, Audit) and old.name == new.name:
        new, old = replace(new, name=function), replace(old, name=str(like))
    found = concluded(new, old, allowed)
    if json:
        print_json(found.as_dict())
    else:
        out.print(plain(found), soft_wrap=True)
    raise Exit(0 if found else 1)


def _audited(request: AuditRequest) -> Audit | Recipe:
    with progress_bar() as bar:
        task = bar.add_task(plain(f"importing {request.target}"), total=None)

        def show(calls: int) -> None:
            if calls:
                doing = f"{request.target}: call {calls} of at most {MOST_CALLS}"
                bar.update(task, description=plain(doing))

        return audit_in_worker(request, show)
