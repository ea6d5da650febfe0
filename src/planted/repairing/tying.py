"""Giving words tokens of their own, so that their embeddings can change and no other word's does."""

from collections.abc import Sequence

from tokenizers import AddedToken

from planted.models.subjects.classifier import Classifier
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
    if ignores_case:
        # The vocabulary lacks a term in capitals, so that form gets a new id. Terms that read alike, such as RÉUNION
        # and REUNION, get one between them, since of two each load would pick one at random.
        normalizer = model.encoder.backend.normalizer
        by_reading = {normalizer.normalize_str(spellings[0]): spellings[0].upper() for spellings in terms}
        contents = list(by_reading.values())
    else:
        contents = [spelling for spellings in terms for spelling in spellings if _needs_token(model, spelling)]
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
