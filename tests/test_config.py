import subprocess
import sys

import pytest
import yaml
from experiments import LSTM, ROOT, jobs, planted, snakemake, tiny

from planted.cli.workflow import make_plan
from planted.config.load import check_config, read_settings
from planted.config.reference import generated
from planted.config.schema import DEFAULT_METHODS
from planted.errors import PlantedError
from planted.store.files import write_json
from planted.studies import paths


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exampels": 3}, "unknown key 'exampels'. Did you mean 'examples'"),
        (
            {"models": [LSTM | {"learningrate": 1}]},
            r"models\[0\]: unknown key 'learningrate'. Did you mean 'learning_rate'",
        ),
        ({"methods": ["ig-mask-50-logits"]}, "methods: unknown method .* Did you mean 'ig-mask-50-logit'"),
        ({"methods": ["lime-unk-0"]}, "unknown method"),
        ({"methods": ["qqq"]}, r"The forms are: grad-\{l1,l2,mean\}"),
        ({"shortcuts": ["ordered-pair"]}, r"shortcuts\[0\].kind: .* Did you mean 'ordered_pair'"),
        ({"precision": "fp16"}, "precision: 'fp16' is not valid"),
        ({"name": "../up"}, "cannot name a folder"),
        ({"seeds": [1, 1]}, "seed '1' is there 2 times"),
        ({"models": [LSTM, LSTM]}, "name 'lstm' is there 2 times"),
        ({"models": [{"name": "m"}]}, "either 'pretrained'"),
        ({"datasets": [{"name": "d", "path": "a", "hub": "b"}]}, "exactly one of"),
        ({"examples": 5000}, "raise the shortcut's 'test_examples'"),
        ({"examples": 0}, "examples: input should be greater"),
        ({"datasets": [{"name": "d", "path": "nowhere.csv"}]}, "no file nowhere.csv"),
        ({"models": [{"name": "m", "pretrained": "./no/where"}]}, "does not exist, and is no hub name"),
    ],
)
def test_a_mistake_is_named_with_its_fix(change, message):
    with pytest.raises(PlantedError, match=message):
        make_plan(check_config(tiny(**change)))


@pytest.mark.parametrize(
    ("text", "message"),
    [("seeds: [0]\nseeds: [1]", "line 2: the key 'seeds' is repeated"), ("a:\n\t- b", "line 2"), ("", "no 'key")],
)
def test_faulty_yaml_is_refused(text, message, tmp_path):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(PlantedError, match=message):
        read_settings(tmp_path / "my.yaml")


def test_a_users_config_inherits_nothing_and_fails_before_any_job(tmp_path):
    outputs = [snakemake(tmp_path, {"models": [LSTM]}, ok=False), planted(tmp_path, "run", "my.yaml", ok=False)]
    for output in outputs:
        assert "datasets: this key is required" in output
        assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_the_default_config_and_the_models_defaults_agree():
    assert check_config(read_settings(ROOT / "config.yaml")).methods == sorted(DEFAULT_METHODS)


def test_generated_files_are_current():
    for name, text in generated().items():
        assert (ROOT / name).read_text() == text, "run: make schema"


def test_planning_imports_nothing_heavy():
    code = "import sys, planted.cli.workflow; print({'torch', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_conda_environments_pin_what_the_lock_file_pins(name):
    locked = (ROOT / "envs" / "requirements.lock").read_text().lower().replace("_", "-").splitlines()
    assert set(yaml.safe_load((ROOT / "envs" / f"{name}.yaml").read_text())["dependencies"][-1]["pip"]) <= set(locked)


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


@pytest.mark.parametrize("options", [["--configfile", "my.yaml"], ["--cores", "1", "my.yaml"]])
def test_a_config_in_the_wrong_place_is_not_ignored(options, tmp_path):
    assert "Give the config first" in planted(tmp_path, "run", "--dry-run", *options, ok=False)


def test_the_copy_that_snakemake_reads_keeps_emoji(tmp_path):
    write_json(tmp_path / "config.json", {"tokens": ["👍"]})
    assert read_settings(tmp_path / "config.json") == {"tokens": ["👍"]}


def test_a_large_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "_LARGE", 1)
    reads, file = [], tmp_path / "vectors.txt"
    monkeypatch.setattr(paths, "file_digest", lambda path: reads.append(path) or path.read_text())
    for text in "a", "bb":
        file.write_text(text)
        assert [paths.remembered_digest(file), paths.remembered_digest(file)] == [text, text]
    assert len(reads) == 2
