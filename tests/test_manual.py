"""The manual's code, run as it is printed."""

import re
import shlex
import subprocess
import sys

import pytest

from command import ROOT, regbench

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_estimator_example():
    names = {}
    exec(blocks("backends.md", "python")[0], names)
    assert names["model"].coef_ == pytest.approx([0.9, -0.2], abs=0.02)


@pytest.mark.slow
def test_the_objectives_guide(capsys):
    names = {}
    for block in blocks("objectives.md", "python"):
        exec(block, names)
    assert capsys.readouterr().out == blocks("objectives.md", "text")[0]


def test_the_new_backend_keeps_the_contract_and_runs(tmp_path):
    (tmp_path / "einsum_backend.py").write_text(blocks("backends.md", "python")[1])
    contract, run = map(shlex.split, blocks("backends.md", "sh")[1].splitlines())
    subprocess.run([sys.executable, *contract[1:]], cwd=tmp_path, check=True)
    done = regbench(*run[1:], "--require", "match", "--no-report", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(" match ")) == (0, 12)


@pytest.mark.slow
def test_the_audit_guide_leads_from_a_bug_to_a_passing_test(tmp_path):
    loop, test = blocks("audit.md", "python")
    audit, run_test = map(shlex.split, blocks("audit.md", "sh")[:2])
    (tmp_path / "my_loop.py").write_text(loop)
    done = regbench(*audit[1:], cwd=tmp_path)
    shown, printed = (
        re.sub(r"1 part in [\d,]+", "", " ".join(text.split()))
        for text in (blocks("audit.md", "text")[0], done.stdout)
    )
    assert (done.returncode, printed[: len(shown)]) == (1, shown)
    mended = loop.replace("epochs):\n    X", "epochs):\n    y = y.reshape(-1, 1)\n    X")
    (tmp_path / "my_loop.py").write_text(mended)
    (tmp_path / "test_my_loop.py").write_text(test)
    subprocess.run([sys.executable, "-m", *run_test], cwd=tmp_path, check=True)


def test_the_suite_example(tmp_path):
    (tmp_path / "mine.toml").write_text(blocks("running.md", "toml")[0])
    done = regbench("run", "mine.toml", "--backend", "numpy", "--no-report", cwd=tmp_path)
    assert (done.returncode, "rooms, tuned" in done.stdout) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
