"""Running a model on examples whose top-ranked words are removed, or are all that is kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.annotations.rationales import Instance
from planted.methods.passes import Task, masked_passes
from planted.metrics.faithfulness import AOPC_SHARES, count_of, dds, dds_masks, ranks
from planted.metrics.ranking import by_word, word_scores
from planted.models.batcher import predict, probabilities
from planted.studies.rationales.records import PerturbedExample

SELECTION = "selection"  # stands in place of a method's name, for the words that a select-then-predict model reads

_PROBABILITIES = pa.list_(pa.float64())
# The stored form of `PerturbedExample`.
SCHEMA = pa.schema(
    {
        "example_id": pa.int64(),
        "method": pa.string(),
        "perturbation": pa.string(),
        "target": pa.int32(),
        "scores": pa.list_(pa.float64()),
        "top": pa.list_(pa.bool_()),
        "precision": pa.float64(),
        "telling": pa.bool_(),
        "intact": _PROBABILITIES,
        "without": pa.list_(_PROBABILITIES),
        "alone": pa.list_(_PROBABILITIES),
        "dds": pa.float64(),
    }
)


class Units(NamedTuple):
    """What is ranked in an example: its words, or its tokens."""

    of_token: np.ndarray  # the unit of each token that is not special
    size: int  # the number of units. A word that the tokenizer drops counts too, and scores 0.
    hard_rationale_size: int
    is_planted: np.ndarray | None = None  # for each unit, where a shortcut is planted


class _Ranking(NamedTuple):
    """One method's order of an example's units."""

    method: str
    scores: np.ndarray  # of each unit
    in_hard_rationale: np.ndarray  # for each unit
    # (variant, token): which tokens each variant keeps. The variants are the example without each of the rationales,
    # each of the rationales alone, and then any points of the two curves of DDS.
    keep_masks: np.ndarray


def human_units(instances: list[Instance], share: float, task: Task) -> Units:
    """Returns the words of the task's one example, as its human rationale counts them.

    A hard rationale has this `share` of the words or, for a select-then-predict model, as many as the model reads.
    """
    [example] = task.examples
    instance = instances[task.ids[0]]
    word_count = len(instance.marked())
    ordinary = ~example.special
    word_of_token = instance.words_of(example.segments[ordinary], example.offsets[ordinary])

    is_selected = _selected_tokens(task)
    if is_selected is None:
        return Units(word_of_token, word_count, count_of(share, word_count))
    selected_words = np.unique(word_of_token[is_selected[ordinary]])
    return Units(word_of_token, word_count, len(selected_words))


def planted_units(level: str, task: Task) -> Units:
    """Returns the words or tokens of the task's one example. A hard rationale has as many as were planted."""
    [example] = task.examples
    ordinary = ~example.special
    unit_of_token = example.words[ordinary] if level == "word" else np.arange(ordinary.sum())
    is_planted = by_word(example.truth[ordinary], unit_of_token) > 0
    return Units(unit_of_token, len(is_planted), int(is_planted.sum()), is_planted)


def perturb_example(
    task: Task, units: Units, attributions: pa.Table, fillers: dict[str, str], with_dds: bool = True
) -> Iterator[PerturbedExample]:
    """Runs the model on the variants of the task's one example, and yields a result for each perturbation and method.

    `fillers` gives, for each perturbation's name, what takes a removed token's place: a special token, or `erase`.
    """
    rankings = _rankings(task, units, attributions, with_dds)
    if not rankings:
        return
    target = int(task.targets[0])
    intact = probabilities(task.logits[0]).tolist()
    is_decisive = None if units.is_planted is None else _is_decisive(task)
    rationale_count = len(_rationale_sizes(units))
    keep_masks = np.concatenate([ranking.keep_masks for ranking in rankings])

    for perturbation, filler in fillers.items():
        [logits] = masked_passes(task, [keep_masks], filler)
        outputs_by_method = np.split(probabilities(logits), len(rankings))
        for ranking, outputs in zip(rankings, outputs_by_method, strict=True):
            without, alone, curves = np.split(outputs, [rationale_count, 2 * rationale_count])
            most_relevant_first, least_relevant_first = np.split(curves[:, target], 2)
            precision = None
            if units.is_planted is not None:
                precision = float(ranking.in_hard_rationale[units.is_planted].mean())
            yield PerturbedExample(
                example_id=task.ids[0],
                method=ranking.method,
                perturbation=perturbation,
                target=target,
                scores=ranking.scores.tolist(),
                top=ranking.in_hard_rationale.tolist(),
                intact=intact,
                without=without.tolist(),
                alone=alone.tolist(),
                dds=dds(most_relevant_first, least_relevant_first) if with_dds else None,
                precision=precision,
                telling=is_decisive,
            )


def _rankings(task: Task, units: Units, attributions: pa.Table, with_dds: bool) -> list[_Ranking]:
    """Ranks the units of the task's one example by each method's scores. All methods break ties in the same way."""
    [example] = task.examples
    tie_breaks = task.rng(0, "ties").random(units.size)
    sizes = _rationale_sizes(units)
    units_with_tokens = np.unique(units.of_token)

    rankings = []
    for method, token_scores in _token_scores(task, attributions).items():
        unit_scores = np.zeros(units.size)
        unit_scores[units_with_tokens] = word_scores(method, token_scores[~example.special], units.of_token)
        unit_ranks = ranks(unit_scores, tie_breaks)
        rationales = unit_ranks < sizes[:, None]  # (size, unit)
        curves = dds_masks(unit_ranks) if with_dds else ()
        kept_units = np.concatenate([~rationales, rationales, *curves])
        rankings.append(_Ranking(method, unit_scores, rationales[0], kept_units[:, units.of_token]))
    return rankings


def _rationale_sizes(units: Units) -> np.ndarray:
    """Returns the number of units in the hard rationale, and then in each AOPC share of the example."""
    aopc_sizes = [count_of(share, units.size) for share in AOPC_SHARES]
    return np.array([units.hard_rationale_size, *aopc_sizes])


def _token_scores(task: Task, attributions: pa.Table) -> dict[str, np.ndarray]:
    """Returns each method's scores for the task's one example. A model's selection is added as one more method."""
    rows = attributions.filter(pc.field("example_id") == task.ids[0]).to_pylist()
    scores = {row["method"]: np.array(row["scores"]) for row in rows}
    is_selected = _selected_tokens(task)
    if scores and is_selected is not None:
        scores[SELECTION] = is_selected.astype(float)
    return scores


def _selected_tokens(task: Task) -> np.ndarray | None:
    """Returns which tokens of the task's one example a select-then-predict model reads, or None for another model."""
    selected_ids = getattr(task.model, "selection", None)
    if not selected_ids:
        return None
    return np.isin(task.examples[0].ids, selected_ids)


def _is_decisive(task: Task) -> bool:
    """Returns whether the model misses the label of the task's one example once the planted tokens are deleted."""
    [example] = task.examples
    without_planted = example.select(example.planted < 0)
    predicted = predict(task.model, [without_planted]).argmax()
    return bool(predicted != example.row.label)
