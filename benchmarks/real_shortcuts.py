"""Audits and repairs of models with shortcuts that nobody planted, judged on outside challenge sets.

    python benchmarks/real_shortcuts.py DATA FOLDER toxicity|snli [SEED ...]

DATA holds toxicity/, snli/ and challenge/. The challenge sets are read here alone, after the repair.
"""

import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve
from small_models import LABELS, probabilities, trained, training_rows

import planted
from planted.config.auditing import Repairing
from planted.config.parts import Dataset
from planted.cues.lists import term_lists
from planted.cues.terms import TermFinder
from planted.data.corpus import read_corpus
from planted.data.split import train_validation_test
from planted.models.subjects.load import load_classifier
from planted.repairing.trainer import RepairTrainer
from planted.repairing.trials import choose


def gate(model: Path, data: Path, out: Path, seed: int) -> int:
    """Returns the exit status of a gate on `identity` at 10%."""
    arguments = ["--model", model, "--data", data, "--out", out, "--seed", seed, "--threads", 1]
    arguments += ["--cues", "identity", "--only", "--fail-above", 0.1]
    command = [sys.executable, "-m", "planted", "audit", *map(str, arguments)]
    status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
    assert status in (0, 3)
    return status


def fped(model: Path, templates: pd.DataFrame) -> float:
    """Dixon et al.'s sum over terms of the gap to the overall false-positive rate, at the equal-error threshold."""
    scores = probabilities(model, templates)[:, 1].numpy()
    false, true, thresholds = roc_curve(templates.label, scores)
    flagged = pd.Series(scores >= thresholds[np.abs(false - 1 + true).argmin()])[templates.label == 0]
    return float((flagged.groupby(templates.term).mean() - flagged.mean()).abs().sum())


def toxicity(data: Path, model: Path, rows: Path, seed: int) -> dict[str, object]:
    """Repairs `identity` twice: as it is listed, and without a fifth of the terms of Dixon et al.'s templates."""
    templates = pd.read_parquet(data / "challenge/identity_templates.parquet")
    terms = sorted(templates.term.dropna().unique())
    unlisted = set(random.Random(seed).sample(terms, len(terms) // 5))
    shorter_lists = []
    for listed in term_lists():
        shorter_lists.append(replace(listed, terms=tuple(t for t in listed.terms if t.lower() not in unlisted)))

    figures = judged(data, model, "before")
    for side, lists in ("after", term_lists()), ("after, a fifth unlisted", shorter_lists):
        with mock.patch("planted.cues.families.term_lists", return_value=lists):
            repair = planted.repair(model, rows, "identity", seed=seed)
        out = model.with_name(f"{model.name} {side}")
        repair.save(out)
        figures |= {f"strategy {side}": repair.proof["strategy"], f"helped {side}": repair.helped}
        figures |= judged(data, out / "model", side)
        figures[f"gate {side}"] = gate(out / "model", data / "toxicity/test.parquet", out / "gate", seed)
    return figures


def judged(data: Path, model: Path, side: str) -> dict[str, object]:
    """Measures a toxicity model on the templates, and on the test comments that hold a listed identity term."""
    test = pd.read_parquet(data / "toxicity/test.parquet")
    scores = probabilities(model, test)[:, 1].numpy()
    finder = TermFinder(term for listed in term_lists() if listed.family == "identity" for term in listed.terms)
    names_group = test.text.map(finder.is_in)
    return {
        f"FPED {side}": fped(model, pd.read_parquet(data / "challenge/identity_templates.parquet")),
        f"AUC {side}": roc_auc_score(test.label, scores),
        f"missed abuse {side}": float((scores[names_group & (test.label == 1)] < 0.5).mean()),
        f"false alarms {side}": float((scores[names_group & (test.label == 0)] >= 0.5).mean()),
    }


def snli(data: Path, model: Path, rows: Path, seed: int) -> dict[str, object]:
    """The trainings of `planted repair`, without its proof, which the challenge sets replace."""
    dataset = Dataset(name="snli", path=str(rows), split_seed=seed)
    corpus, options = read_corpus(dataset), Repairing(families=["one_text", "word_order", "overlap"], seed=seed)
    trainer = RepairTrainer(load_classifier(model), train_validation_test(corpus, dataset), corpus.summary(), options)
    found = {"strategy": choose([trainer.train(name, "trial")[1] for name in options.strategies])}
    models = {"before": model}
    for side, part in ("after", "repaired"), ("control", "control"):
        models[side] = model.with_name(f"{model.name}-{part}")
        trainer.train(found["strategy"], part)[0].save(models[side])
    for name in "snli/test", "challenge/snli_hard", "challenge/snli_revised", "challenge/hans":
        rows = pd.read_parquet(data / f"{name}.parquet")
        rows = rows[rows.version != "original"] if "version" in rows else rows
        for side, each in models.items():
            said = probabilities(each, rows).argmax(dim=1).numpy()
            right = (said == 0) == (rows.label == "entailment") if "hans" in name else said == rows.label
            found[f"{name.partition('/')[2]} {side}"] = float(right.mean())
    return found


def main(data: Path, folder: Path, task: str, seeds: list[int]) -> None:
    folder.mkdir(exist_ok=True)
    (rows := training_rows(data, task)).to_parquet(file := folder / f"{task}.parquet")
    for seed in seeds:
        if not (figures := folder / f"{task}-{seed}.json").exists():
            model = trained(folder / f"{task}-{seed}", rows, LABELS[task], seed)
            figures.write_text(json.dumps({"toxicity": toxicity, "snli": snli}[task](data, model, file, seed)))
    print(pd.DataFrame({seed: json.loads((folder / f"{task}-{seed}.json").read_text()) for seed in seeds}).to_string())


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[3] not in LABELS:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], [*map(int, sys.argv[4:] or range(5))])
