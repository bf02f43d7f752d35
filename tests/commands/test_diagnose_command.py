import json
import subprocess
import sys
import types

import numpy as np
import pytest

from teachsafe.cli import main
from teachsafe.core.errors import InputError
from teachsafe.lab.demos import your_own_run
from teachsafe.lab.log_plot import draw_log
from teachsafe.toolkit.diagnose import Curve, Log

TEXT = "epoch,loss,val_loss\n1,0.9,0.6\n2,0.5,0.5\n3,0.3,0.55\n4,0.2,0.62\n5,0.1,0.7\n"


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(TEXT, encoding="utf-8")
    return path


def test_the_report_names_shape_evidence_chapter_and_columns(log, capsys):
    assert main(["diagnose", str(log)]) == 0
    out = capsys.readouterr().out
    assert out.startswith("overfitting: ")
    for part in ("0.5 at epoch 2", "Likely causes", "chapter 6", "validation: val_loss (5 values)"):
        assert part in out


def test_json_has_the_documented_keys(log, capsys):
    assert main(["diagnose", str(log), "--json", "--train", "val_loss"]) == 0
    result = json.loads(capsys.readouterr().out)
    keys = "shape summary evidence causes experiment chapter reading columns"
    assert list(result) == keys.split()
    assert result["columns"] == {"train": ["val_loss"], "validation": [], "step": "epoch"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", [TEXT, "nan\nnan\n", "1\n", "0\n0\n", "1\n-3\n", "1\n1e308\ninf\n", "1\n5e-324\n"]
)
def test_any_readable_log_can_be_drawn(log, text):
    log.write_text(text, encoding="utf-8")
    plot = log.with_suffix(".png")
    assert main(["diagnose", str(log), "--plot", str(plot)]) == 0
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_long_plot_keeps_its_spike():
    values = np.ones(50_000)
    values[31_337] = 99
    curve, nothing = Curve("loss", np.arange(50_000), values), Curve("", values[:0], values[:0])
    (line,) = draw_log(Log(curve, nothing, [curve]), "flat").lines
    assert len(line.get_ydata()) <= 2000 and line.get_ydata().max() == 99


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["missing.csv"], "missing.csv"),
        (["."], "folder"),
        (["log.csv", "--plot", "log.csv"], ".png"),
        (["log.svg", "--plot", "log.svg"], "replace the log"),
        (["log.csv", "--plot", "nowhere/plot.png"], "nowhere"),
        (["log.csv", "--step", "time"], "'epoch'"),
    ],
)
def test_a_wrong_call_exits_2_with_one_line(log, arguments, cause, capsys, monkeypatch):
    monkeypatch.chdir(log.parent)
    log.with_suffix(".svg").write_text(TEXT, encoding="utf-8")
    assert main(["diagnose", *arguments]) == 2
    out, error = capsys.readouterr()
    assert out == "" and cause in error and error.count("\n") == 1
    assert log.with_suffix(".svg").read_text(encoding="utf-8") == TEXT


def test_a_column_name_cannot_steer_the_terminal(log, capsys):
    log.write_text(TEXT.replace("val_loss", "val_loss\x1b[2J"), encoding="utf-8")
    assert main(["diagnose", str(log)]) == 0
    assert "\x1b" not in capsys.readouterr().out


def test_it_imports_nothing_heavy(log):
    code = (
        "import sys; from teachsafe.cli import main; main(['diagnose', sys.argv[1]]);"
        "print({'torch', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", code, log], encoding="utf-8")
    assert out.startswith("overfitting") and out.endswith("set()\n")


def test_an_upload_reads_the_bytes_that_arrived(monkeypatch):
    shown = []
    monkeypatch.setattr(your_own_run, "display_html", lambda html, text: shown.append(html))
    arrived = {"log.csv": TEXT.replace("val_loss", "val_loss<b>").encode()}
    colab = types.SimpleNamespace(files=types.SimpleNamespace(upload=lambda: arrived))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    your_own_run.report(your_own_run.upload())
    assert "overfitting: " in shown[0] and "val_loss&lt;b&gt;" in shown[0]
    arrived.clear()
    with pytest.raises(InputError, match="choose one"):
        your_own_run.upload()
    monkeypatch.setitem(sys.modules, "google.colab", None)
    with pytest.raises(InputError, match="only in Colab"):
        your_own_run.upload()
