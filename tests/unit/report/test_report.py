import csv
import io
import subprocess

from experiments import need

from planted.comparing.examples import _pieces
from planted.report import charts
from planted.report.exports import to_csv, to_latex


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers():
    cells = ["=1+1", "@SUM(A1)", "-cmd", "\t+1", 'a "b",\nc', -0.5]
    rows = list(csv.reader(io.StringIO(to_csv(["cell"], [{"cell": cell} for cell in cells]))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'@SUM(A1)", "'-cmd", "'\t+1", 'a "b",\nc', "-0.5"]


def test_any_text_compiles_in_latex(tmp_path):
    nasty = r"[a] \input{missing} 100% $x_1^2 & #3 ~ <b> }"
    (tmp_path / "table.tex").write_text(to_latex([(nasty, [[nasty, nasty]] * 3)]))
    subprocess.run([need("pdflatex"), "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "table.pdf").exists()


def test_every_shade_can_be_read():
    def luminance(colour):
        parts = [int(colour[start : start + 2], 16) / 255 for start in (1, 3, 5)]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    for share in range(101):
        low, high = sorted(map(luminance, charts.shade(share / 100)))
        assert high / low >= 4.5, share


def test_the_browser_shows_the_corpus_spelling_once():
    row = {
        "text": "so Plots 好",
        "text_pair": "Yes",
        "word_ids": [None, 0, 0, 1, 1, None, 2],
        "offsets": [(0, 0), (2, 7), (7, 8), (9, 10), (9, 10), (0, 0), (0, 3)],
        "segment_ids": [0, 0, 0, 0, 0, 0, 1],
    }
    assert [piece for _, piece in _pieces(row, "token")] == ["Plot", "s", "好", "", "Yes"]
    assert "".join(map("".join, _pieces(row, "word"))).split() == ["…", "Plots", "好", "‖", "Yes"]
