"""Run by `make test-snakemake`. It needs a package index."""

import os
import sys
import tomllib

import pytest
from experiments import ROOT, call, jobs, snakemake, table, tiny, write_corpus
from packaging.requirements import Requirement

DEPENDENCIES = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
[ALLOWED] = [each for each in DEPENDENCIES if each.name == "snakemake"]
[LEAST] = [bound.version for bound in ALLOWED.specifier if bound.operator == ">="]
SNAKEFILE = """
include: "{root}/Snakefile"

onstart:
    flow.start()
    print("limiter:", workflow.scheduler.job_rate_limiter and workflow.scheduler.job_rate_limiter.max_jobs)
"""


@pytest.mark.parametrize("wanted", [f"snakemake=={LEAST}", str(ALLOWED)], ids=["oldest", "newest"])
def test_the_adapter_works(wanted, tmp_path, monkeypatch):
    call([sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "site", wanted], tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    assert str(tmp_path) in call([sys.executable, "-c", "import snakemake; print(snakemake.__file__)"], tmp_path)
    write_corpus(tmp_path / "toy.csv")
    (tmp_path / "Snakefile").write_text(SNAKEFILE.format(root=ROOT))
    (tmp_path / "envs").symlink_to(ROOT / "envs")
    options = ["--workflow-profile", ROOT / "profiles" / "default", "all"]  # an included file sets no default target
    assert "limiter: None" in snakemake(tmp_path, tiny(), *options, root=tmp_path)
    assert table(tmp_path, "ranking")
    assert jobs(snakemake(tmp_path, tiny())) == {}
    options += ["--forcerun", "report", "--max-jobs-per-timespan", "7/1s"]
    assert "limiter: 7" in snakemake(tmp_path, tiny(), *options, root=tmp_path)

    next(tmp_path.glob("results/reports/tiny/.stamp-*.report")).write_text("from older code")
    output = snakemake(tmp_path, tiny())
    assert jobs(output) == {"report": 1}
    assert "steps (" not in output
    (tmp_path / "mine.py").write_text("def faulty(example): return []")
    assert snakemake(tmp_path, tiny(methods=["mine:faulty"]), "--retries", "2", ok=False).count("FAILED") == 1
