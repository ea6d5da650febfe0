"""What release 790311b offered and stored must work in every later one.

tests/stored/format-1-studies holds a tiny run of each study and an audit, made by that release, and `surface.json`, its
commands and config keys. Never regenerate them. Their texts and labels are rule-made.
"""

import inspect
import json
import shutil
import sys

import pytest
import typer
from experiments import ROOT, in_process, jobs, planted

from planted import explain
from planted.cli.main import app
from planted.config.load import check_config, read_settings
from planted.config.schema import Config
from planted.pipeline.bundled import find_config
from planted.pipeline.migration import migrate
from planted.pipeline.plan import make_plan
from planted.store.files import check_folder, read_table

STORED = ROOT / "tests" / "stored" / "format-1-studies"
SURFACE = json.loads((STORED / "surface.json").read_text())
MANIFESTS = {file.parent.name: json.loads(file.read_text()) for file in STORED.glob("results/reports/*/manifest.json")}
[STORED_AUDIT] = [MANIFESTS.pop(name) for name in [*MANIFESTS] if name.startswith("audit")]
WITH_DELETED_RULES = ("interactions", "reasoning")  # the `pair` rule, and the reasoner that was not hidden
AUDIT = ["audit", "--model", "inputs/bert", "--data", "inputs/toy.csv", "--out", "audit", "--trials", "20"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    yield tmp_path / "copy"
    sys.modules.pop("mine", None)


def settings_of(name):
    return read_settings(STORED / f"{name}.yaml")


def migrated(name):
    """Converts the stored run, as `planted run` would, and returns each converted table's new name by its old one."""
    return migrate(make_plan(check_config(settings_of(name))))


def weights(folder):
    return {
        file: (file.stat().st_ino, file.read_bytes()) for file in folder.glob("results/checkpoints/**/*.safetensors")
    }


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)]
    return [value]


def comparable(row):
    """The release had no `lead_over_guessing`, and its AUPRC took e-SNLI's unmarked premises for misses."""
    metric = row.get("metric")
    return metric not in ("seconds", "lead_over_guessing") and (row.get("dataset"), metric) != ("esnli", "auprc")


def assert_holds(folder, name, new_name=None):
    """The stored table's columns, types and values, in the table that was made anew."""
    stored = read_table(STORED / name)
    if str(name).endswith("ranking.parquet"):  # the release named a winner on one seed
        stored = stored.drop_columns(["gap_low", "gap_high", "standing"])
    fresh = read_table(folder / (new_name or name), stored.column_names)
    assert fresh.schema.types == stored.schema.types, name
    fresh, stored = (
        leaves([row | {"seconds": 0} for row in table.to_pylist() if comparable(row)]) for table in (fresh, stored)
    )
    assert fresh == pytest.approx(stored, abs=1e-3, nan_ok=True), name


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    for name, flags in SURFACE["flags"].items():
        assert set(flags) <= {flag for parameter in commands[name].params for flag in parameter.opts}


def test_config_keys_with_their_defaults_and_choices():
    schema = Config.model_json_schema()
    sections = {"Config": schema, **schema["$defs"]}
    for section, keys in SURFACE["config"].items():
        assert set(sections[section].get("required", ())) <= {key for key in keys if "default" not in keys[key]}
        for key, released in keys.items():
            now = sections[section]["properties"][key]
            assert set(released["choices"]) <= set(leaves(now))
            if key == "retries":  # the release gave up within seconds
                assert now["default"] >= released["default"]
            elif not isinstance(released.get("default"), dict | list):
                assert now.get("default") == released.get("default")


def test_bundled_experiments_and_the_python_call():
    for name in SURFACE["experiments"]:
        assert check_config(read_settings(find_config(name))).name == name
    parameters = inspect.signature(explain).parameters
    assert list(parameters)[:4] == ["model", "texts", "methods", "precision"]
    assert {"seed", "device"} <= set(parameters)
    assert set(SURFACE["explain"]) <= set(explain(STORED / "inputs" / "bert", "a film", "random").column_names)


@pytest.mark.parametrize(("name", "kind"), [("shortcuts", "example"), ("spanex", "pair"), ("bonafide", "chain")])
def test_what_a_users_method_is_given(name, kind, folder, monkeypatch):
    result = {"example": "given.input_ids", "pair": "[[0] * given.shape[1]] * given.shape[0]", "chain": "0"}[kind]
    code = f"def look(given):\n    open('seen', 'w').write(' '.join(dir(given)))\n    return {result}\n"
    (folder / "mine.py").write_text(code)
    in_process(folder, settings_of(name) | {"methods": ["mine:look"]}, monkeypatch)
    assert set(SURFACE["given"][kind]) <= set((folder / "seen").read_text().split())


