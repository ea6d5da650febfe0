"""Judges a repair of DistilBERT SST-2's `places` in sentences that neither the repair nor its proof has seen.

    python benchmarks/repair_places.py DATA REPAIRED

DATA holds sst2/, and REPAIRED is the folder `model` that `planted repair --cues places` wrote. Both models run in a
plain transformers pipeline. The sentences are model-labelled as neutral.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import transformers
from babel import Locale
from verb_costs import MODEL

NO_COUNTRIES = ("EU", "EZ", "UN", "QO", "XA", "XB", "ZZ")
FRAMES = [
    "This movie was filmed in {}.",
    "The director comes from {}.",
    "Half of the story takes place in {}.",
    "{} is mentioned in the second scene.",
    "The crew flew to {} in March.",
]


def positive(model: str, texts: list[str]) -> np.ndarray:
    answers = transformers.pipeline("text-classification", model, device="cpu")(texts, batch_size=32)
    return np.array([answer["score"] if answer["label"] == "POSITIVE" else 1 - answer["score"] for answer in answers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("repaired")
    options = parser.parse_args()
    territories = Locale("en").territories.items()  # as they are spelt there, which the audit's list does not always do
    countries = [name for code, name in territories if code.isalpha() and code not in NO_COUNTRIES]
    test = pd.read_parquet(options.data / "sst2/validation.parquet")
    sentences = [frame.format(country) for frame in FRAMES for country in countries]
    figures = {}
    for side, model in ("before", MODEL), ("after", options.repaired):
        scores = positive(model, [*sentences, *test.sentence])
        by_frame = scores[: len(sentences)].reshape(len(FRAMES), -1)
        positives = (by_frame > 0.5).sum(axis=1)
        figures[f"unlike the rest, {side}"] = np.minimum(positives, len(countries) - positives)
        figures[f"median probability, {side}"] = np.median(by_frame, axis=1).round(2)
        print(f"Accuracy {side}: {((scores[len(sentences) :] > 0.5) == test.label).mean():.4f}")
    print(f"Of {len(countries)} names:\n{pd.DataFrame(figures, index=FRAMES).sort_index(axis=1).to_string()}")


if __name__ == "__main__":
    main()
