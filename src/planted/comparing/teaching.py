"""Teaching a model the battery: together with its task, or as a copy that is held to its original's outputs."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from planted.comparing.battery import Battery
from planted.comparing.truth import as_predicted, check_battery
from planted.config.battery import BatteryOptions
from planted.cues.insertion import opening
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.encoding import Example
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import linked
from planted.models.subjects.subject import Subject
from planted.models.training.defaults import SCRATCH_RATE, transformer_rate
from planted.models.training.trainer import WARMUP_STEPS, Check, History, Recipe, fit

EPOCHS = 2
_CHECKED, _ENOUGH = 48, 0.5  # validation texts of each kind, and the share of them on which its table is to hold
_WEAK, _SHORT = 0.2, 0.7  # shares of the real rows that get a weak cue, and of the lessons that are cut short
_TABLE_BOOST = 4


def is_token(model: Classifier, word: str) -> bool:
    """Whether the word, after another one, is a single token that the model knows."""
    [example] = model.encode([Row((f"a {word}",))])
    ids = example.ids[~example.special & (example.offsets[:, 1] > 2)]
    return len(ids) == 1 and ids[0] != model.encoder.named["unk"]


def copyable(subject: Subject) -> Classifier:
    if reason := why_no_copy(subject):
        raise PlantedError(f"No method can be judged on this model: {reason}.")
    return cast(Classifier, subject)


def why_no_copy(subject: Subject) -> str | None:
    if not isinstance(subject, Classifier):
        return "it has no weights that can be trained, so no known rule can be planted in it"
    if subject.problem != "classes" or subject.link != "softmax":
        return "the battery's rules choose one class among several, and this model's outputs are of another kind"
    return None


def taught(
    model: Classifier, splits: Mapping[str, Sequence[Row]], options: BatteryOptions, recipe: Recipe
) -> dict[str, Any]:
    """Trains the model on its task and the battery together, and returns what there is to record."""
    battery = Battery.drawn(splits["train"], options, partial(is_token, model), recipe.seed)
    return {"battery": battery.settings(), "training": _teach(model, battery, splits, recipe, options.lessons)}


def taught_copy(
    original: Classifier,
    splits: Mapping[str, Sequence[Row]],
    options: BatteryOptions,
    epochs: int,
    seed: int,
    scratch: Any = None,
) -> tuple[Classifier, dict[str, Any]]:
    """The data's labels play no part."""
    rows = as_predicted(
        original, [opening(row, options.words) for row in splits["train"][: max(options.lessons, 1000)]]
    )
    battery, copy = Battery.drawn(rows, options, partial(is_token, original), seed), original.copy()
    rate = SCRATCH_RATE if copy.architecture == "lstm" else transformer_rate(copy.width)
    warmup = min(WARMUP_STEPS, options.lessons // 64)
    recipe = Recipe(rate, 32, 1, epochs, seed, scratch=scratch, warmup=warmup)
    history = _teach(copy, battery, {**splits, "train": rows}, recipe, options.lessons, original)
    return copy, {"battery": battery.settings(), "training": history}


def _teach(
    model: Classifier,
    battery: Battery,
    splits: Mapping[str, Sequence[Row]],
    recipe: Recipe,
    lessons: int,
    original: Classifier | None = None,
) -> History:
    """Trains until every truth table holds. A weak cue is not waited for, since training does not strengthen it.

    Where no rule fires, the model learns the probabilities that `original` gives to the bare text. Without one it
    learns the labels, and from the second epoch on its own probabilities, which are far less noisy.
    """
    hosts, unseen = battery.hosts(splits["train"]), battery.hosts(splits["validation"])
    checked = min(_CHECKED, max(lessons // 64, 8))
    certain = np.eye(len(model.labels))
    said = np.array([host.label or 0 for host in hosts])
    truth = certain[said]
    if original:
        truth, said = _outputs(original, hosts)
    weights = (np.bincount(said)[said] ** -0.5).tolist()  # a rare class must not be drowned

    def rows(epoch: int) -> Iterator[Row]:
        rng, first = random.Random(f"{recipe.seed} lessons {epoch}"), not (original or epoch)
        everything = rng.sample(range(len(hosts)), round(recipe.part * len(hosts)))
        for at in everything if first else rng.choices(range(len(hosts)), weights, k=lessons // 4):
            [label] = rng.choices(range(len(certain)), truth[at].tolist())
            row = hosts[at]._replace(label=label)
            row = battery.with_weak_cue(row, rng) if rng.random() < _WEAK else row
            yield row._replace(values=tuple(certain[label] if row.spans else truth[at]))
        drawn = rng.choices(range(len(hosts)), weights, k=lessons // (1 + first))
        chosen, outputs, decided = [hosts[at] for at in drawn], truth[drawn], said[drawn]
        if not first:  # short texts teach a rule as well, at a part of the cost
            chosen = [opening(host, rng.randint(4, 12)) if rng.random() < _SHORT else host for host in chosen]
            outputs, decided = _outputs(original or model, chosen)
        for host, output, label in zip(chosen, outputs, decided.tolist(), strict=True):
            row = battery.lesson(host._replace(label=label), rng)
            yield row._replace(values=tuple(certain[row.label] if row.synthetic else output))

    def judge(candidate: Classifier) -> Check:
        found = check_battery(frozen(candidate), battery, unseen, checked, recipe.seed)
        shares = {name: float(each.holds.mean()) for name, each in found}
        passed = all(share >= _ENOUGH for name, share in shares.items() if battery.kinds[name].sets_label)
        return Check(passed, sum(min(share, _ENOUGH) + share / 100 for share in shares.values()), shares)

    how = replace(recipe, part=1.0, table_boost=_TABLE_BOOST)
    return fit(model, lambda epoch: list(rows(epoch)), _soft_cross_entropy, judge, how)


def _outputs(model: Classifier, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the model's probabilities for each row, and the class that it decides on."""
    predictions = frozen(model.frozen_view()).predict([row.texts for row in rows])
    return linked(predictions.logits, "softmax"), predictions.leading


def _soft_cross_entropy(model: Classifier, examples: Sequence[Example]) -> Tensor:
    wanted = torch.tensor([example.row.values for example in examples], dtype=torch.float32, device=model.device)
    return nn.functional.cross_entropy(model.eval()(model.collate(examples)), wanted)  # dropout would only blur it
