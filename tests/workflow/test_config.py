from experiments import LSTM, jobs, planted, snakemake


def test_a_users_config_inherits_nothing_and_fails_before_any_job(tmp_path):
    outputs = [snakemake(tmp_path, {"models": [LSTM]}, ok=False), planted(tmp_path, "run", "my.yaml", ok=False)]
    for output in outputs:
        assert "datasets: this key is required" in output
        assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_a_large_grid_plans_each_job_once(tmp_path):
    outputs = ("logit", "prob")
    methods = [f"{name}-{output}" for name in ("grad-l1", "grad-l2", "grad-mean", "gxi") for output in outputs]
    methods += [
        f"ig-{start}-{steps}-{output}"
        for start in ("zero", "unk", "mask", "pad")
        for steps in (100, 1000)
        for output in outputs
    ]
    methods += [f"lime-{filler}-{samples}" for filler in ("unk", "mask", "erase") for samples in (100, 1000, 3000)]
    config = {
        "datasets": [{"name": name, "hub": f"org/{name}"} for name in "abc"],
        "models": [{"name": name, "pretrained": f"org/{name}"} for name in "wxyz"],
        "methods": [*methods, "random"],
        "seeds": list(range(5)),
    }
    expected = {"fetch": 7, "corpus": 3, "plant": 45, "train": 60 + 180, "verify": 180, "explain": 180 * 9}
    assert jobs(snakemake(tmp_path, config, "--dry-run")) == expected | {"score": 1, "report": 1}
