"""Giving words tokens of their own, so that their embeddings can change and no other word's does."""

from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import AddedToken

from planted.data.rows import Texts
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import Subject
from planted.models.subjects.transformer import Transformer


def pieces_of(model: Classifier, words: str) -> list[int]:
    """Returns the ids of some words as they are read inside a sentence."""
    backend = model.encoder.backend
    first_word = backend.encode("a", add_special_tokens=False).ids
    return backend.encode(f"a {words}", add_special_tokens=False).ids[len(first_word) :]


def own_tokens(model: Transformer, terms: Sequence[Sequence[str]]) -> list[set[int]]:
    """Makes each term, given as its spellings, a single token, and returns the ids of each one's tokens.

    A new token matches whole words only, so "trans" leaves "transport" alone. A spelling for which the tokenizer can
    have no new token keeps its old one.
    """
    ignores_case = _ignores_case(model)
    contents = []
    for spellings in terms:
        if ignores_case:  # the vocabulary lacks the term in capitals, so that form gets a new id
            contents.append(spellings[0].upper())
        else:
            contents += [spelling for spelling in spellings if _needs_token(model, spelling)]
    if ignores_case:  # of two tokens that read alike, such as RÉUNION and REUNION, each load would pick one at random
        normalizer = model.encoder.backend.normalizer
        contents = list({normalizer.normalize_str(word): word for word in contents}.values())
    takes_space = model.encoder.space_is_token
    tokens = [AddedToken(word, single_word=True, lstrip=takes_space, normalized=ignores_case) for word in contents]
    model.extend_vocabulary(tokens)
    return [_ids_of(model, spellings) for spellings in terms]


def _ignores_case(model: Transformer) -> bool:
    normalizer = model.encoder.backend.normalizer
    return normalizer is not None and normalizer.normalize_str("A") == "a"


def _needs_token(model: Transformer, spelling: str) -> bool:
    return model.encoder.backend.token_to_id(spelling) is None or len(pieces_of(model, spelling)) > 1


def _ids_of(model: Transformer, spellings: Sequence[str]) -> set[int]:
    """Returns the tokens that are a whole spelling, inside a sentence or at the start of a text."""
    ids: set[int] = set()
    for spelling in spellings:
        readings = [pieces_of(model, spelling)]
        if not spelling.islower():  # in lower case, the form without a space is mostly the end of another word
            readings.append(model.encoder.backend.encode(spelling, add_special_tokens=False).ids)
        ids.update(reading[0] for reading in readings if len(reading) == 1)
    return ids - set(model.tokenizer.all_special_ids)


def changed_tokens(original: Classifier, repaired: Classifier) -> np.ndarray | None:
    """Returns a mask of the tokens whose embeddings are new or differ, or None if any other weight differs too."""
    old_table, new_table = original.embeddings.weight, repaired.embeddings.weight
    old_weights = [weight for weight in original.parameters() if weight is not old_table]
    new_weights = [weight for weight in repaired.parameters() if weight is not new_table]
    if len(old_weights) != len(new_weights) or not all(map(torch.equal, old_weights, new_weights)):
        return None
    changed = np.ones(len(new_table), dtype=bool)
    changed[: len(old_table)] = (old_table != new_table[: len(old_table)]).any(dim=1).numpy(force=True)
    return changed


def count_untouched(original: Subject, repaired: Subject, texts: Sequence[Texts]) -> int | None:
    """Counts the texts that both models read as the same embeddings. Returns None if other weights differ."""
    if not (isinstance(original, Classifier) and isinstance(repaired, Classifier)):
        return None
    changed = changed_tokens(original, repaired)
    if changed is None:
        return None
    readings = zip(original.encoder.ids_of(texts), repaired.encoder.ids_of(texts), strict=True)
    return sum(old_ids == new_ids and not changed[new_ids].any() for old_ids, new_ids in readings)
