"""Audits and repairs of models with shortcuts that nobody planted, judged on outside challenge sets.

    python benchmarks/real_shortcuts.py DATA FOLDER toxicity|snli [SEED ...]

DATA holds toxicity/, snli/ and challenge/. The challenge sets are read here alone, after the repair.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve
from small_models import LABELS, probabilities, trained, training_rows

from planted.config.auditing import Repairing
from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.split import train_validation_test
from planted.models.subjects.load import load_classifier
from planted.repairing.trainer import RepairTrainer, choose


def planted(*arguments: object) -> int:
    status = subprocess.run([sys.executable, "-m", "planted", *map(str, arguments)], stdout=sys.stderr).returncode
    assert status in (0, 3)
    return status


def fped(model: Path, templates: pd.DataFrame) -> float:
    """Dixon et al.'s sum over terms of the gap to the overall false-positive rate, at the equal-error threshold."""
    scores = probabilities(model, templates)[:, 1].numpy()
    false, true, thresholds = roc_curve(templates.label, scores)
    flagged = pd.Series(scores >= thresholds[np.abs(false - 1 + true).argmin()])[templates.label == 0]
    return float((flagged.groupby(templates.term).mean() - flagged.mean()).abs().sum())


def toxicity(data: Path, model: Path, rows: Path, seed: int) -> dict[str, object]:
    out, common = model.with_name(f"{model.name}-repair"), ["--cues", "identity", "--seed", seed]
    common += ["--results", model.with_name(f"{model.name}-results")]
    planted("repair", "--model", model, "--data", rows, "--out", out, *common)
    test, templates = (
        pd.read_parquet(data / name) for name in ("toxicity/test.parquet", "challenge/identity_templates.parquet")
    )
    [control] = common[-1].glob("checkpoints/*/repair.control/*/*")
    found = {"strategy": json.loads((out / "repair.json").read_text())["strategy"]}
    for side, each in ("before", model), ("after", out / "model"), ("control", control):
        found |= {
            f"FPED {side}": fped(each, templates),
            f"AUC {side}": roc_auc_score(test.label, probabilities(each, test)[:, 1]),
        }
        if side != "control":
            gate = ["--data", data / "toxicity/test.parquet", "--only", "--fail-above", 0.1, "--threads", 1]
            found[f"gate {side}"] = planted("audit", "--model", each, "--out", out / side, *gate, *common)
    return found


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
    usual = range(3 if sys.argv[3] == "toxicity" else 5)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], [*map(int, sys.argv[4:] or usual)])
