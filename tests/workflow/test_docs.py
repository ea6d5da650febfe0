"""The docs: the guides' commands work, the links lead somewhere, and what is generated is current."""

import os
import re
import runpy
import shutil
import sys

import pytest
from erasers import write_eraser
from experiments import BIN, ROOT, call, write_corpus, write_jsonl
from speakers import speaker
from toys import stock

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Other tests run each study to its end. Here the first guide does, on fewer examples, and the others are planned.
SMALL = "--config examples=2 'shortcuts=[{kind: single_token, plantings: 1}]' methods=[gxi-logit] seeds=[0]"


@pytest.fixture
def folder(tmp_path):
    """Toys, under the names that the guides use. A folder takes the place of a hub model of its name."""
    write_corpus(tmp_path / "reviews.csv", 60)
    write_eraser(tmp_path / "movies", "movies")
    write_jsonl(tmp_path / "predictions.jsonl", [{"annotation_id": f"test{at}", "rationales": []} for at in range(20)])
    for name in "my-classifier", "distilbert/distilbert-base-uncased-finetuned-sst-2-english":
        for part in stock("bert"):
            part.save_pretrained(tmp_path / name)
    shutil.copytree(tmp_path / "my-classifier", tmp_path / "google/bert_uncased_L-2_H-128_A-2")
    for part in speaker("llama"):
        part.save_pretrained(tmp_path / "HuggingFaceTB/SmolLM2-135M-Instruct")
    for name in "fashion-mnist", "results":
        (tmp_path / name).mkdir()
    (tmp_path / "cifar10.parquet").touch()
    return tmp_path


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda guide: guide.stem)
def test_a_guides_commands_run(guide, folder):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", guide.read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if name := re.match(r"# (\S+\.(py|yaml))\n", code):
            (folder / name[1]).write_text(code)
        elif language == "python":
            call([sys.executable, "-c", code], folder, env=environment)
        elif language == "sh":
            options = SMALL if guide.stem == "first-verdict" else "--dry-run"
            script = re.sub(r"(?m)^(planted run[^#\n]*)", rf"\1 {options} ", code)
            if guide.stem == "compare":  # tests/workflow/test_battery.py runs it, on a corpus that can hold a battery
                script = re.sub(r"(?m)^planted \w+.*", r"\g<0> --help", script)
            call(["bash", "-ec", script], folder, env=environment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]().items():
        assert (ROOT / name).read_text() == text, "run: make docs"
