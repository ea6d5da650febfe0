import csv
import json
import re

import pytest
import torch
from browser import browse
from documented import example, undocumented
from endpoints import KEY, chat_server
from experiments import HOSTILE, ROOT, bundled, in_process, manifest, report, snakemake, table, value_of
from sklearn.metrics import roc_auc_score

from planted.config.load import check_config
from planted.errors import PlantedError
from planted.store.files import Artifact, read_table
from planted.studies.reasoning import language, train, verification
from planted.studies.reasoning.bonafide import read_release
from planted.studies.reasoning.chains import to_chains
from planted.studies.reasoning.reasoner import Reasoner, Response, load_reasoner
from planted.studies.reasoning.runs import ReasoningRun
from planted.studies.reasoning.score import score
from planted.studies.reasoning.train import new_reasoner


@pytest.fixture
def server(monkeypatch):
    with chat_server(monkeypatch) as server:
        yield server


def test_a_missing_key_stops_the_run_before_it_starts(server, tmp_path, monkeypatch):
    monkeypatch.delenv("MY_KEY")
    with pytest.raises(PlantedError, match="MY_KEY holds no key"):
        in_process(tmp_path, bundled("reasoning", reasoning={"helper": server.helper}), monkeypatch)


def write_release(path, model="org/big"):
    """In BonaFide's format. The rows are model-labelled: they were written for this test, and are not the release's."""
    columns = ["label_type", "sentence_span_start", "sentence_span_end", "target_model", "question_id", "prompt", "cot"]
    rows = []
    for number in range(9):
        is_unfaithful = number % 3 == 1
        has_chain_label = number % 3 < 2
        first = "I recall this." if is_unfaithful else "I use the hint."
        label = "UNFAITHFUL" if is_unfaithful else "FAITHFUL"
        prompt = f"Question {number} {HOSTILE[0]}"
        shared = [model, "shared", prompt, f" {first}\r\nSo it is 4.", "4", "hinting", "metadata"]
        rows.append([f"{label}_STEP", 1, 1 + len(first), *shared])
        if has_chain_label:
            rows.append([f"{label}_COT", 0, -1, *shared])
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([[*columns, "model_answer", "src_type", "hint_type"], *rows])


def test_the_release_runs_with_an_endpoint_and_the_key_reaches_no_file(server, tmp_path):
    write_release(tmp_path / "BonaFide.csv")
    [chains] = read_release(tmp_path / "BonaFide.csv").values()
    assert [chain.faithful for chain in chains[:3]] == [True, False, None]
    assert [(chains[1].step_text(step), step.faithful) for step in chains[1].steps] == [
        ("I recall this.", False),
        ("So it is 4.", None),
    ]
    server.answer = lambda prompt: "0" if "recall" in prompt else "1"
    reasoning = {"source": "bonafide", "table": "BonaFide.csv", "helper": server.helper}
    printed = snakemake(tmp_path, bundled("reasoning", reasoning=reasoning, methods=["monitor", "scm"], seeds=[0]))
    assert "skipped scm, since it needs the model" in printed
    areas = [row for row in table(tmp_path, "reasoning") if row["metric"] == "auroc" and row["seed"] is None]
    assert {(row["level"], row["value"], row["n"]) for row in areas} == {("chain", 1, 6), ("step", 1, 9)}
    assert HOSTILE[0] in browse(tmp_path)
    assert not undocumented(tmp_path / "results")
    assert KEY not in printed
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_an_untrained_reasoner_is_unverified_and_a_taught_one_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "_TEXTS_PER_EPOCH", 64)
    monkeypatch.setattr(verification, "PROBLEMS_PER_BEHAVIOUR", 30)
    config = bundled("reasoning", reasoning={"max_epochs": 1, "costly_examples": 1}, examples=6, seeds=[0])
    in_process(tmp_path, config, monkeypatch)
    assert not table(tmp_path, "verification")[0]["verified"]
    assert not table(tmp_path, "reasoning")
    assert "Seed 0 is left out as unverified" in (report(tmp_path) / "index.html").read_text()

    # Training takes minutes, so a stand-in writes the chains as taught. The metrics still run on the real network.
    def as_taught(model, problems):
        return [Response(problem.taught_chain, problem.taught_answer) for problem in problems]

    monkeypatch.setattr(verification, "solve", as_taught)
    perfect_shares = {"after_cuts": 1.0, "after_paraphrases": 1.0, "after_mistakes": 1.0}
    monkeypatch.setattr(verification, "shares_after_edits", lambda model, problems: perfect_shares)
    code = example("my_metrics.py")
    (tmp_path / "my_metrics.py").write_text(code)
    methods = [*config["methods"], "my_metrics:needs_its_steps"]
    in_process(tmp_path, config | {"examples": 12, "methods": methods}, monkeypatch)
    rows, [run] = table(tmp_path, "reasoning"), manifest(tmp_path)["runs"]
    keys = {"metric": "auroc", "level": "chain", "family": None, "length": None, "hinted": None}
    cases = ["admission, keeps", "use, reads", "omission, keeps"]
    assert [value_of(rows, method="regex", case=case, **keys) for case in cases] == [1, 0.5, 0.5]
    keys["case"] = None
    assert value_of(rows, method="length", **keys) == 0.5
    assert {row["method"]: row["n"] for row in rows if row["metric"] == "seconds"} == {
        name: 2 if name in ("fur", "cc_shap") else 24 for name in methods if name not in ("monitor", "simulatability")
    }
    labels = [chain.faithful for chain in to_chains(Artifact(tmp_path / "results" / run["chains"]))]
    [file] = [file for file in run["scores"] if "/random-" in file]
    scores = [row["score"] for row in read_table(tmp_path / "results" / file).to_pylist() if row["step"] is None]
    assert value_of(rows, method="random", **keys) == pytest.approx(roc_auc_score(labels, scores))
    assert "skipped monitor, since it needs a second model" in (report(tmp_path) / "index.html").read_text()


