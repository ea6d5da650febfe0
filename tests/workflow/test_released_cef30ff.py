"""What release cef30ff offered and stored must work in every later one.

tests/stored/cef30ff holds what its `commands.sh` wrote, and `surface.json`, that release's flags and calls. Never
regenerate them. Their texts and labels are rule-made.
"""

import inspect
import json
import shlex
import shutil
from operator import itemgetter

import pytest
import typer
from experiments import ROOT, in_process
from experiments import planted as command

import planted
from planted.auditing.result import read_baseline
from planted.cli.main import app
from planted.config.load import check_config, read_settings
from planted.pipeline.plan import make_plan
from planted.repairing.result import RepairResult
from planted.store.files import check_folder, read_table

STORED = ROOT / "tests" / "stored" / "cef30ff"
SURFACE = json.loads((STORED / "surface.json").read_text())
MANIFESTS = {file.parent.name: json.loads(file.read_text()) for file in STORED.glob("results/reports/*/manifest.json")}
COMMANDS = [shlex.split(line)[1:] for line in (STORED / "commands.sh").read_text().splitlines()[1:]]
NOW_SET_BY_THE_BUDGET = {("audit", "examples"), ("audit", "trials")}
NOW_SET_BY_THE_BUDGET |= {("compare", size) for size in ("seeds", "examples", "words", "lessons", "trials")}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    return tmp_path / "copy"


def stored_json(name):
    return json.loads((STORED / name).read_text())


def test_its_flags_and_calls_are_still_there():
    commands = typer.main.get_command(app).commands
    for name, flags in SURFACE["flags"].items():
        assert set(flags) <= {flag for parameter in commands[name].params for flag in parameter.opts}
    for name, released in SURFACE["calls"].items():
        now = inspect.signature(getattr(planted, name)).parameters
        positional = [key for key, parameter in released.items() if parameter["kind"] == "POSITIONAL_OR_KEYWORD"]
        assert list(now)[: len(positional)] == positional
        for key, parameter in released.items():
            if "default" in parameter and (name, key) not in (*NOW_SET_BY_THE_BUDGET, ("explain", "methods")):
                assert json.loads(json.dumps(now[key].default)) == parameter["default"], (name, key)


def test_every_artifact_and_table_opens():
    for manifest in MANIFESTS.values():
        for path in (STORED / "results" / name for name in manifest["artifacts"]):
            assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).column_names
    findings = stored_json("audit/audit.json")["findings"]
    assert read_table(STORED / "audit/findings.parquet", list(findings[0])).to_pylist() == findings
    for finding, stored in zip(read_baseline(STORED / "audit"), findings, strict=True):
        assert finding.model_dump(include=stored.keys()) == stored
    assert (
        RepairResult(read_table(STORED / "mended/reliance.parquet")).summary
        == stored_json("mended/repair.json")["summary"]
    )
    assert planted.show(STORED / "why.parquet").texts[0].heading == "Predicted: bad (probability 0.998)."


def test_the_battery_keeps_its_names_and_its_verdict(folder, monkeypatch):
    settings = read_settings(folder / "battery.yaml")
    names = [name for name in make_plan(check_config(settings)).jobs if ".stamp" not in name]
    assert sorted(names) == MANIFESTS["battery"]["artifacts"]
    shutil.rmtree("results/reports/battery")
    in_process(folder, settings, monkeypatch)
    for name in "shortcuts", "ranking", "verification", "controls":
        stored = read_table(STORED / f"results/reports/battery/{name}.parquet")
        fresh = read_table(folder / f"results/reports/battery/{name}.parquet", stored.column_names)
        if name == "ranking":  # the release's upper bounds made no allowance for skewness
            highs = zip(fresh["gap_high"].to_pylist(), stored["gap_high"].to_pylist(), strict=True)
            assert all(old <= new <= old + 0.05 for new, old in highs)
            fresh, stored = fresh.drop_columns("gap_high"), stored.drop_columns("gap_high")
        assert fresh.to_pylist() == [pytest.approx(row, nan_ok=True) for row in stored.to_pylist()]


def test_its_verdict_and_its_repaired_model_serve(folder):
    [row] = planted.explain("mended/model", "a good film", STORED / "results/reports/battery").to_pylist()
    assert (row["method"], row["predicted_name"]) == ("lime-erase-200", "good")


def test_its_commands_run_into_its_own_folders_and_lose_nothing(folder):
    _, _, _, audit, repair, explain = COMMANDS
    assert "Gate passed" in command(folder, *audit)
    figures_of = itemgetter("family", "cue", "label", "status", "effect")
    fresh = json.loads((folder / "audit/audit.json").read_text())["findings"]
    stored = stored_json("audit/audit.json")["findings"]
    assert sorted(map(figures_of, fresh)) == list(map(pytest.approx, sorted(map(figures_of, stored))))
    command(folder, *repair)
    assert "train" not in command(folder, *repair).split()
    command(folder, *explain)
    fresh, stored = (read_table(each / "why.parquet")["scores"].to_pylist() for each in (folder, STORED))
    assert fresh == [pytest.approx(scores, abs=1e-4) for scores in stored]
    for name in "audit/index.html", "audit/audit.json", "mended/repair.json", "mended/model/model.safetensors":
        out, _, file = name.partition("/")
        assert (folder / out / "previous" / file).read_bytes() == (STORED / name).read_bytes()
    assert (folder / "why-previous.html").read_bytes() == (STORED / "why.html").read_bytes()


def test_a_model_card_in_its_repaired_folder_is_kept(folder):
    (folder / "mended/model/README.md").write_text("my model card")
    assert "README.md would be lost" in command(folder, *COMMANDS[4], ok=False)
