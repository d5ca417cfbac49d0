"""The audit on seeded functions in six frameworks, and on functions outside its catalogue.

`python tests/auditing/sweep.py FIRST_SEED COUNT` prints the table in docs/audit-reference.md.
"""

import sys
import time
from dataclasses import dataclass

from outsiders import OUTSIDERS
from specs import FRAMEWORKS, Spec, draw, wrong_fields
from written import written

import regbench


@dataclass(frozen=True)
class Trial:
    seed: int
    spec: Spec
    audit: regbench.Audit
    seconds: float

    @property
    def codes(self):
        return [finding.code for finding in self.audit.findings]

    @property
    def is_described(self):
        return self.audit.explained and not wrong_fields(self.audit, self.spec)


def trials(first_seed, count):
    """One function in three has a fault."""
    for number in range(count):
        seed, framework = first_seed + number, FRAMEWORKS[number % len(FRAMEWORKS)]
        spec = draw(seed, framework, faulty=number // len(FRAMEWORKS) % 3 == 0)
        started = time.perf_counter()
        audit = regbench.audit(written(spec))
        yield Trial(seed, spec, audit, time.perf_counter() - started)


def tally(done):
    sound = [trial for trial in done if not trial.spec.fault]
    faulty = [trial for trial in done if trial.spec.fault]
    checks = {
        "described": (done, lambda t: t.is_described),
        "explained with a wrong value": (done, lambda t: t.audit.explained and not t.is_described),
        "faults named": (faulty, lambda t: t.codes == [t.spec.fault]),
        "faults named wrongly": (faulty, lambda t: bool(set(t.codes) - {t.spec.fault})),
        "sound but given a fault": (sound, lambda t: bool(t.codes)),
    }
    return {name: (sum(map(holds, some)), len(some)) for name, (some, holds) in checks.items()}


def explained_outsiders():
    return [name for name, train in OUTSIDERS.items() if regbench.audit(train).explained]


if __name__ == "__main__":
    done = []
    for trial in trials(*map(int, sys.argv[1:3])):
        done.append(trial)
        wrong = wrong_fields(trial.audit, trial.spec)
        print(trial.seed, trial.spec.framework, trial.spec.fault, trial.audit.explained, end=" ")
        print(trial.codes, wrong, trial.audit.calls, f"{trial.seconds:.1f}", flush=True)
    for name, (count, total) in tally(done).items():
        print(f"{name}: {count} of {total}")
    print(f"outsiders called explained: {explained_outsiders()}, of {len(OUTSIDERS)}")
