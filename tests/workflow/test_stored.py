"""What a release has stored must open in every later one.

Never regenerate tests/stored. Add a folder for a new format.
"""

import json

import numpy as np
import pytest
from experiments import ROOT

import planted
from planted.config.load import check_config, read_settings
from planted.data.rows import read_rows
from planted.pipeline.plan import make_plan
from planted.store.files import check_folder, read_table

FOLDER = ROOT / "tests" / "stored" / "format-1"
RESULTS = FOLDER / "results"
MANIFEST = json.loads((RESULTS / "reports" / "tiny" / "manifest.json").read_text())


def test_the_same_config_still_names_the_same_artifacts(monkeypatch):
    monkeypatch.chdir(FOLDER)
    plan = make_plan(check_config(read_settings(FOLDER / "my.yaml")))
    assert sorted(name for name in plan.jobs if ".stamp" not in name) == MANIFEST["artifacts"]


@pytest.mark.parametrize("name", MANIFEST["artifacts"])
def test_every_artifact_opens(name):
    path = RESULTS / name
    assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).num_rows


def test_the_stored_checkpoint_and_split_give_the_stored_scores():
    [run] = MANIFEST["runs"]
    texts = [row.texts for row in read_rows(RESULTS / run["split"] / "test.parquet")[:10]]
    stored = read_table(RESULTS / run["attributions"][0])["scores"].to_pylist()
    fresh = planted.explain(RESULTS / run["checkpoint"], texts, ["gxi-logit"], "fp32")["scores"].to_pylist()
    np.testing.assert_allclose(np.concatenate(fresh), np.concatenate(stored), atol=1e-4)
