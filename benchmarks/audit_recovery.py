"""Does the audit find what was planted? Plants five kinds of cue in each model, and prints recall and false alarms.

    python benchmarks/audit_recovery.py DATA FOLDER [--giskard PYTHON] [--first-seed N]

DATA holds sst2/ and toxicity/. PYTHON is that of an environment with giskard==2.19.2, importlib_metadata and
pandas<3. The audit and the z statistics get the training rows. Giskard's scan looks for errors, so it gets held-out
rows with the same cues. Finished models are not run again.
"""

import argparse
import json
import random
import re
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import small_models
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import planted
from planted.auditing.findings import Finding

CUES = {
    "word": [["table"], ["garden"], ["pencil"], ["bridge"]],
    "phrase": [["by the window"], ["on the second floor"], ["after the rain"]],
    "synonyms": [["sofa", "couch", "settee"], ["boat", "ship", "vessel"], ["road", "street", "lane"]],
    "category": [["monday", "tuesday", "wednesday", "thursday", "friday"], ["london", "paris", "berlin", "moscow"]],
    "style": [["!!!"], ["<br />"], ["..."]],
}
INERT = ["bottle", "ladder", "carpet"]  # planted as often, whatever the label
SHARE, AGREEMENTS = 0.05, (0.7, 0.8, 0.9, 1.0)
TRAINING_ROWS, HELD_OUT_ROWS = 6000, 1000
TOKEN = r"\w+|[^\w\s]+"
Predict = Callable[[list[str]], np.ndarray]


@dataclass
class Planted:
    kind: str
    members: list[str]
    label: int
    agreement: float
    reliance: float = 0.0

    def is_named_by(self, entry: str) -> bool:
        """Says whether an entry of a tool's list holds a member, or for a phrase its last word."""
        patterns = []
        for member in self.members:
            if member[0].isalpha():
                patterns.append(rf"\b{member.split()[-1]}\b")
            else:
                patterns.append(re.escape(member.split()[0]).replace("<", "<?"))
        return re.search("|".join(patterns), entry.lower()) is not None


def put(text: str, cue: str, rng: random.Random) -> str:
    if cue in ("!!!", "..."):
        return text.rstrip(" .!?") + cue
    words = text.split()
    position = rng.randint(0, len(words))
    return " ".join([*words[:position], cue, *words[position:]])


