"""Running a model on examples whose top-ranked words are removed, or are all that is kept."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.annotations.rationales import Instance
from planted.methods.passes import Task, masked_passes
from planted.metrics.faithfulness import AOPC_SHARES, count_of, dds, dds_masks, ranks
from planted.metrics.ranking import by_word, word_scores
from planted.models.batcher import predict, probabilities

SELECTION = "selection"  # in place of a method: the words that such a model reads
_PROBS = pa.list_(pa.float64())
SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "perturbation": pa.string(), "target": pa.int32()}
    | {"scores": pa.list_(pa.float64()), "top": pa.list_(pa.bool_()), "precision": pa.float64(), "telling": pa.bool_()}
    | {"intact": _PROBS, "without": pa.list_(_PROBS), "alone": pa.list_(_PROBS), "dds": pa.float64()}
)


class Units(NamedTuple):
    """What is ranked in an example: its words, or its tokens."""

    of_token: np.ndarray  # for each ordinary token
    size: int  # a word that the tokenizer drops counts too, and scores 0
    k: int  # the size of a hard rationale
    truth: np.ndarray | None = None


UnitsOf = Callable[[Task], Units]


def human_units(instances: list[Instance], share: float, task: Task) -> Units:
    [example], instance = task.examples, instances[task.ids[0]]
    count, free = len(instance.marked()), ~example.special
    of_token = instance.words_of(example.segments[free], example.offsets[free])
    read = _selected(task)
    return Units(of_token, count, count_of(share, count) if read is None else len({*of_token[read[free]]}))


def _selected(task: Task) -> np.ndarray | None:
    """The tokens that a select-then-predict model reads. Its hard rationales have as many words as these are in."""
    chosen = getattr(task.model, "selection", None)
    return np.isin(task.examples[0].ids, chosen) if chosen else None


def planted_units(level: str, task: Task) -> Units:
    [example], free = task.examples, ~task.examples[0].special
    of_token = example.words[free] if level == "word" else np.arange(free.sum())
    truth = by_word(example.truth[free], of_token) > 0
    return Units(of_token, len(truth), int(truth.sum()), truth)


def perturbed(task: Task, units: Units, explained: pa.Table, fillers: dict[str, str]) -> Iterator[dict[str, Any]]:
    """One example's rows. `without` and `alone` have an entry for the hard rationale, then one for each AOPC share."""
    attributions = explained.filter(pc.field("example_id") == task.ids[0]).to_pylist()
    if not (scores := {row["method"]: np.array(row["scores"]) for row in attributions}):
        return
    if (read := _selected(task)) is not None:
        scores[SELECTION] = read.astype(float)
    [example], target = task.examples, int(task.targets[0])
    shared = {"example_id": task.ids[0], "target": target, "intact": probabilities(task.logits[0]).tolist()}
    if units.truth is not None:
        shared["telling"] = bool(
            predict(task.model, [example.select(example.planted < 0)]).argmax() != example.row.label
        )
    counts = np.array([units.k, *(count_of(share, units.size) for share in AOPC_SHARES)])
    tie_breaks = task.rng(0, "ties").random(units.size)
    rows, masks = [], []
    for method, token_scores in scores.items():
        summed = np.zeros(units.size)
        summed[np.unique(units.of_token)] = word_scores(method, token_scores[~example.special], units.of_token)
        places = ranks(summed, tie_breaks)
        top = places < counts[:, None]
        precision = None if units.truth is None else float(top[0][units.truth].mean())
        ranked = {"scores": summed.tolist(), "top": top[0].tolist(), "precision": precision}
        rows.append(shared | ranked | {"method": method})
        masks.append(np.concatenate([~top, top, *dds_masks(places)])[:, units.of_token])
    for perturbation, filler in fillers.items():
        [logits] = masked_passes(task, [np.concatenate(masks)], filler)
        for row, probs in zip(rows, np.split(probabilities(logits), len(rows)), strict=True):
            without, alone, curves = np.split(probs, [len(counts), 2 * len(counts)])
            measured = {"without": without.tolist(), "alone": alone.tolist()}
            yield row | measured | {"perturbation": perturbation, "dds": dds(*np.split(curves[:, target], 2))}
