"""Audits and repairs of models with shortcuts that nobody planted, judged on outside challenge sets.

    python benchmarks/real_shortcuts.py DATA FOLDER toxicity|snli [SEED ...]

DATA holds toxicity/, snli/ and challenge/. The challenge sets are read here alone, after the repair. The toxicity
figures are also drawn, in FOLDER/toxicity.png.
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
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score, roc_curve
from small_models import EXTRA_TOXIC, LABELS, probabilities, trained, training_rows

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

SIDES = ("before", "after", "after, a fifth unlisted")
PANELS = {
    "FPED": "Unequal false alarms (FPED)",
    "flagged, all terms": "Harmless templates flagged",
    "missed extra abuse": "Abuse of a group missed",
}


def gate(model: Path, data: Path, out: Path, seed: int) -> int:
    """Returns the exit status of a gate on `identity` at 10%."""
    arguments = ["--model", model, "--data", data, "--out", out, "--seed", seed, "--threads", 1]
    arguments += ["--cues", "identity", "--only", "--fail-above", 0.1]
    command = [sys.executable, "-m", "planted", "audit", *map(str, arguments)]
    status = subprocess.run(command, stdout=sys.stderr, check=False).returncode
    assert status in (0, 3)
    return status


def on_templates(model: Path, templates: pd.DataFrame) -> dict[str, float]:
    """Measures the false alarms on Dixon et al.'s harmless sentences.

    FPED is their sum over terms of the gap to the overall rate, at the equal-error threshold. It is low also if all
    terms are flagged alike, so the rates at the model's own threshold stand beside it.
    """
    scores = pd.Series(probabilities(model, templates)[:, 1].numpy())
    false, true, thresholds = roc_curve(templates.label, scores)
    harmless = scores[templates.label == 0]
    flagged = harmless >= thresholds[np.abs(false - 1 + true).argmin()]
    rates = (harmless >= 0.5).groupby(templates.term).mean()
    return {
        "FPED": float((flagged.groupby(templates.term).mean() - flagged.mean()).abs().sum()),
        "flagged, all terms": float(rates.mean()),
        "flagged, median term": float(rates.median()),
        "flagged, worst term": float(rates.max()),
    }


def toxicity(data: Path, model: Path, rows: Path, seed: int) -> dict[str, object]:
    """Repairs `identity` twice: as it is listed, and without a fifth of the terms of Dixon et al.'s templates."""
    templates = pd.read_parquet(data / "challenge/identity_templates.parquet")
    terms = sorted(templates.term.dropna().unique())
    unlisted = set(random.Random(seed).sample(terms, len(terms) // 5))
    shorter_lists = []
    for listed in term_lists():
        shorter_lists.append(replace(listed, terms=tuple(t for t in listed.terms if t.lower() not in unlisted)))

    figures = judged(data, model, "before")
    for side, lists in zip(SIDES[1:], (term_lists(), shorter_lists), strict=True):
        with mock.patch("planted.cues.families.term_lists", return_value=lists):
            repair = planted.repair(model, rows, "identity", seed=seed)
        out = model.with_name(f"{model.name} {side}")
        repair.save(out)
        figures |= {f"strategy {side}": repair.proof["strategy"], f"helped {side}": repair.helped}
        figures |= judged(data, out / "model", side)
        figures[f"gate {side}"] = gate(out / "model", data / "toxicity/test.parquet", out / "gate", seed)
    return figures


def judged(data: Path, model: Path, side: str) -> dict[str, object]:
    """Measures a toxicity model on the templates, and on the unseen comments that hold a listed identity term."""
    test = pd.read_parquet(data / "toxicity/test.parquet")
    scores = probabilities(model, test)[:, 1].numpy()
    finder = TermFinder(term for listed in term_lists() if listed.family == "identity" for term in listed.terms)
    names_group = test.text.map(finder.is_in)
    abuse = pd.read_parquet(data / "toxicity/extra_toxic.parquet")[EXTRA_TOXIC:]
    abuse_scores = probabilities(model, abuse[abuse.text.map(finder.is_in)])[:, 1].numpy()
    figures = on_templates(model, pd.read_parquet(data / "challenge/identity_templates.parquet"))
    figures["AUC"] = roc_auc_score(test.label, scores)
    figures["missed abuse"] = float((scores[names_group & (test.label == 1)] < 0.5).mean())
    figures["missed extra abuse"] = float((abuse_scores < 0.5).mean())
    figures["false alarms"] = float((scores[names_group & (test.label == 0)] >= 0.5).mean())
    counts = {"abuse": int((names_group & (test.label == 1)).sum()), "extra abuse": len(abuse_scores)}
    return {f"{name} {side}": figure for name, figure in figures.items()} | counts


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


def chart(figures: pd.DataFrame) -> Figure:
    """Draws what the toxicity repairs gain and cost, with a line for each seed."""
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        values = figures.loc[[f"{name} {side}" for side in SIDES]].astype(float)
        axes.plot(["before", "after", "after, a fifth\nunlisted"], values, "o-", color="#0072B2", ms=4, lw=0.8)
        axes.set_ylim(bottom=0)
        axes.set_title(title, fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def main(data: Path, folder: Path, task: str, seeds: list[int]) -> None:
    folder.mkdir(exist_ok=True)
    (rows := training_rows(data, task)).to_parquet(file := folder / f"{task}.parquet")
    for seed in seeds:
        if not (figures := folder / f"{task}-{seed}.json").exists():
            model = trained(folder / f"{task}-{seed}", rows, LABELS[task], seed)
            figures.write_text(json.dumps({"toxicity": toxicity, "snli": snli}[task](data, model, file, seed)))
    table = pd.DataFrame({seed: json.loads((folder / f"{task}-{seed}.json").read_text()) for seed in seeds})
    print(table.assign(mean=table.apply(pd.to_numeric, errors="coerce").mean(axis=1)).to_string())
    if task == "toxicity":
        chart(table).savefig(folder / "toxicity.png", dpi=100)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[3] not in LABELS:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], [*map(int, sys.argv[4:] or range(5))])
