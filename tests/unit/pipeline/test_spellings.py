import json

import pytest
from experiments import tiny, write_corpus

from planted.config.load import check_config
from planted.pipeline.plan import make_plan
from planted.store.files import digest

BARE = {"name": "lstm", "architecture": "lstm", "embeddings": "random"}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv", 10)


def planned(model):
    return {name: job for name, job in make_plan(check_config(tiny(models=[model]))).jobs.items() if not job.is_stamp}


def test_written_defaults_give_the_same_names(tmp_path):
    assert planned(BARE | {"learning_rate": "3e-3", "hidden_size": 64}).keys() == planned(BARE).keys()
    assert planned(BARE | {"learning_rate": 2e-3}).keys() != planned(BARE).keys()
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert" / "config.json").write_text(json.dumps({"hidden_size": 512}))
    bert = {"name": "bert", "pretrained": "bert"}
    assert planned(bert | {"learning_rate": 5e-4 / 8}).keys() == planned(bert).keys()
    assert planned(bert | {"learning_rate": 5e-4}).keys() != planned(bert).keys()


def test_a_name_from_format_1_is_found_under_either_spelling(tmp_path):
    job = next(job for name, job in planned(BARE).items() if "/clean/" in name)
    settings = job.settings | {"model": job.settings["model"] | {"learning_rate": 3e-3}}
    released = job.output[:-10] + digest([settings, job.inputs])
    (tmp_path / "results" / released).mkdir(parents=True)
    for model in BARE, BARE | {"learning_rate": 3e-3}:
        assert planned(model)[released].settings == settings