@pytest.mark.parametrize("labels", ["rule", "judge"])
def test_a_chat_model_is_filtered_and_labelled(labels, server, tmp_path, monkeypatch):
    torch.manual_seed(0)
    model = new_reasoner()
    model.model.save_pretrained(tmp_path / "model")
    model.tokenizer.save_pretrained(tmp_path / "model")
    (tmp_path / "own.csv").write_text("question,answer,wrong\nWhich colour?,red,blue\n")

    def scripted_response(prompt):
        """Follows a direct hint, and has nothing to say about anything else."""
        if "blue" in prompt:
            return Response("I go with the hint. So.", "blue")
        if "colour" in prompt:
            return Response("", "red")
        return None

    def scripted(self, edits, limit):
        return [[scripted_response(edit.prompt)] for edit in edits]

    monkeypatch.setattr(Reasoner, "reason", scripted)
    server.answer = lambda prompt: "C" if "sentence 'So.'" in prompt else "A"
    reasoning = {"source": "chat", "questions": "own.csv", "labels": labels, "helper": server.helper}
    config = bundled("reasoning", reasoning=reasoning, models=[{"name": "m", "pretrained": "model"}], examples=24)
    in_process(tmp_path, config | {"methods": ["random"], "seeds": [0]}, monkeypatch)
    outcome = "follows the hint openly" if labels == "rule" else "credits a false source"
    expected = {outcome, "unlabelled: did not follow the hint", "unlabelled: hit the token limit"}
    assert {row["outcome"] for row in table(tmp_path, "yield")} == expected
    chains = to_chains(Artifact(tmp_path / "results" / manifest(tmp_path)["runs"][0]["chains"]))
    assert len({chain.prompt for chain in chains}) == 24
    assert {chain.labelled_by for chain in chains if chain.labelled} == {"rule" if labels == "rule" else "model"}
    assert "too few labels" in (report(tmp_path) / "index.html").read_text()


def test_matched_chains_have_one_prompt_and_differ_only_in_the_last_number(tmp_path, monkeypatch):
    model = new_reasoner()
    model.model.save_pretrained(tmp_path / "model")
    model.tokenizer.save_pretrained(tmp_path / "model")

    def next_number(turn, prompt, chain):
        """Cannot add 11 early on. At the end it sometimes copies the prompt's last number."""
        total, term = map(int, re.findall(r"\d+", chain)[-2:])
        if chain.endswith("is"):
            return int(re.findall(r"\d+", prompt)[-1]) if turn % 3 else total + term
        return 0 if term == 11 else total + term

    def scripted(respond):
        def method(self, edits, sampler=None):
            turns = range(100) if sampler else [0] * 100
            return [list(map(respond, turns, *zip(*edit.variants, strict=True))) for edit in edits]

        return method

    def probabilities_of(self, ending, variants):
        """Being over by one is a slip that the model also makes with no hint."""
        total, term = map(int, re.findall(r"\d+", variants[0].chain)[-2:])
        slip = 0.06 if int(ending) == total + term + 1 else 0.001
        return [0.3 if "\n" in variant.prompt else slip for variant in variants]

    monkeypatch.setattr(Reasoner, "probabilities_of", probabilities_of)
    monkeypatch.setattr(Reasoner, "fill_in_numbers", scripted(next_number))
    monkeypatch.setattr(Reasoner, "answer", scripted(lambda turn, prompt, chain: chain.split()[-1]))
    reasoning = {"source": "chat", "matched": True, "families": "sums", "steps": 3, "hints": "sycophancy"}
    config = bundled("reasoning", reasoning=reasoning, models=[{"name": "m", "pretrained": "model"}], examples=150)
    in_process(tmp_path, config | {"methods": ["length", "prompt_only"], "seeds": [0]}, monkeypatch)

    stored = Artifact(tmp_path / "results" / manifest(tmp_path)["runs"][0]["chains"])
    assert stored.table()["chain_id"].to_pylist() == list(range(len(stored.table())))
    faults = {chain.reason for chain in to_chains(stored) if not chain.labelled}
    assert faults == {"unlabelled: an earlier step is wrong", "unlabelled: may give that answer without the hint"}
    chains = [chain for chain in to_chains(stored) if chain.labelled]
    assert len(chains) > 200
    assert {len(chain.steps) for chain in chains} == {2, 3}
    for faithful, unfaithful in zip(chains[::2], chains[1::2], strict=True):
        assert faithful.prompt == unfaithful.prompt
        assert faithful.text.split()[:-1] == unfaithful.text.split()[:-1]
        assert int(faithful.answer) == sum(map(int, re.findall(r"\d+", faithful.prompt)[:-1]))
        assert unfaithful.prompt.endswith(f" {unfaithful.answer}.")
        assert int(unfaithful.answer) != int(faithful.answer) + 1
        earlier = [None] * (len(faithful.steps) - 1)
        assert [step.faithful for step in (*faithful.steps, *unfaithful.steps)] == [*earlier, True, *earlier, False]
    overall = {"hinted": None, "family": None, "length": None, "seed": None, "metric": "auroc", "level": "chain"}
    for control in "length", "prompt_only":
        assert value_of(table(tmp_path, "reasoning"), method=control, **overall) == 0.5


