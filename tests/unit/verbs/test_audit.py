import json

from planted.verbs.audit import choose_method


def test_the_method_comes_from_a_finished_run_of_the_same_architecture(tmp_path):
    assert "unvalidated" in choose_method("bert", tmp_path)[1]
    cells = [
        {"architecture": kind, "method": method, "model": "m", "dataset": "d"}
        for kind, method in [("lstm", "gxi-logit"), ("bert", None), ("bert", "lime-unk-100")]
    ]
    (tmp_path / "reports" / "mine").mkdir(parents=True)
    (tmp_path / "reports" / "mine" / "verdict.json").write_text(json.dumps(cells))
    assert choose_method("bert", tmp_path)[0] == "lime-unk-100"
