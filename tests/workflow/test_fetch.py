import json

import pyarrow as pa
import pyarrow.parquet as pq
from experiments import tiny

from planted.config.load import check_config
from planted.data.rows import read_rows
from planted.pipeline.plan import make_plan
from planted.stages import corpus, fetch
from planted.store.files import read_record


def test_a_data_set_loads_through_datasets_with_its_class_names(tmp_path, monkeypatch):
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
