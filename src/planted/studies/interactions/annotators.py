"""How far SpanEx's annotators agree with each other. Automatic relations play no part."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from planted.metrics.intervals import Estimate, estimate_derived
from planted.studies.interactions.spanex import Relation

ANNOTATORS = 3


@dataclass(frozen=True)
class Agreement:
    """One figure for the annotators' agreement on the relations of one level."""

    level: str
    matching: str  # whether two annotators' spans had to be "exact", or only to "overlap"
    metric: str
    estimate: Estimate


def annotator_agreement(relations_by_example: dict[int, list[Relation]]) -> list[Agreement]:
    """Returns the agreement figures for each level of relation, with exact and with overlapping spans."""
    human_by_example = []
    relation_types = set()
    levels = set()
    for relations in relations_by_example.values():
        human = [relation for relation in relations if not relation.automatic]
        human_by_example.append(human)
        relation_types.update([relation.relation for relation in human])
        levels.update([relation.level for relation in human])

    agreements = []
    for level in sorted(levels):
        examples = _of_level(human_by_example, level)
        for matching in ("exact", "overlap"):
            estimates = _agreement_estimates(examples, sorted(relation_types), exact=matching == "exact")
            for metric, estimate in estimates.items():
                if estimate is not None:
                    agreements.append(Agreement(level, matching, metric, estimate))
    return agreements


def overlap(first: Relation, second: Relation) -> float:
    """Returns the intersection over union of two relations' spans, in whichever text it is smaller.

    It is 1 for the same spans, and 0 if they share no character in one of the texts.
    """
    shares = []
    for (first_start, first_end), (second_start, second_end) in zip(first.spans, second.spans, strict=True):
        intersection = max(min(first_end, second_end) - max(first_start, second_start), 0)
        union = max(first_end, second_end) - min(first_start, second_start)
        shares.append(intersection / max(union, 1))
    return min(shares)


def matching_relations(relation: Relation, candidates: list[Relation], exact: bool) -> frozenset[Relation]:
    """Returns the relation, and each other annotator's closest relation among those whose spans match its spans."""
    if exact:
        matches = [other for other in candidates if other.characters == relation.characters]
    else:
        matches = [other for other in candidates if overlap(other, relation) > 0]
    closest_by_annotator = {}
    for match in sorted(matches, key=partial(overlap, relation)):
        closest_by_annotator[match.annotator] = match  # a closer match comes later, and replaces this one
    closest_by_annotator[relation.annotator] = relation
    return frozenset(closest_by_annotator.values())


def fleiss_terms(counts: np.ndarray) -> np.ndarray:
    """Returns the sums over items that Fleiss' kappa is made of, given (item, type) counts of raters.

    They are the number of items, the sum of the items' observed agreement, and the sum of each type's share of the
    raters. Sums can be added up over examples, which lets the bootstrap resample whole examples.
    """
    raters = counts.sum(axis=1, keepdims=True)
    agreeing_pairs = (counts * (counts - 1)).sum(axis=1, keepdims=True)
    observed_agreement = agreeing_pairs / (raters * (raters - 1))
    type_shares = counts / raters
    return np.hstack([np.ones_like(raters), observed_agreement, type_shares]).sum(axis=0)


def fleiss_kappa(terms: np.ndarray) -> np.ndarray:
    """Returns Fleiss' kappa from the sums or means of `fleiss_terms`, which lie along the last axis."""
    items = terms[..., 0]
    observed_agreement = terms[..., 1] / items
    type_shares = terms[..., 2:] / items[..., None]
    chance_agreement = (type_shares**2).sum(axis=-1)
    return (observed_agreement - chance_agreement) / (1 - chance_agreement)


def _of_level(relations_by_example: list[list[Relation]], level: str) -> list[list[Relation]]:
    """Returns each example's relations of one level, leaving out the examples that have none."""
    examples = []
    for relations in relations_by_example:
        of_level = [relation for relation in relations if relation.level == level]
        if of_level:
            examples.append(of_level)
    return examples


def _agreement_estimates(
    examples: list[list[Relation]], relation_types: list[str], exact: bool
) -> dict[str, Estimate | None]:
    """Estimates the share of interactions that one, two and three annotators marked, and kappa where all three did."""
    interaction_counts = []
    kappa_terms = []
    for relations in examples:
        groups = [matching_relations(relation, relations, exact) for relation in relations]
        interaction_counts.append(_count_by_annotators(groups))
        type_counts = _type_counts(groups, relation_types)
        if len(type_counts) > 0:
            kappa_terms.append(fleiss_terms(type_counts))

    estimates = {"fleiss_kappa": estimate_derived(np.array(kappa_terms), fleiss_kappa)}
    for column in range(ANNOTATORS):
        share = partial(_column_share, column=column)
        estimates[f"marked_by_{column + 1}"] = estimate_derived(np.array(interaction_counts), share)
    return estimates


def _count_by_annotators(groups: list[frozenset[Relation]]) -> np.ndarray:
    """Returns how many interactions one, two and three annotators marked, given each relation's group of matches.

    An interaction that n annotators share appears as n groups, so each of those counts for 1/n.
    """
    sizes = np.array([min(len(group), ANNOTATORS) for group in groups])
    return np.bincount(sizes - 1, weights=1 / sizes, minlength=ANNOTATORS)


def _type_counts(groups: list[frozenset[Relation]], relation_types: list[str]) -> np.ndarray:
    """Returns (interaction, type) counts of annotators, for the distinct interactions that all three marked."""
    complete_groups = [group for group in dict.fromkeys(groups) if len(group) == ANNOTATORS]
    counts = np.zeros((len(complete_groups), len(relation_types)), dtype=int)
    for index, group in enumerate(complete_groups):
        for relation in group:
            counts[index, relation_types.index(relation.relation)] += 1
    return counts


def _column_share(counts: np.ndarray, column: int) -> np.ndarray:
    """Returns the share of each row's total that lies in one column."""
    return counts[:, column] / counts.sum(axis=1)
