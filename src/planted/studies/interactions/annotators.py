"""How far SpanEx's annotators agree. Automatic relations play no part."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from planted.metrics.intervals import estimate_derived
from planted.studies.interactions.spanex import Relation

ANNOTATORS = 3


def overlap(first: Relation, second: Relation) -> float:
    """The smaller of the two sides' shares of common characters: 1 for the same spans, 0 if a side has none."""
    sides = np.array([first.characters, second.characters]).reshape(2, 2, 2)
    shared = (sides[:, :, 1].min(axis=0) - sides[:, :, 0].max(axis=0)).clip(0)
    return float((shared / (sides[:, :, 1].max(axis=0) - sides[:, :, 0].min(axis=0)).clip(1)).min())


def matches(relation: Relation, relations: list[Relation], exact: bool) -> list[Relation]:
    """Each annotator's nearest relation, among those that match this one's spans. Its own annotator's is itself."""
    near = [
        each for each in relations if (each.characters == relation.characters if exact else overlap(each, relation))
    ]
    nearest = {each.annotator: each for each in sorted(near, key=lambda each: overlap(each, relation))}
    return list((nearest | {relation.annotator: relation}).values())


def fleiss_terms(counts: np.ndarray) -> np.ndarray:
    """From (item, type) counts of raters to terms that add up over items: items, their agreement, each type's share."""
    raters = counts.sum(axis=1, keepdims=True)
    agreeing = (counts * (counts - 1)).sum(axis=1, keepdims=True) / (raters * (raters - 1))
    return np.hstack([np.ones_like(raters), agreeing, counts / raters]).sum(axis=0)


def fleiss_kappa(terms: np.ndarray) -> np.ndarray:
    by_chance = ((terms[..., 2:] / terms[..., :1]) ** 2).sum(axis=-1)
    return (terms[..., 1] / terms[..., 0] - by_chance) / (1 - by_chance)


def agreement_rows(by_example: dict[int, list[Relation]]) -> Iterator[dict[str, Any]]:
    """For each level and way of matching: how many annotators share an interaction, and kappa where all three do."""
    human = [[each for each in relations if not each.automatic] for relations in by_example.values()]
    kinds = sorted({each.relation for relations in human for each in relations})
    for level in sorted({each.level for relations in human for each in relations}):
        for matching in "exact", "overlap":
            shares, kappas = [], []
            for relations in filter(None, ([each for each in marked if each.level == level] for marked in human)):
                groups = [matches(each, relations, matching == "exact") for each in relations]
                sizes = np.array([min(len(group), ANNOTATORS) for group in groups])
                shares.append(np.bincount(sizes - 1, 1 / sizes, ANNOTATORS))  # a shared interaction counts once
                items = {frozenset(group) for group in groups if len(group) == ANNOTATORS}
                counts = [[sum(each.relation == kind for each in item) for kind in kinds] for item in items]
                kappas += [fleiss_terms(np.array(counts))] if counts else []
            found = {"fleiss_kappa": estimate_derived(np.array(kappas), fleiss_kappa)}
            for count in range(ANNOTATORS):
                share = estimate_derived(np.array(shares), lambda means, at=count: means[:, at] / means.sum(axis=1))  # type: ignore[misc]
                found[f"marked_by_{count + 1}"] = share
            for metric, estimate in found.items():
                if estimate:
                    yield {"method": matching, "level": level, "metric": metric, **estimate._asdict()}
