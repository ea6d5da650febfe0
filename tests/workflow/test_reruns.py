"""What a change reruns, on the real workflow."""

import os
import shutil

import pytest
from experiments import (
    LSTM,
    all_scores,
    jobs,
    manifest,
    planted,
    reinstall,
    report,
    snakemake,
    table,
    tiny,
    write_corpus,
)

END = {"score": 1, "report": 1}
RUN = {"verify": 1, "explain": 2, **END}
EVERYTHING = {"corpus": 1, "plant": 1, "train": 2, **RUN}
BASE = tiny()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reruns")
    write_corpus(folder / "toy.csv")
    write_corpus(folder / "other.csv", 100)
    assert jobs(snakemake(folder, BASE)) == EVERYTHING
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def would_run(folder, config, *options, **process):
    return jobs(snakemake(folder, config, "--dry-run", *options, **process))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"methods": BASE["methods"][::-1], "models": [dict(reversed(LSTM.items()))], "seeds": [0]}, {}),
        ({"methods": [*BASE["methods"], "lime-unk-10"]}, {"explain": 1, **END}),
        ({"methods": ["grad-l1-prob", "random"]}, {"explain": 1, **END}),
        ({"methods": BASE["methods"][:2]}, END),
        ({"models": [LSTM, LSTM | {"name": "wider", "hidden_size": 9}]}, {"train": 2, **RUN}),
        ({"shortcuts": [*BASE["shortcuts"], "ordered_pair"]}, {"plant": 1, "train": 1, **RUN}),
        ({"datasets": [*BASE["datasets"], {"name": "other", "path": "other.csv"}]}, EVERYTHING),
        ({"seeds": [1, 0]}, {"plant": 1, "train": 2, **RUN}),
        ({"models": [LSTM | {"learning_rate": 0.01}]}, {"train": 2, **RUN}),
        ({"name": "another", "level": "word"}, END),
    ],
)
def test_a_change_of_config(change, expected, folder):
    assert would_run(folder, BASE | change) == expected


def test_a_data_file_counts_by_its_content(folder):
    data = folder / "toy.csv"
    stamp, text = data.stat(), data.read_bytes()
    data.write_bytes(text)
    assert would_run(folder, BASE) == {}
    data.write_bytes(text.replace(b"film", b"flim", 1))
    os.utime(data, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert would_run(folder, BASE) == EVERYTHING


@pytest.mark.parametrize(
    ("file", "line", "expected"),
    [
        ("models/training/trainer.py", "# a comment", {}),
        ("report/templates/style.css", "p {}", {"report": 1}),
        ("metrics/ranking.py", "EDITED = 1", END),
        ("methods/tokens/gradient.py", "EDITED = 1", {"explain": 1, **END}),
        ("models/training/trainer.py", "EDITED = 1", {"train": 2, **RUN}),
        ("data/labels.py", "EDITED = 1", EVERYTHING),
    ],
)
def test_a_change_of_code(file, line, expected, folder):
    assert would_run(folder, BASE, **reinstall(folder, (file, line))) == expected


def test_touch_keeps_finished_results_across_an_upgrade(folder):
    upgraded = reinstall(folder, ("models/training/trainer.py", "EDITED = 1"))
    snakemake(folder, BASE, "--touch", **upgraded)
    assert would_run(folder, BASE, **upgraded) == {}


def test_going_back_costs_only_the_report_and_clean_frees_the_rest(folder):
    before = table(folder, "shortcuts")
    assert jobs(snakemake(folder, BASE | {"seeds": [0, 1]})) == {"plant": 1, "train": 2, **RUN}
    assert {row["seed"] for row in table(folder, "shortcuts")} == {None, 0, 1}
    assert would_run(folder, BASE) == END
    shutil.rmtree(folder / ".snakemake")
    assert would_run(folder, BASE | {"examples": 31}) == {"explain": 2, **END}
    shutil.copytree(report(folder), report(folder, "kept"))
    assert jobs(snakemake(folder, BASE)) == END
    assert table(folder, "shortcuts") == before

    assert planted(folder, "clean").startswith("0 unused")
    shutil.rmtree(report(folder, "kept"))
    (folder / "results" / "checkpoints" / "notes.txt").write_text("mine")
    assert "6 unused" in planted(folder, "clean", "--dry-run")
    assert "Nothing was removed" in planted(folder, "clean", input="n\n")
    assert "6 unused" in planted(folder, "clean", input="y\n")
    assert not list(folder.glob("results/**/seed1*"))
    assert all(
        (folder / "results" / name).exists() for name in [*manifest(folder)["artifacts"], "checkpoints/notes.txt"]
    )
    assert would_run(folder, BASE) == {}


@pytest.mark.real_processes  # so that the two runs also differ in their hash seeds
def test_scores_depend_neither_on_cores_nor_on_shards(finished, tmp_path):
    write_corpus(tmp_path / "toy.csv")
    assert jobs(snakemake(tmp_path, BASE | {"shard_examples": 25}, "--cores", "1"))["merge"] == 2
    assert all_scores(tmp_path) == all_scores(finished)
    assert table(tmp_path, "shortcuts") == table(finished, "shortcuts")


def test_fewer_cores_than_threads_are_refused(folder):
    assert "Raise --cores or lower 'threads'" in snakemake(folder, BASE | {"threads": 3}, ok=False)


def test_a_report_that_was_edited_is_not_replaced(folder):
    page = report(folder) / "index.html"
    page.write_text(edited := page.read_text() + "<p>My note")
    assert "index.html has changed" in snakemake(folder, BASE, "--forcerun", "score", ok=False)
    assert page.read_text() == edited
