"""The tutorial, as a new user meets it: a wheel, with what pip resolves for it, outside the checkout."""

import json
import shutil
import sys

from experiments import ROOT, call


def test_the_tutorial_runs_and_the_repair_passes_the_gate(tmp_path):
    call([sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path], ROOT)
    call([sys.executable, "-m", "venv", "venv"], tmp_path)
    tools = tmp_path / "venv" / "bin"
    call([tools / "pip", "install", "--quiet", *tmp_path.glob("*.whl"), "nbclient", "ipykernel"], tmp_path)
    shutil.copy(ROOT / "docs" / "tutorial.ipynb", tmp_path)
    call(["bash", "-c", ". venv/bin/activate && jupyter execute --inplace tutorial.ipynb"], tmp_path, timeout=3600)
    cells = json.loads((tmp_path / "tutorial.ipynb").read_text())["cells"]
    printed = "".join(line for cell in cells for each in cell.get("outputs", ()) for line in each.get("text", ()))
    for said in "The repair cut the reliance", "my-classifier: exit status 3", "mended/model: exit status 0":
        assert said in printed