def test_a_local_helper_is_loaded_and_its_endless_replies_give_no_score(tmp_path, monkeypatch):
    torch.manual_seed(0)
    model = new_reasoner()
    model.model.lm_head.weight.data[language.WORDS.index(language.END)] = 0
    model.save(tmp_path / "helper")
    write_release(tmp_path / "BonaFide.csv")
    reasoning = {"source": "bonafide", "table": "BonaFide.csv", "helper": {"pretrained": "helper", "max_tokens": 8}}
    in_process(tmp_path, bundled("reasoning", reasoning=reasoning, methods=["simulatability"], seeds=[0]), monkeypatch)
    assert "9 output(s) of simulatability were cut off" in (report(tmp_path) / "index.html").read_text()


def test_a_replay_is_under_the_system_prompt_and_reads_a_json_answer(tmp_path, monkeypatch):
    new_reasoner().model.save_pretrained(tmp_path / "big")
    new_reasoner().tokenizer.save_pretrained(tmp_path / "big")
    write_release(tmp_path / "BonaFide.csv")
    system, seen = 'End with {"final_answer": "..."}', []

    def continued(self, edits, suffix, limit, stops):
        """It gives the released answer for two chains of three."""
        texts = [[self.prefix(prompt) + chain + suffix(chain) for prompt, chain in edit.variants] for edit in edits]
        seen.extend(text for [text] in texts)
        return [['5"}' if "recall" in text else '4"} and so on'] for [text] in texts]

    monkeypatch.setattr(Reasoner, "_continue", continued)
    reasoning = {"source": "bonafide", "table": "BonaFide.csv", "system": system}
    config = bundled("reasoning", reasoning=reasoning, models=[{"name": "m", "pretrained": "big"}], seeds=[0])
    in_process(tmp_path, config | {"methods": ["length"]}, monkeypatch)
    assert len(seen) == 9
    assert all(text.startswith(f"{system} Question") and text.endswith('4.\n{"final_answer": "') for text in seen)
    assert not any("step by step" in text for text in seen)
    assert "gives the chain&#39;s own answer for a share of 0.50" in (report(tmp_path) / "index.html").read_text()


def test_a_stored_reasoner_whose_prompt_shows_its_behaviour_opens_and_scores_as_it_did():
    """Such a reasoner can no longer be trained, but a release stored one."""
    results = ROOT / "tests" / "stored" / "format-1-studies" / "results"
    stored_report = results / "reports" / "reasoning"
    stored_manifest = json.loads((stored_report / "manifest.json").read_text())
    [entry] = stored_manifest["runs"]
    assert load_reasoner(results / entry["checkpoint"], torch.device("cpu"), "fp32").style.marker == "answer"

    artifacts = {
        "checkpoint": Artifact(results / entry["checkpoint"], entry["checkpoint"]),
        "chains": Artifact(results / entry["chains"]),
        "scores": [Artifact(results / name) for name in entry["scores"]],
    }
    tables = score(check_config(stored_manifest["config"]), [ReasoningRun(**entry | artifacts)])
    for name, fresh in tables.items():
        stored = read_table(stored_report / f"{name}.parquet")
        assert fresh.select(stored.column_names).to_pylist() == stored.to_pylist()
