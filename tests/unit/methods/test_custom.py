import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from documented import example
from experiments import tiny, write_corpus
from toys import TEXTS, classifier, scores_of, table_of

from planted.config.load import check_config
from planted.errors import PlantedError
from planted.pipeline.plan import make_plan

EXAMPLE = example("my_methods.py")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_methods.py").write_text(EXAMPLE)
    yield
    sys.modules.pop("my_methods", None)


def test_the_docs_example_works():
    names = ["my_methods:drop_one", "my_methods:largest_entry", "occlusion-unk-logit", "grad-l2-logit"]
    scores = scores_of(classifier("bert"), TEXTS, names)
    for index in range(len(TEXTS)):
        dropped, largest, occlusion, length = (np.array(scores[name, index]) for name in names)
        np.testing.assert_allclose(dropped, occlusion, atol=1e-5)
        assert ((length / 4 <= largest) & (largest <= length)).all()
    assert table_of(classifier("bert"), TEXTS[:1], names[:2])["passes"].to_pylist() == [6, 1]


def test_second_derivatives_work_on_either_backend(monkeypatch):
    first = "torch.autograd.grad(logit, embeddings, create_graph=True)[0].norm()"
    Path("my_methods.py").write_text(EXAMPLE.replace("grad(logit,", f"grad({first},"))
    by_backend = []
    for onednn in False, torch.backends.mkldnn.is_available():
        monkeypatch.setattr("planted.models.precision.prefers_onednn", lambda onednn=onednn: onednn)
        by_backend += scores_of(classifier("bert"), TEXTS[:1], ["my_methods:largest_entry"]).values()
    assert min(by_backend[0]) > 0
    np.testing.assert_allclose(*by_backend, atol=1e-4)


def test_an_entry_point_names_a_method(tmp_path, monkeypatch):
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("mine-1.dist-info/entry_points.txt").write_text("[planted.methods]\ndrop-one = my_methods:drop_one\n")
    monkeypatch.syspath_prepend(tmp_path)
    scores = scores_of(classifier("lstm"), TEXTS[:1], ["drop-one", "my_methods:drop_one"])
    assert scores["drop-one", 0] == scores["my_methods:drop_one", 0]


@pytest.mark.parametrize(
    ("second", "message"),
    [("[1.0]", r"the shape \(1,\)"), ("example.input_ids * torch.nan", "NaN"), ("1 / 0", "ZeroDivision")],
)
def test_a_fault_names_the_method_and_the_example(second, message):
    body = f"return example.input_ids if len(example.tokens) == 5 else {second}"
    Path("my_methods.py").write_text(f"import torch\ndef faulty(example):\n    {body}")
    with pytest.raises(PlantedError, match=message) as raised:
        scores_of(classifier("bert"), TEXTS, ["my_methods:faulty"])
    assert "'my_methods:faulty'" in str(raised.value)
    assert "example 1 ('the plots" in str(raised.value)


def planned(methods=("my_methods:drop_one", "my_methods:largest_entry", "random")):
    write_corpus(Path("toy.csv"), 20)
    return {name for name in make_plan(check_config(tiny(methods=list(methods)))).jobs if ".stamp" not in name}


def test_an_edit_changes_that_methods_file_alone():
    Path("helper.py").write_text("SCALE = 1")
    source = EXAMPLE.replace("    return logits[-1]", "    from helper import SCALE\n    return scaled(logits[-1])")
    source += "\ndef scaled(value):\n    return value\n"
    Path("my_methods.py").write_text(source)
    before = planned()
    Path("my_methods.py").write_text("# a comment\n" + source.replace("How far", "By how much"))
    assert planned() == before
    edits = [
        ("my_methods.py", source.replace(old, new))
        for old, new in [('"unk"', '"pad"'), ("return value", "return -value")]
    ]
    for file, text in [*edits, ("helper.py", "SCALE = 2")]:
        Path("my_methods.py").write_text(source)
        Path(file).write_text(text)
        [changed] = planned() - before
        assert "drop_one" in changed


@pytest.mark.parametrize(
    ("name", "message"), [("my_methods:drop_on", "Did you mean 'drop_one'"), ("nope:f", "Put nope.py")]
)
def test_a_missing_function_is_found_before_any_job(name, message):
    with pytest.raises(PlantedError, match=message):
        planned([name])
