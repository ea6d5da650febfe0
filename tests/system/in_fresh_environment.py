"""The README and the tutorial as a new user meets them: installed by pip, outside the checkout."""

import json
import os
import re
import shutil
import sys
from importlib.metadata import version

import pytest
from experiments import ROOT, call

_BLOCK = re.compile(r"```sh\n((?:planted|MODEL=)[^`]*)```\n(?:```text\n([^`]*)```)?")


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    """The variables of a shell in a new virtual environment, which had its own torch before it got `planted`."""
    folder = tmp_path_factory.mktemp(request.param)
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        call([sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder], ROOT)
        [source] = folder.glob("*.whl")
    call([sys.executable, "-m", "venv", "venv"], folder)
    tools = folder / "venv" / "bin"
    call([tools / "pip", "install", "--quiet", f"torch=={version('torch').partition('+')[0]}"], folder)
    call([tools / "pip", "install", "--quiet", source, "nbclient", "ipykernel"], folder)
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return inherited | {"PATH": f"{tools}:{os.environ['PATH']}", "PLANTED_CACHE": str(folder / "cache")}


def test_the_readmes_story_prints_what_it_shows(environment, tmp_path):
    story = (ROOT / "README.md").read_text().partition("## A finding")[2].partition("\n## ")[0]
    blocks = _BLOCK.findall(story)
    assert len(blocks) >= 4
    [variable] = re.findall(r"(?m)^MODEL=.*", story)
    for commands, shown in blocks:
        printed = call(["bash", "-ec", f"{variable}\n{commands}"], tmp_path, env=environment, timeout=1800)
        for part in re.split(r"\n|\.\.\.", shown):
            assert " ".join(part.split()) in " ".join(printed.split())


def test_the_tutorial_runs_and_the_repair_passes_the_gate(environment, tmp_path):
    shutil.copy(ROOT / "docs" / "tutorial.ipynb", tmp_path)
    call(["bash", "-c", "jupyter execute --inplace tutorial.ipynb"], tmp_path, env=environment, timeout=3600)
    cells = json.loads((tmp_path / "tutorial.ipynb").read_text())["cells"]
    printed = "".join(line for cell in cells for each in cell.get("outputs", ()) for line in each.get("text", ()))
    for said in "relies on the rating", "original model passes: False", "repaired model passes: True":
        assert said in printed
