import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from browser import opened
from experiments import HOSTILE, ROOT, report
from toys import stock
from typer.testing import CliRunner

import planted
from planted.cli.main import app
from planted.report.heat import View
from planted.report.templating import render

TEXTS = ["الفيلم رائع جدا", "这部电影很好。", "नमस्ते 👩‍👩‍👧 é", "  two\n\nlines ", *HOSTILE, "dull " * 70 + "unread"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """One browser page for all levels, since a browser is slow to start."""
    folder = tmp_path_factory.mktemp("blank")
    report(folder).mkdir(parents=True)
    (report(folder) / "index.html").touch()
    with opened(folder) as blank_page:
        yield blank_page


@pytest.mark.parametrize("level", ["token", "word", "sentence"])
def test_a_page_shows_each_text_intact(level, page, tmp_path):
    view = planted.show(planted.explain(stock("roberta"), TEXTS, ["sieve", "auto", "grad-l2-logit"], level=level))
    view.save(tmp_path / "index.html")
    page.faults.clear()
    page.goto((tmp_path / "index.html").as_uri())
    lines = page.locator("[dir=auto]")
    assert lines.all_text_contents() == [text for text in TEXTS for _ in range(3)]
    assert lines.first.evaluate("line => getComputedStyle(line).direction") == "rtl"
    assert "👩‍👩‍👧" in " ".join(lines.nth(6).locator("span").all_text_contents())
    assert page.locator("[title='not read']").last.text_content().endswith("unread")
    assert page.inner_text("main").count("was cut") == 1
    assert (page.evaluate("window.hacked"), page.faults) == (None, [])
    assert "Legend" in view._repr_html_()
    assert "<style" not in view._repr_html_()


def test_the_shared_scripts_shade_tokens_and_switch_panels(page, tmp_path):
    panels = ""
    for dataset, model in ("a", "x"), ("a", "y"), ("b", "z"):
        keys = json.dumps([["Data", dataset], ["Model", model]])
        panels += f"<div data-keys='{keys}'>{dataset}{model}</div>"
    scripts = render("dom.js") + render("switch.js")
    (tmp_path / "index.html").write_text(f'<div class="switch">{panels}</div><script>{scripts}</script>')
    page.faults.clear()
    page.goto((tmp_path / "index.html").as_uri())
    visible = page.locator("[data-keys]:visible")
    assert visible.all_text_contents() == ["ax"]
    page.locator("select").last.select_option("y")
    assert visible.all_text_contents() == ["ay"]
    page.locator("select").first.select_option("b")
    assert visible.all_text_contents() == ["bz"]
    assert page.evaluate("shaded('a', 1).style.background") == "rgba(56, 150, 220, 0.8)"
    assert page.evaluate("shaded('a', -0.5).style.background") == "rgba(230, 159, 0, 0.4)"
    assert page.faults == []


def test_the_heading_tells_the_prediction_from_the_target():
    table = planted.explain(lambda texts: [[0.25, 0.75]] * len(texts), "a film", target=0)
    for given in table, table.to_pandas():
        assert planted.show(given).texts[0].heading == "Predicted: 1 (probability 0.750). Explained: 0 (0.250)."


def test_a_table_of_the_release_is_shown():
    file = next(ROOT.glob("tests/stored/format-1-studies/results/attributions/**/gradient-*.parquet"))
    assert planted.show(file).texts[0].maps[0].largest > 0


def test_the_command_prints_and_writes_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in stock("bert"):
        part.save_pretrained("m")
    options = ["--model", "m", "--target", "good", "--against", "bad", "--out", "a.parquet", "--out", "a.html"]
    printed = CliRunner().invoke(app, ["explain", *options, "[bold]a \x1b[2J film"], catch_exceptions=False).output
    assert "[bold]a \ufffd[2J film" in printed
    assert "Explained: good against bad" in printed
    cut = CliRunner().invoke(app, ["explain", "--model", "m", TEXTS[-1]], catch_exceptions=False).output
    assert "dull [the model reads up to here] dull" in " ".join(cut.split())
    assert View(pq.read_table("a.parquet"))._repr_html_().strip() in (tmp_path / "a.html").read_text()


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import planted; print(set(sys.modules) - before - {'planted'})"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "torch" not in imported
    assert "planted." not in imported
