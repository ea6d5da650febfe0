import json
from pathlib import Path

import pytest
from experiments import tiny, write_corpus
from pydantic import create_model

from planted.config.load import check_config
from planted.config.parts import Dataset, Model, Shortcut, Verify
from planted.pipeline.plan import make_plan
from planted.store.files import RECORD, digest, write_json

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


def store(job, output, settings, **facts):
    """Leaves an artifact's record, as a run would have."""
    write_json(Path(job.results, output, RECORD), {"settings": settings, "inputs": job.inputs, **facts})


def clean_training(model):
    return next(job for name, job in planned(model).items() if "/clean/" in name)


def test_a_stored_model_whose_name_holds_a_default_is_found_with_or_without_it():
    job = clean_training(BARE)
    settings = job.settings | {"model": job.settings["model"] | {"learning_rate": 3e-3}}
    released = job.output[:-10] + digest([settings, job.inputs])
    store(job, released, settings)
    for model in BARE, BARE | {"learning_rate": 3e-3}:
        assert planned(model)[released].settings == settings
    assert released not in planned(BARE | {"learning_rate": 2e-3})


@pytest.mark.parametrize(("first", "second"), [({}, {"epochs": 20}), ({"epochs": 20}, {})])
def test_a_default_that_follows_from_the_corpus_trains_nothing_again(first, second):
    job = clean_training(BARE | first)
    store(job, job.inputs["corpus"], {}, sizes={"train": 100})
    assert clean_training(BARE | first).output == job.output  # so that unfinished training resumes
    store(job, job.output, job.settings)
    assert clean_training(BARE | second).output == job.output
    assert clean_training(BARE | {"epochs": 19}).output != job.output


@pytest.mark.parametrize(
    "section",
    [
        Dataset(name="toy", path="toy.csv", keep_variants=False),
        Model(**BARE),
        Shortcut(name="pair", kind="ordered_pair"),
        Verify(),
    ],
    ids=lambda section: type(section).__name__,
)
def test_a_new_key_renames_nothing_until_it_is_set(section):
    released = section.model_dump(exclude_none=True)
    later_release = create_model("Later", __base__=type(section), warmup=(int, 100))
    assert later_release(**released).hashed_settings() == released
    assert later_release(**released, warmup=5).hashed_settings() == released | {"warmup": 5}
