"""Converting between an example's words and the characters of its texts."""

import re

import numpy as np

from planted.annotations.rationales import Instance
from planted.models.encoding import Example
from planted.studies.interactions.methods.words import word_counts
from planted.studies.interactions.spanex import Relation

# For each relation: its premise span's first word and exclusive end, then its hypothesis span's.
AlignedRelations = dict[Relation, list[int]]

_CLITIC = re.compile(r"(?<=\w)(?:n?['\u2019])")  # where 's or n't starts


def word_offsets(example: Example) -> np.ndarray:
    """Returns a (word, 3) array: the number of each word's text, and its start and end there in characters.

    The space that some tokenizers put before a word is left out.
    """
    offsets = []
    for word in range(sum(word_counts(example))):
        tokens = example.words == word
        segment = example.segments[tokens][0]
        start = example.offsets[tokens].min()
        end = example.offsets[tokens].max()
        without_space = example.row.texts[segment][start:end].lstrip()
        offsets.append((segment, end - len(without_space), end))
    return np.array(offsets)


def align_relations(example: Example, relations: list[Relation]) -> AlignedRelations:
    """Returns the spans of each relation in words. A word is in a span if it lies wholly inside.

    A relation is left out if one of its spans holds no word, or was cut off by truncation.
    """
    offsets = word_offsets(example)
    stem_ends = _stem_ends(example, offsets)
    aligned = {}
    for relation in relations:
        premise_span = _word_span(example, offsets, stem_ends, 0, relation.spans[0])
        hypothesis_span = _word_span(example, offsets, stem_ends, 1, relation.spans[1])
        if premise_span is not None and hypothesis_span is not None:
            aligned[relation] = [*premise_span, *hypothesis_span]
    return aligned


def highlighted_words(example: Example, instance: Instance) -> np.ndarray:
    """Says for each of the example's words whether it starts in one that people highlighted."""
    offsets = word_offsets(example)
    return instance.marked()[instance.words_of(offsets[:, 0], offsets[:, 1:])]


def count_lost_relations(examples: list[Example], relations: dict[int, list[Relation]]) -> int:
    """Returns how many of the examples' relations `align_relations` leaves out."""
    lost = 0
    for example_id, example in enumerate(examples):
        marked = relations.get(example_id, [])
        lost += len(marked) - len(align_relations(example, marked))
    return lost


def _stem_ends(example: Example, offsets: np.ndarray) -> np.ndarray:
    """Returns the character at which each word ends, not counting a clitic such as 's or n't.

    So a span around "man" takes in "man's", which is one word here and two for SpanEx.
    """
    stem_ends = []
    for segment, start, end in offsets:
        word = example.row.texts[segment][start:end]
        stem = _CLITIC.split(word)[0]
        stem_ends.append(start + len(stem))
    return np.array(stem_ends)


def _word_span(
    example: Example, offsets: np.ndarray, stem_ends: np.ndarray, segment: int, characters: tuple[int, int]
) -> tuple[int, int] | None:
    """Returns the first word and the exclusive end of the words within a span of characters of one text.

    An empty span stays (0, 0). The result is None if the span holds no word, or was cut off by truncation.
    """
    start, end = characters
    if start >= end:
        return 0, 0
    word_segments, word_starts, word_ends = offsets.T
    in_text = word_segments == segment
    if example.truncated:
        last_kept = word_ends[in_text].max()
        cut_off = example.row.texts[segment][last_kept:end]
        if cut_off.strip():
            return None
    words = np.flatnonzero(in_text & (word_starts >= start) & (stem_ends <= end)).tolist()
    if not words:
        return None
    return words[0], words[-1] + 1
