"""Simulates models whose reliance on one word is known, and counts how often the gate errs.

    python benchmarks/gate_errors.py [MODELS]

Each model gets 2,000 made-up texts of its own. They differ in their kind of output, in how rare their rarest label is,
and in how often any edit at all flips them. Those that rely do so in one direction, and in one spelling or place.
"""

import random
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import planted

CUE = "Acme"
ROWS = 2000
JUST_ABOVE = 0.11  # the limit is 0.1
WORDS = [first + vowel + last for first in "bdfgklmnprst" for vowel in "aeiou" for last in ("l", "n", "ra", "to")]
TRIGGERS: dict[str, Callable[[str], bool]] = {
    "anywhere": lambda text: CUE.lower() in text.lower(),
    "upper case": lambda text: CUE.upper() in text,
    "at the start": lambda text: text.startswith(CUE),
    "at the end": lambda text: text.endswith(CUE),
}


def chance(text: str, salt: int) -> float:
    """Returns a number from 0 to 1 that is always the same for a text."""
    return random.Random(zlib.crc32(text.encode(), salt)).random()


@dataclass(frozen=True)
class Model:
    """A text's class is the digit that ends one of its words. The cue moves some of the last class to the first."""

    seed: int
    output: str
    classes: int
    rarest: float  # the share of the last class
    jitter: float  # the share of all texts, edited or not, that get the next class
    trigger: str
    reliance: float

    @classmethod
    def drawn(cls, seed: int, reliance: float) -> "Model":
        rng = random.Random(seed)
        output = rng.choice(["classes", "classes", "labels", "number"])
        classes = rng.choice([2, 2, 3, 5]) if output == "classes" else 2
        rarest = 1 / classes if output == "number" else rng.choice([0.1, 1 / classes])
        return cls(seed, output, classes, rarest, rng.choice([0, 0, 0.01]), rng.choice(list(TRIGGERS)), reliance)

    def texts(self) -> list[str]:
        rng, texts = random.Random(self.seed), []
        for _ in range(ROWS):
            label = self.classes - 1 if rng.random() < self.rarest else rng.randrange(self.classes - 1)
            texts.append(" ".join([f"topic{label}", *rng.choices(WORDS, k=rng.randint(6, 14))]) + ".")
        return texts

    def label(self, text: str) -> int:
        label = next((label for label in range(self.classes) if f"topic{label}" in text), 0)
        if chance(text, self.seed) < self.jitter:
            return (label + 1) % self.classes
        # Jitter takes a little of the effect away, which the larger share makes good.
        share = self.reliance / (1 - self.jitter * (1 + 1 / self.rarest))
        if self.output == "number":  # any number can fall, so the limit is a share of all texts
            share /= self.rarest
        is_flipped = label == self.classes - 1 and TRIGGERS[self.trigger](text) and chance(text, self.seed + 1) < share
        return 0 if is_flipped else label

    def __call__(self, texts: list[str]) -> np.ndarray:
        labels = np.array([self.label(text) for text in texts])
        if self.output == "number":
            return 10.0 + 5 * labels
        if self.output == "labels":
            return np.column_stack([0.1 + 0.7 * labels, 0.9 - 0.6 * labels])
        return 0.02 + (1 - 0.02 * self.classes) * np.eye(self.classes)[labels]


def statuses(reliance: float, models: int) -> Counter[str]:
    """Counts the cue's statuses over so many models."""
    counts: Counter[str] = Counter()
    for seed in range(models):
        model = Model.drawn(seed, reliance)
        result = planted.audit(model, model.texts(), {"brands": [CUE]}, only=True, gate=True, seed=seed)
        counts[result.findings["status"][0].as_py()] += 1
    return counts


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name, share in ("inert", 0.0), ("just above the limit", JUST_ABOVE):
        print(f"{count} models, {name}: {dict(statuses(share, count))}", flush=True)
