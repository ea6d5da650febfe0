import re

import pytest
from browser import opened
from experiments import LSTM, in_process, manifest, table, tiny, write_corpus

from planted.comparing import training
from planted.models.training import trainer


def test_epochs_and_checks_read_no_more_than_they_are_allowed(tmp_path, monkeypatch):
    epochs, batches = [], trainer._batches
    monkeypatch.setattr(trainer, "_batches", lambda *given: epochs.append(set(given[1])) or batches(*given))
    write_corpus(tmp_path / "toy.csv", rows=7000, extras=[f"n{number}" for number in range(7000)])
    config = tiny(models=[LSTM | {"epoch_rows": 160, "max_epochs": 2}], verify={"sample": 500}, methods=["random"])
    in_process(tmp_path, config, monkeypatch)
    assert [len(rows) for rows in epochs] == [160, 160, 320, 320]  # the clean model, and then the mixed one
    assert len(epochs[0] & epochs[1]) < 20
    [row] = table(tmp_path, "verification")
    assert (row["synthetic_examples"], row["original_examples"]) == (2000, 500)
    assert 0 < row["necessity_examples"] <= 500
    assert manifest(tmp_path)["config"]["verify"]["sample"] == 500


@pytest.mark.parametrize(("epoch_rows", "allowed", "epochs"), [(100, 0.04, 3), (100, 0.5, 1), (10_000, 0.04, 1)])
def test_fresh_rows_train_on_until_real_accuracy_is_near_the_clean_models(
    epoch_rows, allowed, epochs, tmp_path, monkeypatch
):
    lagging = iter([0.7, 0.85, 0.87, 0.9])

    def real_accuracy(model, rows, sample):
        assert sample == 500  # for the clean model too
        return lambda model: next(lagging) if "[#0]" in model.encoder.backend.get_vocab() else 0.9

    monkeypatch.setattr(training, "real_accuracy", real_accuracy)
    write_corpus(tmp_path / "toy.csv")
    model = LSTM | {"epoch_rows": epoch_rows, "epochs": 1, "max_epochs": 4}
    in_process(
        tmp_path,
        tiny(models=[model], verify={"accuracy": 0, "accuracy_loss": allowed, "sample": 500}, methods=["random"]),
        monkeypatch,
    )
    assert table(tmp_path, "verification")[0]["epochs"] == epochs


def test_the_report_owns_up_to_cut_probes_and_its_downloads_to_the_limits(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", extras=[" ".join([f"n{number}"] * 20) for number in range(50)])
    config = tiny(models=[LSTM | {"max_length": 16, "max_epochs": 2}], limits=[{"examples": 7, "methods": "random"}])
    config |= {"shortcuts": [{"kind": "single_token", "placebo": True}]}
    in_process(tmp_path, config | {"verify": {"accuracy": 0, "clean_gap": 1, "accuracy_loss": 1}}, monkeypatch)
    with opened(tmp_path) as page:
        assert "Up to 30 example(s) of a run were cut to max_length" in page.inner_text("#scores")
        for name in "precision.tex", "precision-toy-lstm.svg":
            with page.expect_download() as started:
                page.click(f"a[download='{name}']")
            assert sorted(re.findall(r"n = (\d+)", started.value.path().read_text())) == ["30", "30", "7"]
