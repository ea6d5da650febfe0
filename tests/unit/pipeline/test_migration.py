"""Converting what release 790311b stored. Its run `shortcuts` has a user's own method, in shards that are merged."""

import shutil
from pathlib import Path

import pytest
from experiments import ROOT

from planted.config.load import check_config, read_settings
from planted.pipeline.migration import migrate
from planted.pipeline.plan import make_plan
from planted.store.files import read_record, read_table


@pytest.fixture(autouse=True)
def in_stored_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "stored" / "format-1-studies", tmp_path / "copy"))


def plan():
    return make_plan(check_config(read_settings(Path("shortcuts.yaml"))))


def missing_outputs():
    return [name for name, job in plan().jobs.items() if not job.is_stamp and not job.path.exists()]


def test_tables_get_their_new_names_and_records_and_keep_their_rows_and_dates():
    missing, jobs = missing_outputs(), plan().jobs
    new_names = migrate(plan())
    assert sorted(new_names.values()) == sorted(missing)
    assert len(new_names) == 6
    assert missing_outputs() == []
    for old_name, new_name in new_names.items():
        original, job = Path("results", old_name), jobs[new_name]
        assert read_table(job.path).to_pylist() == read_table(original).to_pylist()
        assert read_record(job.path) == read_record(original) | {"settings": job.settings, "inputs": job.inputs}
        assert job.path.stat().st_mtime_ns == original.stat().st_mtime_ns


def test_it_happens_once():
    assert migrate(plan())
    assert migrate(plan()) == {}


def test_the_tables_of_a_method_that_was_edited_since_are_not_converted():
    Path("mine.py").write_text("def by_id(example):\n    return [0] * len(example.input_ids)\n")
    assert migrate(plan()) == {}


def test_a_damaged_table_is_left_to_be_made_again():
    [damaged] = Path("results").glob("attributions/**/own-mine-by_id.from0-*.parquet")
    damaged.write_bytes(b"damaged")
    migrate(plan())
    [missing] = missing_outputs()
    assert "/own-mine-by_id.from0-" in missing
