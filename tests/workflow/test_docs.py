"""The docs: the guides' commands work, the links lead somewhere, and what is generated is current."""

import json
import os
import re
import runpy

import pyarrow.parquet as pq
import pytest
from erasers import write_eraser
from experiments import BIN, PYTHON, ROOT, call, manifest, report, table, write_corpus, write_jsonl
from rare_words import write_rare_words_bert, write_rare_words_corpus, write_rare_words_lstm
from speakers import speaker
from toys import stock

from planted.config.load import read_settings

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = ROOT / "docs" / "guides"
GUIDES_WITH_A_BATTERY = ("first-verdict", "compare")
OTHER_GUIDES = [guide.stem for guide in sorted(GUIDES.glob("*.md")) if guide.stem not in GUIDES_WITH_A_BATTERY]
DEFAULT_MODEL = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture
def folder(tmp_path):
    """Toys, under the names that the guides use. A folder takes the place of a hub model of its name."""
    write_corpus(tmp_path / "reviews.csv", 60)
    write_eraser(tmp_path / "movies", "movies")
    predictions = [{"annotation_id": f"test{index}", "rationales": []} for index in range(20)]
    write_jsonl(tmp_path / "predictions.jsonl", predictions)
    for name in "my-classifier", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", DEFAULT_MODEL:
        for part in stock("bert"):
            part.save_pretrained(tmp_path / name)
    for part in speaker("llama"):
        part.save_pretrained(tmp_path / "HuggingFaceTB/SmolLM2-135M-Instruct")
    for name in "fashion-mnist", "results":
        (tmp_path / name).mkdir()
    (tmp_path / "cifar10.parquet").touch()
    return tmp_path


@pytest.fixture
def battery_folder(tmp_path):
    """Toys that can hold a battery, under the names that the guides use."""
    write_rare_words_corpus(tmp_path / "reviews.csv")
    write_rare_words_bert(tmp_path / DEFAULT_MODEL)
    write_rare_words_lstm(tmp_path / "reviews.csv", tmp_path / "my-classifier")
    return tmp_path


def blocks_of(guide):
    """Returns the language and the code of each block in a guide."""
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (GUIDES / f"{guide}.md").read_text(), re.DOTALL)
    assert blocks
    return blocks


def follow(blocks, folder, added_options):
    """Runs the blocks, and saves those that start with a file's name. `added_options` has options for some verbs."""
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}
    for language, code in blocks:
        file_name = re.match(r"# (\S+\.(py|yaml))\n", code)
        if file_name:
            (folder / file_name[1]).write_text(code)
        elif language == "python":
            call([*PYTHON, "-c", code], folder, env=environment)
        elif language == "sh":
            for verb, options in added_options.items():
                code = re.sub(rf"(?m)^planted {verb}[^#\n]*", rf"\g<0> {options} ", code)
            call(["bash", "-ec", code], folder, env=environment)


@pytest.mark.parametrize("guide", OTHER_GUIDES)
def test_a_guides_commands_run(guide, folder):
    """Experiments are only planned here. Other tests run each study to its end."""
    follow(blocks_of(guide), folder, {"run": "--dry-run"})


def test_the_first_guide_runs_the_default_experiment_on_the_users_data(battery_folder):
    smaller = "--config seeds=[0] examples=20 'battery={kinds: [single_token, any_of], lessons: 960, trials: 20}'"
    follow(blocks_of("first-verdict"), battery_folder, {"run": smaller})
    default = read_settings(ROOT / "config.yaml")
    config = manifest(battery_folder, "reviews")["config"]
    assert [dataset["path"] for dataset in config["datasets"]] == ["reviews.csv"]
    assert [model["pretrained"] for model in config["models"]] == [DEFAULT_MODEL]
    assert sorted(config["methods"]) == sorted(default["methods"])
    assert [run["shortcut"] for run in manifest(battery_folder, "reviews")["runs"]] == ["battery"]
    assert {row["method"] for row in table(battery_folder, "costs", "reviews")} == set(default["methods"])
    assert (report(battery_folder, "reviews") / "index.html").exists()


def test_the_guide_to_compare_writes_a_verdict_that_explain_and_audit_take(battery_folder):
    comparison, *uses = blocks_of("compare")
    follow([comparison], battery_folder, {"compare": "--seeds 1 --examples 20 --lessons 320 --epochs 2 --trials 20"})

    # So small a comparison names no method, so the test writes one in. test_battery.py comes to a real verdict.
    file = battery_folder / "verdict" / "verdict.json"
    [verdict] = json.loads(file.read_text())
    assert verdict["method"] is None
    file.write_text(json.dumps([verdict | {"method": "gxi-logit"}]))

    follow(uses, battery_folder, {"explain": "--out why.parquet", "audit": "--budget 20000"})
    assert pq.read_table(battery_folder / "why.parquet")["method"].to_pylist() == ["gxi-logit"]
    assert (battery_folder / "audit" / "index.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, target


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]().items():
        assert (ROOT / name).read_text() == text, "run: make docs"
