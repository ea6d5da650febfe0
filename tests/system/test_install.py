"""The wheel and a git URL each give a working `planted run`. The libraries are borrowed from this environment."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml
from experiments import ROOT, call, jobs, report, tiny, write_corpus

PARTS = [
    "src",
    "envs",
    "profiles",
    "rules",
    "workflow",
    "Snakefile",
    "config.yaml",
    "pyproject.toml",
    "README.md",
    "LICENSE",
]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_planted_runs_from_any_folder(source, tmp_path):
    clone, venv, work = (tmp_path / name for name in ("clone", "venv", "work"))
    clone.mkdir()
    work.mkdir()
    for part in PARTS:
        (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, clone / part)
    if source == "wheel":
        call([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path], clone)
        [target] = tmp_path.glob("*.whl")
    else:
        for step in "init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test":
            call(["git", *step.split()], clone)
        target = f"git+{clone.as_uri()}"
    call([sys.executable, "-m", "venv", "--without-pip", venv], tmp_path)
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    call([venv / "bin" / "python", "-m", "pip", "install", *options, target], tmp_path)
    shutil.rmtree(clone)
    where = call([venv / "bin" / "python", "-c", "import planted; print(planted.__file__)"], work)
    assert Path(where.strip()).is_relative_to(venv)

    assert jobs(call([venv / "bin" / "planted", "run", "--dry-run"], work))["train"] == 8
    write_corpus(work / "toy.csv")
    (work / "my.yaml").write_text(yaml.safe_dump(tiny(methods=["gxi-logit"])))
    assert "Report: results/reports/tiny/index.html" in call([venv / "bin" / "planted", "run", "my.yaml"], work)
    assert (report(work) / "index.html").exists()
