from xml.etree import ElementTree

import pytest
from made_up_runs import hostile_run, reference, run, saved, without_result
from matplotlib.image import imread

from regbench.cli.report_command import report
from regbench.runs.cell import Status
from regbench_core.errors import UsageError


def skipped_run(folder):
    return saved(run([without_result(reference(), "tape", Status.SKIPPED, "no GPU")], []), folder)


def test_one_run_is_reported_in_its_own_folder(tmp_path, capsys):
    folder = skipped_run(tmp_path / "[bold]run")
    report([folder])
    assert "No fit ran." in (folder / "report.html").read_text("utf-8")
    assert {path.name for path in folder.glob("summary.*")} == {
        "summary.csv",
        "summary.md",
        "summary.tex",
    }
    assert {path.name for path in folder.glob("figures/*")} == {"verdicts.png", "verdicts.svg"}
    assert str(folder / "report.html") in capsys.readouterr().out


def test_several_runs_go_to_a_folder_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report([skipped_run(tmp_path / host / "quick") for host in ("cpu", "gpu")], pdf=True)
    assert [path.parent.name for path in tmp_path.rglob("report.html")] == ["regbench-report"]
    assert [path.read_bytes()[:4] for path in tmp_path.rglob("*.pdf")] == [b"%PDF"] * 2


def test_slides_are_full_hd_and_leave_the_page_its_own_figures(tmp_path):
    folder = skipped_run(tmp_path / "run")
    report([folder], slides=True)
    assert imread(folder / "slides" / "verdicts.png").shape[:2] == (1080, 1920)
    assert imread(folder / "figures" / "verdicts.png").shape[1] < 1000


def test_names_stay_text_in_figures_and_out_of_paths(tmp_path):
    report([saved(hostile_run(), tmp_path / "run")], out=tmp_path / "out")
    (path,) = tmp_path.glob("out/figures/lines-*.svg")
    text = " ".join(ElementTree.parse(path).getroot().itertext())
    assert path.name.replace("-", "").replace(".", "").isalnum()
    assert "_mine:$x$" in text
    assert r"$\frac{a$" in text


def test_a_file_that_regbench_did_not_write_is_kept(tmp_path):
    (tmp_path / "summary.md").write_text("my notes")
    with pytest.raises(UsageError, match="will not be overwritten"):
        report([skipped_run(tmp_path / "run")], out=tmp_path)
    assert (tmp_path / "summary.md").read_text() == "my notes"


def test_a_wrong_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not a run folder"):
        report([tmp_path])
    folder = skipped_run(tmp_path / "run")
    with pytest.raises(UsageError, match="is a file"):
        report([folder], out=folder / "run.json")


def test_a_failed_write_names_the_file_and_the_cause(tmp_path):
    folder = skipped_run(tmp_path / "run")
    (folder / "figures").write_text("mine")
    with pytest.raises(OSError, match=r"cannot write \S+/figures/verdicts\.svg: File exists"):
        report([folder])