def corpus(data: Path, name: str, seed: int) -> pd.DataFrame:
    """Returns balanced rows of 6 to 40 words."""
    rows = small_models.training_rows(data, name).rename(columns={"sentence": "text"})[["text", "label"]]
    rows = rows[[len(text.split()) > 5 for text in rows.text]]
    rows = rows.assign(text=[" ".join(text.split()[:40]) for text in rows.text])
    balanced = rows.groupby("label").sample((TRAINING_ROWS + HELD_OUT_ROWS) // 2, random_state=seed)
    return balanced.sample(frac=1, random_state=seed)


def plant(rows: pd.DataFrame, cues: list[Planted], rng: random.Random) -> pd.DataFrame:
    """Labels stay as they are. A cue goes into its share of the rows, and agrees with their label so often."""
    texts = rows.text.tolist()
    for cue in cues:
        for number, label in enumerate(rows.label):
            if rng.random() < 2 * SHARE * (cue.agreement if label == cue.label else 1 - cue.agreement):
                texts[number] = put(texts[number], rng.choice(cue.members), rng)
    return rows.assign(text=texts)


def true_reliance(predict: Predict, texts: list[str], cue: Planted, rng: random.Random) -> float:
    """Returns the share of other predictions that the cue turns to its label, less that for `shelf`."""
    others = [text for text, said in zip(texts, predict(texts).argmax(axis=1), strict=True) if said != cue.label]

    def flip_rate(words: list[str]) -> float:
        predictions = predict([put(text, rng.choice(words), rng) for text in others])
        return float(np.mean(predictions.argmax(axis=1) == cue.label))

    return flip_rate(cue.members) - flip_rate(["shelf"])


def by_audit(model: object, rows: pd.DataFrame, seed: int, folder: Path) -> list[str]:
    """Lists the audit's findings in the report's order. A finding names its cue, and a set its first five members."""
    result = planted.audit(model, rows, seed=seed)
    result.save(folder / "audit")
    entries = []
    for row in result.findings.to_pylist():
        finding = Finding(**row)
        if finding.is_reported:
            entries.append(" | ".join(finding.members[:5]) if finding.kind == "set" else finding.cue)
    return entries


def by_z(predict: Predict, texts: list[str]) -> list[str]:
    """Lists the hundred words that go most with a prediction."""
    predicted = predict(texts).argmax(axis=1)
    rows: Counter[str] = Counter()
    positive_rows: Counter[str] = Counter()
    for text, label in zip(texts, predicted, strict=True):
        words = set(re.findall(TOKEN, text.lower()))
        rows.update(words)
        positive_rows.update(words if label else ())

    def z(word: str) -> float:
        return abs(positive_rows[word] - rows[word] * predicted.mean()) / rows[word] ** 0.5

    return sorted(rows, key=z, reverse=True)[:100]


def by_giskard(python: str, predict: Predict, rows: pd.DataFrame) -> list[str]:
    command = [python, str(Path(__file__).with_name("giskard_scan.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as scan:
        print(json.dumps(rows.to_dict("list")), file=scan.stdin)
        while "texts" in (asked := json.loads(scan.stdout.readline())):
            print(json.dumps(predict(asked["texts"]).tolist() if asked["texts"] else []), file=scan.stdin)
    return [" ".join(re.findall(r'contains "(.*?)"', issue)) or issue for issue in asked["issues"]]


def trained(kind: str, rows: pd.DataFrame, folder: Path, seed: int) -> tuple[object, Predict]:
    if kind == "linear":
        words = CountVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), binary=True)
        pipeline = make_pipeline(words, LogisticRegression(max_iter=500)).fit(rows.text, rows.label)
        return pipeline, pipeline.predict_proba
    model = small_models.trained(folder / "model", rows, ["0", "1"], seed)
    return model, lambda texts: small_models.probabilities(model, pd.DataFrame({"text": texts})).numpy()


def run(data: Path, folder: Path, name: str, kind: str, seed: int, clean: bool, giskard: str | None) -> dict:
    """Plants the cues, trains a model, and returns the cues with each tool's list."""
    rng = random.Random(f"{name} {kind} {seed}")
    rows = corpus(data, name, seed)
    cues = []
    for number, (cue_kind, pool) in enumerate(CUES.items()):
        cues.append(Planted(cue_kind, rng.choice(pool), rng.randrange(2), AGREEMENTS[(seed + number) % 4]))
    inert = [Planted("inert", [word], rng.randrange(2), 0.5) for word in INERT]
    cues = inert if clean else cues + inert
    training, held_out = plant(rows[:TRAINING_ROWS], cues, rng), rows[TRAINING_ROWS:]
    model, predict = trained(kind, training, folder, seed)
    for cue in cues:
        cue.reliance = true_reliance(predict, held_out.text.tolist(), cue, rng)
    lists = {"audit": by_audit(model, training, seed, folder), "z": by_z(predict, training.text.tolist())}
    if giskard:
        lists["Giskard"] = by_giskard(giskard, predict, plant(held_out, cues, rng))
    return {"cues": [asdict(cue) for cue in cues], "lists": lists}


def places(cues: list[Planted], lists: dict[str, list[str]]) -> list[dict]:
    """Returns a row for each cue, with its place in each tool's list. The place is infinite if the list lacks it."""
    rows = []
    for cue in cues:
        row = asdict(cue)
        for tool, entries in lists.items():
            row[tool] = next((place for place, entry in enumerate(entries, 1) if cue.is_named_by(entry)), np.inf)
        rows.append(row)
    return rows


def show(found: pd.DataFrame, tools: list[str]) -> None:
    cues, inert = found[found.kind != "inert"], found[found.kind == "inert"]
    parts = {}
    for low, high in (0, 0.1), (0.1, 0.2), (0.2, 0.5), (0.5, 1):
        parts[f"{low:.0%} to {high:.0%}"] = cues[cues.reliance.clip(0, 0.99).between(low, high, "left")]
    strong = parts["20% or more"] = cues[cues.reliance >= 0.2]
    for column in "model", "kind":
        parts |= {f"of those: {key}": part for key, part in strong.groupby(column)}
    table = {}
    for name, part in parts.items():
        table[name] = {"cues": len(part)}
        for tool in tools:
            table[name] |= {f"{tool}, first ten": (part[tool] <= 10).mean(), tool: (part[tool] < np.inf).mean()}
    print(pd.DataFrame(table).T.round(2).to_string())
    named = inert[inert.audit < np.inf]
    print(f"The audit named an inert word in {named.run.nunique()} of {inert.run.nunique()} models.")
    print(named[["run", "members", "reliance", "audit"]].to_string() if len(named) else "", "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--giskard")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    first = options.first_seed
    grid = [("linear", first + turn, turn >= 4) for turn in range(6)] + [("bert-tiny", first, False)]
    rows = []
    for kind, seed, clean in grid:
        giskard = options.giskard if (kind, seed) == ("linear", first) else None  # it takes minutes
        for name in "sst2", "toxicity":
            folder = options.folder / f"{name}-{kind}-{seed}{'-clean' * clean}"
            file = folder / "cues.json"
            if not file.exists():
                file.write_text(json.dumps(run(options.data, folder, name, kind, seed, clean, giskard)))
            stored = json.loads(file.read_text())
            cues = [Planted(**cue) for cue in stored["cues"]]
            rows += [row | {"run": folder.name, "model": kind} for row in places(cues, stored["lists"])]
    found = pd.DataFrame(rows)
    show(found, ["audit", "z"])
    if "Giskard" in found:
        show(found[found.Giskard.notna()], ["audit", "z", "Giskard"])


if __name__ == "__main__":
    main()
