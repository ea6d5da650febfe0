"""Run by `make test-conda`. It builds the CPU environment, which takes minutes."""

import json
import shutil

import pytest
from experiments import manifest, snakemake, table, tiny, write_corpus
from toys import stock


@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_the_rules_run_in_the_conda_environment(tmp_path):
    write_corpus(tmp_path / "toy.csv")
    (tmp_path / "own.py").write_text(
        "import sys\ndef where(example):\n    print(sys.prefix)\n    return example.input_ids\n"
    )
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "bert")
    config = tiny(methods=["gxi-logit", "kernelshap-unk-8", "own:where"], device="cpu")
    config["models"] = [*config["models"], {"name": "bert", "pretrained": "bert", "max_epochs": 1}]
    snakemake(tmp_path, config, "--sdm", "conda")
    assert table(tmp_path, "ranking")
    for log in tmp_path.glob("results/logs/attributions/**/own-*.log"):
        assert str(tmp_path / ".snakemake" / "conda") in log.read_text()
    record = json.loads(
        (tmp_path / "results" / manifest(tmp_path)["runs"][0]["checkpoint"] / "artifact.json").read_text()
    )
    assert record["versions"]["torch"].startswith("2.13")
