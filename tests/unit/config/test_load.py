import pytest
import yaml
from experiments import LSTM, ROOT, planted, tiny

from planted.config.load import check_config, read_settings
from planted.config.schema import DEFAULT_METHODS
from planted.errors import PlantedError
from planted.pipeline.plan import make_plan
from planted.store.files import write_json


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


def test_the_default_config_and_the_models_defaults_agree():
    assert check_config(read_settings(ROOT / "workflow/experiments/protocol.yaml")).methods == sorted(DEFAULT_METHODS)
    default = read_settings(ROOT / "config.yaml")
    assert check_config(default) == check_config(
        {key: default[key] for key in ("datasets", "models", "battery", "examples")}
    )


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_conda_environments_pin_what_the_lock_file_pins(name):
    locked = (ROOT / "envs" / "requirements.lock").read_text().lower().replace("_", "-").splitlines()
    assert set(yaml.safe_load((ROOT / "envs" / f"{name}.yaml").read_text())["dependencies"][-1]["pip"]) <= set(locked)


@pytest.mark.parametrize("options", [["--configfile", "my.yaml"], ["--cores", "1", "my.yaml"]])
def test_a_config_in_the_wrong_place_is_not_ignored(options, tmp_path):
    assert "Give the config first" in planted(tmp_path, "run", "--dry-run", *options, ok=False)


def test_the_copy_that_snakemake_reads_keeps_emoji(tmp_path):
    write_json(tmp_path / "config.json", {"tokens": ["👍"]})
    assert read_settings(tmp_path / "config.json") == {"tokens": ["👍"]}
