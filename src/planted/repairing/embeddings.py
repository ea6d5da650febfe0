"""The smallest repair of words: the terms of each list share one embedding, which is fitted to have no effect."""

import random
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.auditing.base_texts import shortened
from planted.cues.cue import Edit
from planted.cues.families import ListedTerm, list_of
from planted.cues.insertion import insert_word
from planted.cues.lexicon import Lexicon
from planted.cues.placing import END, START, with_sentence
from planted.cues.terms import Term, spellings_of
from planted.data.rows import Row, Texts
from planted.models.encoding import Example
from planted.models.precision import frozen
from planted.models.subjects.transformer import Transformer
from planted.models.training.rows import TrainedRows
from planted.repairing.strategies import TrainingData
from planted.repairing.tying import own_tokens, pieces_of
from planted.store.runs import group_by

_BATCH = 32  # texts
_RATE = 0.1  # of the embeddings' spread
_MOST_STEPS = 300
_MOST_EXAMPLES = 3000
_SHORT_SHARE = 0.7  # of the texts into which a term is put
_SENTENCE_SHARE = 0.8  # of them, where its list has sentences for practice
_REAL_SHARE = 0.3  # of the tokens, at most, for rows that hold a term
# Of the tokens: each example is read with and without its term, and then takes a forward and a backward pass each time.
_EXAMPLES_SHARE, _PASSES_IN_TRAINING = 0.15, 2


class WeightedRow(NamedTuple):
    """A text with a term, and the logits that it is to get."""

    row: Row
    weight: float  # how often it is drawn


def fit_embeddings(
    original: Transformer,
    data: TrainingData,
    unseen: Collection[str],
    tokens: float,
    steps: int,
    seed: int,
    kept_weight: float,
) -> Transformer:
    """Returns a copy of the model in which only the terms' embeddings differ. It spends about so many tokens.

    The terms named in `unseen` get their list's embedding too, but have no part in fitting it. A row that the original
    has right by its term is drawn `kept_weight` times as often as another.
    """
    rng = random.Random(f"{seed} embeddings")
    lists = list(group_by(data.terms, list_of).values())
    seen_lists = [[term for term in terms if term.name not in unseen] for terms in lists]
    starts = torch.stack([_mean_embedding(original, terms) for terms in seen_lists])

    repaired = original.copy_with_own_tokenizer()
    vector_of_token: dict[int, int] = {}
    for number, terms in enumerate(lists):
        for ids in own_tokens(repaired, [spellings_of(term.term, data.lexicon) for term in terms]):
            vector_of_token |= dict.fromkeys(ids, number)
    embeddings = TrainedRows(frozen(repaired), vector_of_token, starts)

    example_tokens = _EXAMPLES_SHARE * tokens
    training_rows = _real_rows(data, unseen, _REAL_SHARE * example_tokens, kept_weight, rng)
    training_rows += _edited_rows(data, seen_lists, (1 - _REAL_SHARE) * example_tokens, rng)
    examples = repaired.encode([weighted.row for weighted in training_rows])
    weights = [weighted.weight for weighted in training_rows]
    step_tokens = _PASSES_IN_TRAINING * _BATCH * np.average([len(example) for example in examples], weights=weights)
    affordable_steps = round((tokens - 2 * example_tokens) / step_tokens)
    steps = min(steps, affordable_steps, _MOST_STEPS)
    embeddings.fit(lambda _: rng.choices(examples, weights, k=_BATCH), _squared_error, steps, _RATE)
    embeddings.store()
    return repaired


def with_more_terms(repaired: Transformer, likes: Mapping[Term, Term], lexicon: Lexicon) -> Transformer:
    """Returns a copy of the model in which each new term has the embedding of the repaired term that it is like."""
    extended = repaired.copy_with_own_tokenizer()
    new_ids = own_tokens(extended, [spellings_of(term.term, lexicon) for term in likes])
    table = extended.embeddings.weight.detach()
    for ids, like in zip(new_ids, likes.values(), strict=True):
        table[list(ids)] = table[pieces_of(extended, like.term)].mean(dim=0)
    return extended


