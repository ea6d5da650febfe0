import json
from pathlib import Path

import pytest
from experiments import ROOT, bundled, tiny, write_corpus

from planted.config.load import check_config, read_settings
from planted.pipeline import resources
from planted.pipeline.plan import make_plan


def test_requests_follow_the_model_the_data_and_the_attempt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv", 10)
    plan = make_plan(check_config(tiny(models=[{"name": "m", "pretrained": "org/model"}])))
    job = next(job for job in plan.jobs.values() if job.rule == "train")

    def request(megabytes, rows, attempt=1):
        for name in "source", "corpus":
            job.input(name).mkdir(parents=True, exist_ok=True)
        with (job.input("source") / "model.safetensors").open("wb") as file:
            file.truncate(megabytes * 2**20)
        (job.input("corpus") / "artifact.json").write_text(json.dumps({"sizes": {"train": rows}}))
        return resources.mem_mb(job, attempt), resources.runtime(job, attempt, on_gpu=True)

    memory, minutes = request(17, 10_000)
    assert request(17, 10_000, attempt=2) == (2 * memory, 2 * minutes)
    for more_memory, more_minutes in request(440, 10_000), request(17, 1_000_000):
        assert more_memory > 1.5 * memory
        assert more_minutes > 1.5 * minutes


def test_estimates_follow_the_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv", 10)
    methods = ["grad-l2-logit", "occlusion-unk-logit", "ig-zero-100-logit", "sig-zero-100-logit"]
    chat = {"study": "reasoning", "reasoning": {"source": "chat"}, "models": [{"name": "m", "pretrained": "org/model"}]}
    found = {}
    for config in tiny(methods=methods), chat:
        for job in make_plan(check_config(config)).jobs.values():
            name = job.settings.get("metric") or job.settings.get("methods", [job.rule])[0]
            found[name] = resources.seconds(job, on_gpu=False), resources.mem_mb(job, 1)
    for names in methods, ["length", "early_answering", "paraphrasing", "cc_shap"]:
        assert sorted(names, key=lambda name: found[name][0]) == names
    assert found["length"][1] < found["cc_shap"][1] < found["fur"][1]


def test_training_on_data_that_is_yet_to_be_made_outweighs_its_evaluation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = make_plan(check_config(bundled("guided-images", seeds=[0]))).jobs.values()
    train, measure = (
        [resources.seconds(job, on_gpu=False) for job in jobs if job.rule == rule] for rule in ("train", "measure")
    )
    assert max(measure) < min(train)


@pytest.mark.parametrize("name", [file.stem for file in sorted(ROOT.glob("tests/stored/format-1-studies/*.yaml"))])
def test_every_stage_has_an_estimate(name, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored" / "format-1-studies")
    for job in make_plan(check_config(read_settings(Path(f"{name}.yaml")))).jobs.values():
        assert 10 <= resources.runtime(job, 1, on_gpu=True) <= resources.runtime(job, 1, on_gpu=False) <= 360
        assert 1500 <= resources.mem_mb(job, 1) < 8000
