"""Audits and repairs a linear model of two newsgroups, with no hand-written cues, and tests it on swapped headers.

    python benchmarks/repair_leak.py DATA FOLDER [--seeds N]

DATA holds leaks/religion.parquet. Each seed draws the audit's texts, and the headers that the test posts get.
"""

import argparse
import random
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import planted


def with_swapped_headers(posts: pd.DataFrame, seed: int) -> list[str]:
    """Gives each post the header of a random post of the other group."""
    rng = random.Random(seed)
    parts = posts.text.str.partition("\n\n")
    swapped = []
    for label, body in zip(posts.label, parts[2], strict=True):
        swapped.append(f"{rng.choice(parts[0][posts.label != label].tolist())}\n\n{body}")
    return swapped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    posts = pd.read_parquet(options.data / "leaks/religion.parquet")
    train, test = (posts[posts.split == split][["text", "label"]] for split in ("train", "test"))
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(train.text, train.label)
    for seed in range(options.seeds):
        repair = planted.repair(model, train, planted.audit(model, train, seed=seed), seed=seed)
        repair.save(options.folder / f"repair-{seed}")
        swapped = with_swapped_headers(test, seed)
        for name, each in ("before", model), ("after", repair.model):
            as_they_are, on_swapped = each.score(test.text, test.label), each.score(swapped, test.label)
            print(f"seed {seed}, {name}: {as_they_are:.3f} as they are, {on_swapped:.3f} swapped", flush=True)
        print("   ", repair.summary[0])


if __name__ == "__main__":
    main()
