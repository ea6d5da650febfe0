"""What the architecture page says it takes to add a method or a study, tried on a copy of the package."""

import json
import os
import shutil

import pytest
from experiments import PYTHON, ROOT, call, report, snakemake, tiny, write_corpus

STUDY = {
    "plan.py": """
from dataclasses import dataclass
from planted.store.runs import Ref, Run

@dataclass(kw_only=True)
class SizesRun(Run[Ref]):
    corpus: Ref

def add_jobs(plan, config):
    keys = {"shortcut": None, "model": "none", "seed": 0}
    runs = [SizesRun(dataset=each.name, corpus=plan.corpus(each), **keys) for each in config.datasets]
    plan.conclude(__package__, runs, reads="corpus", tables="sizes")
""",
    "score.py": """
import pyarrow as pa
def score(config, runs):
    return {"sizes": pa.Table.from_pylist([run.corpus.record["sizes"] for run in runs])}
""",
    "report.py": """
def report(page):
    return page.files("sizes.html", [f"{row['train']} rows to train on." for row in page.table("sizes")])
""",
    "templates/sizes.html": "{{ findings }}",
}
METHOD = """
from planted.methods.passes import Salience
def by_id(task, methods):
    return {"by-id": [Salience(example.ids * 1.0, passes=0) for example in task.examples]}
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"), prepend=os.pathsep)
    return shutil.copytree(ROOT / "src", tmp_path / "src") / "planted"


def insert(file, after, text):
    assert file.read_text().count(after) == 1
    file.write_text(file.read_text().replace(after, after + text))


def test_a_method_is_a_function_and_one_line(package, tmp_path):
    (package / "methods" / "tokens" / "mine.py").write_text(METHOD)
    insert(package / "config" / "methods.py", '"chance:random", None),', '"by-id": ("by-id", "mine:by_id", None),')
    model = next(ROOT.glob("tests/stored/format-1/results/checkpoints/toy/clean/lstm/*"))
    code = f"import planted; [row] = planted.explain({str(model)!r}, 'a film', 'by-id').to_pylist()"
    assert call([*PYTHON, "-c", f"{code}; print(row['scores'] == row['input_ids'])"], tmp_path) == "True\n"


def test_a_study_is_a_folder_and_one_line(package, tmp_path):
    (package / "studies" / "sizes" / "templates").mkdir(parents=True)
    for name, text in (STUDY | {"__init__.py": ""}).items():
        (package / "studies" / "sizes" / name).write_text(text)
    insert(package / "config" / "schema.py", "Study = Literal[", '"sizes", ')
    write_corpus(tmp_path / "toy.csv", 100, [f"n{number}" for number in range(100)])
    assert "- 80 rows to train on." in snakemake(tmp_path, tiny(study="sizes"))
    assert json.loads((report(tmp_path) / "findings.json").read_text()) == ["80 rows to train on."]