def _mean_embedding(model: Transformer, terms: Sequence[Term]) -> Tensor:
    """Returns the terms' mean embedding, at their usual length. A term of several pieces has the mean of those."""
    table = model.embeddings.weight.detach()
    vectors = torch.stack([table[pieces_of(model, term.term) or [0]].mean(dim=0) for term in terms])
    return torch.nn.functional.normalize(vectors.mean(dim=0), dim=0) * vectors.norm(dim=1).mean()


def _edited_rows(
    data: TrainingData, lists: Sequence[Sequence[Term]], tokens: float, rng: random.Random
) -> list[WeightedRow]:
    """Puts a term of each list in turn into a text. The target is what the text gets with a neutral word there.

    Each predicted class is drawn equally often, so that a rare one is repaired as well.
    """
    predictor = data.original.predictor
    edits: list[Edit] = []
    while tokens > 0 and len(edits) < _MOST_EXAMPLES:
        term = rng.choice(lists[len(edits) % len(lists)])
        base = rng.choice(data.rows).texts
        if rng.random() < _SHORT_SHARE:
            base = shortened(base, rng)
        base = data.without_terms(base)
        if isinstance(term, ListedTerm) and term.term_list.practice and rng.random() < _SENTENCE_SHARE:
            edits.append(_in_a_sentence(term, base, rng))
        else:
            edits.append(_insertion(term, Row(base), rng))
        tokens -= predictor.count_tokens([edits[-1].control])[0]
    predictions = predictor([edit.control for edit in edits])
    classes = data.original.outcomes.groups(predictions)
    weights = 1 / np.bincount(classes)[classes]
    training_rows = []
    for edit, logits, weight in zip(edits, predictions.logits.tolist(), weights / weights.mean(), strict=True):
        training_rows.append(WeightedRow(Row(edit.treated, values=tuple(logits)), weight))
    return training_rows


def _in_a_sentence(term: ListedTerm, texts: Texts, rng: random.Random) -> Edit:
    """Returns a neutral sentence with the term and with a neutral word. Half of the time it joins the texts."""
    sentence, place = rng.choice(term.term_list.practice), rng.choice((START, END))
    stands_alone = len(texts) == 1 and rng.random() < 0.5

    def with_words(words: str) -> Texts:
        filled = sentence.format(words)
        return (filled,) if stands_alone else tuple(with_sentence(text, filled, place, 0) for text in texts)

    return Edit(with_words(term.term), with_words(_neutral_word(term, rng)))


def _neutral_word(term: ListedTerm, rng: random.Random) -> str:
    """Draws the word whose effect a term is to have, on average."""
    term_list = term.term_list
    return rng.choice(term_list.terms if term_list.average_is_neutral else term_list.stand_ins)


def _insertion(term: Term, row: Row, rng: random.Random) -> Edit:
    """Returns a text with the term, and with a neutral word at the same place or, for an unlisted term, as it is."""
    draw = rng.getrandbits(32)

    def with_words(words: str) -> Row:
        return insert_word(row, (words, "cue"), random.Random(draw), term.segment)

    control = with_words(_neutral_word(term, rng)) if isinstance(term, ListedTerm) else row
    return Edit(with_words(term.term).texts, control.texts)


def _real_rows(
    data: TrainingData, unseen: Collection[str], tokens: float, kept_weight: float, rng: random.Random
) -> list[WeightedRow]:
    """Returns the user's own rows that hold a term, as far as so many tokens go."""
    holders = []
    for row in rng.sample(data.rows, len(data.rows)):
        held = data.held(row.texts)
        if held and not any(term.name in unseen for term in held):
            holders.append(row)
            tokens -= data.original.predictor.count_tokens([row.texts])[0]
        if tokens <= 0 or len(holders) == _MOST_EXAMPLES:
            break
    rows, is_kept = data.real_examples(holders)
    return [WeightedRow(row, kept_weight if kept else 1) for row, kept in zip(rows, is_kept, strict=True)]


def _squared_error(logits: Tensor, examples: Sequence[Example]) -> Tensor:
    targets = torch.tensor([example.row.values for example in examples], device=logits.device)
    return (logits - targets).square().sum()
