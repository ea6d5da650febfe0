import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
from experiments import tiny

from planted.config.load import check_config
from planted.data.rows import read_rows
from planted.pipeline.plan import make_plan
from planted.stages import corpus, fetch
from planted.store.files import read_record


def test_a_data_set_loads_through_datasets_with_its_class_names_and_then_offline(tmp_path, monkeypatch):
    """`load_dataset` takes a folder as it takes a hub name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "hub").mkdir()
    features = {
        "sentence": {"dtype": "string", "_type": "Value"},
        "label": {"names": ["yes", "no"], "_type": "ClassLabel"},
    }
    for split, labels in {"train": [0, 1] * 10 + [-1], "validation": [0, 1, 1], "test": [-1] * 4}.items():
        rows = pa.table({"sentence": [f"{split} {label} {at}" for at, label in enumerate(labels)], "label": labels})
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        pq.write_table(rows.replace_schema_metadata(metadata), tmp_path / "hub" / f"{split}.parquet")
    plan = make_plan(check_config(tiny(datasets=[{"name": "d", "hub": "hub"}])))
    first, second = list(plan.jobs.values())[:2]
    fetch.dataset(first)
    corpus.plain(second)
    record = read_record(second.path)
    assert (record["labels"], record["summary"]["dropped"]) == (["yes", "no"], {"no label": 5})
    test = sorted((row.texts[0], row.label) for row in read_rows(second.path / "test.parquet"))
    assert test == [("validation 0 0", 0), ("validation 1 1", 1), ("validation 1 2", 1)]

    # With the folder gone, its name is a hub name, of which the cache has a copy.
    shutil.rmtree(tmp_path / "hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    offline, *_ = make_plan(check_config(tiny(datasets=[{"name": "d", "hub": "hub"}]))).jobs.values()
    assert offline.path != first.path
    fetch.dataset(offline)
    assert pq.read_table(offline.path / "train.parquet") == pq.read_table(first.path / "train.parquet")


def test_a_model_is_fetched_at_one_commit_with_one_kind_of_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (snapshot := tmp_path / "abc123").mkdir()
    listed, asked = ["config.json", "model.safetensors", "pytorch_model.bin", "vocab.txt", "onnx/config.json"], []

    def download(name, file, revision):
        asked.append(revision)
        (snapshot / file).write_text(file)
        return snapshot / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name, revision: listed)
    plan = make_plan(
        check_config(
            tiny(datasets=[{"name": "d", "builtin": "rotten_tomatoes"}], models=[{"name": "m", "pretrained": "a/b"}])
        )
    )
    fetch.model(job := next(job for job in plan.jobs.values() if job.rule == "fetch"))
    assert sorted(read_record(job.path)["files"]) == ["config.json", "model.safetensors", "vocab.txt"]
    assert set(asked[1:]) == {"abc123"}
