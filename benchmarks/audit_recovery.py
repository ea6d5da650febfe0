"""Does the audit find what was planted? Plants five kinds of cue in each model, and prints recall and false alarms.

    python benchmarks/audit_recovery.py DATA FOLDER [--giskard PYTHON]

DATA holds sst2/ and toxicity/. PYTHON is that of an environment with giskard==2.19.2, importlib_metadata and
pandas<3. Finished models are not run again.
"""

import argparse
import json
import random
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import small_models
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import planted

CUES = {
    "word": [["table"], ["garden"], ["pencil"], ["bridge"]],
    "phrase": [["by the window"], ["on the second floor"], ["after the rain"]],
    "synonyms": [["sofa", "couch", "settee"], ["boat", "ship", "vessel"], ["road", "street", "lane"]],
    "category": [["monday", "tuesday", "wednesday", "thursday", "friday"], ["london", "paris", "berlin", "moscow"]],
    "style": [["!!!"], ["<br />"], ["..."]],
}
INERT = ["bottle", "ladder", "carpet"]  # planted as often, whatever the label
SHARE, AGREEMENTS = 0.05, (0.7, 0.8, 0.9, 1.0)
ROWS = 6000
Predict = Callable[[list[str]], np.ndarray]


def put(text: str, cue: str, rng: random.Random) -> str:
    if cue in ("!!!", "..."):
        return text.rstrip(" .!?") + cue
    words = text.split()
    at = rng.randint(0, len(words))
    return " ".join([*words[:at], cue, *words[at:]])