@pytest.mark.parametrize("name", WITH_DELETED_RULES)
def test_a_stored_run_of_a_deleted_rule_opens_whole(name):
    for path in (STORED / "results" / artifact for artifact in MANIFESTS[name]["artifacts"]):
        assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).column_names
    tables = list(STORED.glob(f"results/reports/{name}/*.parquet"))
    assert tables
    assert all(read_table(table).column_names for table in tables)


@pytest.mark.parametrize("name", sorted(MANIFESTS.keys() - set(WITH_DELETED_RULES)))
def test_a_stored_run_keeps_its_names_opens_and_scores_as_it_did(name, folder, monkeypatch):
    before = weights(folder)
    new_names = migrated(name)
    assert all("own-mine" in table or "/perturbed-" in table for table in new_names)  # made with the user's method
    artifacts = sorted(new_names.get(artifact, artifact) for artifact in MANIFESTS[name]["artifacts"])
    assert sorted(job for job in make_plan(check_config(settings_of(name))).jobs if ".stamp" not in job) == artifacts
    for path in (folder / "results" / artifact for artifact in artifacts):
        assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).column_names
    report = f"results/reports/{name}"
    shutil.rmtree(report)
    in_process(folder, settings_of(name), monkeypatch)
    for file in STORED.glob(f"{report}/*.parquet"):
        assert_holds(folder, file.relative_to(STORED))
    assert (folder / report / "index.html").exists()
    assert weights(folder) == before


@pytest.mark.parametrize("name", sorted(MANIFESTS.keys() - set(WITH_DELETED_RULES)))
def test_a_stored_report_is_set_aside_whole_when_its_experiment_runs_again(name, folder):
    stored_report, report = (root / "results" / "reports" / name for root in (STORED, folder))
    planted(folder, "run", f"{name}.yaml")
    for file in stored_report.rglob("[!.]*.*"):
        assert (report / "previous" / file.relative_to(stored_report)).read_bytes() == file.read_bytes()
    assert (report / "index.html").exists()


@pytest.mark.parametrize("name", ["metric-validity", "rationales", "guided-images", "bonafide"])
def test_the_stored_models_give_the_stored_measurements(name, folder, monkeypatch):
    new_names = migrated(name)
    tables = {old: new_names.get(old, old) for old in MANIFESTS[name]["artifacts"] if old.endswith(".parquet")}
    for table in {*tables, *tables.values()}:
        (folder / "results" / table).unlink()
    in_process(folder, settings_of(name), monkeypatch)
    for old_name, new_name in tables.items():
        assert_holds(folder, f"results/{old_name}", f"results/{new_name}")


def test_the_upgrade_step_keeps_the_checkpoints(folder):
    (folder / ".snakemake").mkdir()
    shutil.move(folder / "snakemake-metadata", folder / ".snakemake" / "metadata")
    before = weights(folder)
    assert "Converted 6 table(s)" in planted(folder, "run", "shortcuts.yaml", "--touch")
    assert jobs(planted(folder, "run", "shortcuts.yaml", "--forcerun", "score")) == {"score": 1, "report": 1}
    assert weights(folder) == before
    assert_holds(folder, "results/reports/shortcuts/shortcuts.parquet")


def test_the_stored_audit_opens_and_its_command_gives_the_same_columns(folder):
    for path in (folder / "results" / artifact for artifact in STORED_AUDIT["artifacts"]):
        assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).column_names
    planted(folder, *AUDIT, "--budget", "200000")
    stored = read_table(STORED / "audit" / "audit.parquet").drop_columns("score")  # see the changelog
    assert read_table(folder / "audit" / "audit.parquet", stored.column_names).schema.types == stored.schema.types


def test_the_keys_of_the_protocol_on_the_default_name_two_fixes_that_work(tmp_path):
    options = ["-n", "--config", "shortcuts=[single_token]", "seeds=[0]"]
    refusal = planted(tmp_path, "run", "default", *options, ok=False)
    assert "`planted run protocol`" in refusal
    assert "`battery=false`" in refusal
    assert "Traceback" not in refusal
    assert jobs(planted(tmp_path, "run", "protocol", *options))["plant"] == 1
    assert jobs(planted(tmp_path, "run", "default", *options, "battery=false"))["plant"] == 1
