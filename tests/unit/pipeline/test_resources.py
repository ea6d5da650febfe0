import json

from experiments import tiny, write_corpus

from planted.config.load import check_config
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