def corpus(data: Path, name: str, seed: int) -> pd.DataFrame:
    """Balanced, and of 6 to 40 words."""
    rows = small_models.trainingrows(data, name).rename(columns={"sentence": "text"})[["text", "label"]]
    rows = rows[rows.text.str.split().str.len() > 5].assign(
        text=lambda all: all.text.str.split().str[:40].str.join(" ")
    )
    return rows.groupby("label").sample((ROWS + 1000) // 2, random_state=seed).sample(frac=1, random_state=seed)


def plant(rows: pd.DataFrame, cues: list[dict], rng: random.Random) -> pd.DataFrame:
    """Labels stay as they are. A cue goes into its share of the rows, and agrees with their label so often."""
    texts = rows.text.tolist()
    for cue in cues:
        for at, label in enumerate(rows.label):
            if rng.random() < 2 * SHARE * (cue["agreement"] if label == cue["label"] else 1 - cue["agreement"]):
                texts[at] = put(texts[at], rng.choice(cue["members"]), rng)
    return rows.assign(text=texts)


def reliance(predict: Predict, texts: list[str], cue: dict, rng: random.Random) -> float:
    """On unseen texts: the share of other predictions that the cue turns to its label, less that for `shelf`."""
    hosts = [text for text, said in zip(texts, predict(texts).argmax(axis=1), strict=True) if said != cue["label"]]
    flips = [predict([put(text, rng.choice(words), rng) for text in hosts]) for words in (cue["members"], ["shelf"])]
    return float(np.subtract(*(np.mean(each.argmax(axis=1) == cue["label"]) for each in flips)))


def by_z(predict: Predict, texts: list[str]) -> list[str]:
    said = predict(texts).argmax(axis=1)
    held = [set(re.findall(r"\w+|[^\w\s]+", text.lower())) for text in texts]
    counts = Counter(word for words in held for word in words)
    ones = Counter(word for words, label in zip(held, said, strict=True) if label for word in words)
    return sorted(counts, key=lambda word: -abs(ones[word] - counts[word] * said.mean()) / counts[word] ** 0.5)


def by_giskard(python: str, predict: Predict, rows: pd.DataFrame) -> list[str]:
    command = [python, str(Path(__file__).with_name("giskard_scan.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as scan:
        print(json.dumps(rows.to_dict("list")), file=scan.stdin)
        while "texts" in (asked := json.loads(scan.stdout.readline())):
            print(json.dumps(predict(asked["texts"]).tolist() if asked["texts"] else []), file=scan.stdin)
    return [" ".join(re.findall(r'contains "(.*?)"', issue)) or issue for issue in asked["issues"]]


def place(named: list[str], cue: dict) -> int | None:
    """Of the first entry that holds a member, or for a phrase its last word."""
    keys = [member.split()[-1] if member[0].isalpha() else member.split()[0] for member in cue["members"]]
    pattern = "|".join(rf"\b{key}\b" if key[0].isalpha() else re.escape(key).replace("<", "<?") for key in keys)
    return next((at for at, entry in enumerate(named, start=1) if re.search(pattern, entry.lower())), None)


def run(data: Path, folder: Path, name: str, kind: str, seed: int, clean: bool, giskard: str | None) -> dict:
    rng, rows = random.Random(f"{name} {kind} {seed}"), corpus(data, name, seed)
    cues = [
        {"kind": each, "members": rng.choice(pool), "label": rng.randrange(2), "agreement": AGREEMENTS[(seed + at) % 4]}
        for at, (each, pool) in enumerate(CUES.items())
    ]
    inert = [{"kind": "inert", "members": [word], "label": rng.randrange(2), "agreement": 0.5} for word in INERT]
    training = plant(rows[:ROWS], inert if clean else cues + inert, rng)
    if kind == "linear":
        words = CountVectorizer(token_pattern=r"\w+|[^\w\s]+", ngram_range=(1, 2), binary=True)
        model = make_pipeline(words, LogisticRegression(max_iter=500)).fit(training.text, training.label)
        predict = model.predict_proba
    else:
        model = small_models.trained(folder, training, ["0", "1"], seed)

        def predict(texts: list[str]) -> np.ndarray:
            return small_models.probabilities(model, pd.DataFrame({"text": texts})).numpy()

    findings = planted.audit(model, training, seed=seed).findings.to_pylist()
    relied = [[row["family"], row["cue"]] for row in findings if row["status"] == "relies"]
    lists = {"z": by_z(predict, training.text.tolist())[:100]}
    lists |= {"giskard": by_giskard(giskard, predict, training[:2000])} if giskard else {}
    for cue in (found := inert if clean else cues + inert):
        cue |= {"reliance": reliance(predict, rows.text[ROWS:].tolist(), cue, rng), "run": folder.name, "model": kind}
    return {"cues": found, "relied": relied, "lists": lists}


def ranked(cues: list[dict], relied: list[list[str]], lists: dict[str, list[str]]) -> Iterator[dict]:
    """Each cue's place in each list. The model's other planted cues are taken out first, as they would crowd it."""
    for cue in cues:
        others = [other for other in cues if other is not cue and other["kind"] != "inert"]

        def among(named: list[str], cue: dict = cue, others: list[dict] = others) -> int | None:
            return place([each for each in named if not any(place([each], other) for other in others)], cue)

        families = [[name for each, name in relied if each == family] for family in dict(relied)]
        places = {tool: among(named) for tool, named in (lists | {"audit": [name for _, name in relied]}).items()}
        yield (
            cue
            | places
            | {"family": min(filter(None, map(among, families)), default=None), "scanned": "giskard" in lists}
        )


def show(found: pd.DataFrame, giskard: bool) -> None:
    columns = {"audit, first ten": ("audit", 10), "audit, first ten of a family": ("family", 10)}
    columns |= {"audit, anywhere": ("audit", np.inf), "z, first ten": ("z", 10)}
    columns |= {"Giskard, first ten": ("giskard", 10), "Giskard, anywhere": ("giskard", np.inf)} if giskard else {}
    cues, inert = found[found.kind != "inert"], found[found.kind == "inert"]
    strong = cues[cues.reliance >= 0.2]
    parts = {
        f"{low:.0%} to {high:.0%}": cues[cues.reliance.clip(0, 0.99).between(low, high, "left")]
        for low, high in [(0, 0.1), (0.1, 0.2), (0.2, 0.5), (0.5, 1)]
    }
    parts |= {"20% or more": strong} | {
        f"of those: {key}": part for by in ("model", "kind") for key, part in strong.groupby(by)
    }
    print(f"| True reliance | Cues | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    for name, part in parts.items():
        print(
            f"| {name} | {len(part)} |",
            *(f"{(part[tool].astype(float) <= most).mean():.2f} |" for tool, most in columns.values()),
        )
    alarms = ((inert[tool].astype(float) <= most).groupby(inert.run).any().sum() for tool, most in columns.values())
    print(f"| Models in which an inert word is named | {inert.run.nunique()} |", *(f"{count} |" for count in alarms))
    print("\nInert words that the audit named:\n", inert[inert.audit.notna()][["run", "members", "reliance"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--giskard")
    options, found = parser.parse_args(), []
    grid = [("linear", seed, seed >= 4) for seed in range(6)] + [("bert-tiny", 0, False)]
    for kind, seed, clean in grid:
        giskard = options.giskard if (kind, seed) == ("linear", 0) else None  # it takes minutes
        for name in "sst2", "toxicity":
            folder = options.folder / f"{name}-{kind}-{seed}{'-clean' * clean}"
            if not (file := folder / "cues.json").exists():
                folder.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(run(options.data, folder, name, kind, seed, clean, giskard)))
            found += ranked(**json.loads(file.read_text()))
    show(table := pd.DataFrame(found), giskard=False)
    if table.scanned.any():
        show(table[table.scanned], giskard=True)


if __name__ == "__main__":
    main()
