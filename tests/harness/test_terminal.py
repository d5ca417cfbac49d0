"""What a run prints."""

import shlex

from command import regbench


def test_a_run_ends_with_its_answers_and_its_remedy_can_be_pasted(tmp_path):
    options = ["classics", "--only", "noisy-line", "--backend", "numpy", "--repeats", "1"]
    options += ["--no-report", "--out", "first"]
    shown = regbench("run", *options, cwd=tmp_path).stdout
    lines = shown.splitlines()
    assert lines[2].split() == [
        *("Backend", "Settings", "Batch", "Verdict", "Gap", "Coefficients"),
        *("Single", "Repeated", "Speed"),  # it has no test rows to score
    ]
    assert "Speed is that of a repeated fit, against numpy (batch 32, tuned)." in lines
    assert (
        shown.index("noise:") < shown.index("What is fastest?") < shown.index("1 of 2 fits match")
    )
    assert "MSE" not in shown
    assert "MSE" in regbench("run", *options, "--logs", cwd=tmp_path).stdout

    (command,) = (shlex.split(line) for line in lines if line.strip().startswith("regbench run"))
    assert regbench(*command[1:], "--require", "match", "--no-report", cwd=tmp_path).returncode == 0
