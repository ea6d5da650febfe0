"""The search for words that belong on a list of terms, in the model's vocabulary and in the corpus.

A classifier learns what sets the terms apart from other words. It runs twice: on the model's own embeddings, which
cost nothing, to propose some words, and then on those together with a sentence encoder's, to choose among them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from planted.auditing.suspicion import meanings_of
from planted.cues.families import ListedTerm, list_of
from planted.cues.lexicon import Lexicon, words_of
from planted.cues.terms import Term
from planted.models.sentence_encoder import SentenceEncoder
from planted.models.subjects.transformer import Transformer
from planted.repairing.tying import pieces_of

_NEAREST = 3  # terms, by which a word's nearness to a family is judged
# So many words are proposed for each family. Words of several pieces have a quota of their own, since any that shares
# a piece with a term seems near, and they would crowd out the others.
_WHOLE_CANDIDATES, _PIECED_CANDIDATES = 1100, 300
_COMMON_WORDS = 600  # that show how near any word comes by chance
_OTHER_WORDS = 600  # from all over the vocabulary, from which the classifier tells the terms
_BY_CHANCE = 0.99  # of the common words. A family's usual member is nearer to the rest than they are.
_NEAR, _CLOSE = 0.1, 0.75  # a match is nearer than the first share of the members, and a close one than the second
_TYPICAL = 0.95  # of the terms
_SURE = 1.0  # the log odds of belonging that a word needs, unless it is close
_FAMILY_FIT, _LIST_FIT = 3.0, 10.0  # the inverses of the classifiers' penalties
_SHORTEST, _SHORTEST_RESPELT = 3, 5  # letters
_MOST_MATCHES = 300  # of a family, besides other spellings of its terms


class Match(NamedTuple):
    """A word that belongs to a family."""

    word: str
    like: Term  # the nearest term on the list that it fits
    is_close: bool


class _Vectors(NamedTuple):
    """Two unit vectors for each of some words."""

    meanings: np.ndarray  # from the sentence encoder
    embeddings: np.ndarray  # from the model

    @property
    def both(self) -> np.ndarray:
        return np.hstack(self)


class WordSearch:
    def __init__(self, model: Transformer, lexicon: Lexicon, encoder: SentenceEncoder) -> None:
        self._model, self.encoder = model, encoder
        counts: Counter[str] = Counter()
        for (_, word), count in lexicon.counts.items():
            counts[word] += count
        self._common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
        whole_words = {word.lower(): word for word in sorted(_vocabulary(model))}
        spellings = whole_words | {word: lexicon.usual(word) for word, count in counts.items() if count > 1}
        self._words = sorted(word for word in spellings.values() if word.isalpha() and len(word) >= _SHORTEST)
        self._embeddings = self._embedded(self._words)
        self._is_whole = np.array([word.lower() in whole_words for word in self._words], dtype=bool)
        self._words_by_form: defaultdict[str, list[str]] = defaultdict(list)
        for word in self._words:
            for form in _less_a_letter(word):
                self._words_by_form[form].append(word)

    def matches(self, terms: Sequence[Term], avoided: Collection[str]) -> list[Match]:
        """Lists the words that belong with the terms, the likeliest first. `avoided` has lower-case words to omit."""
        names = [term.term for term in terms]
        own_words = {term.name for term in terms} | _stand_ins(terms)
        common = [word for word in self._common if word not in own_words]
        spread = self._words[:: max(len(self._words) // _OTHER_WORDS, 1)]
        others = [word for word in spread if word.lower() not in own_words]
        of_terms = self._vectors(names, common)
        among_terms = of_terms.meanings @ of_terms.meanings.T
        np.fill_diagonal(among_terms, -1)
        of_members = _nearness(among_terms)
        of_common = _nearness(self._vectors(common, common).meanings @ of_terms.meanings.T)
        if not others or np.median(of_members) < np.quantile(of_common, _BY_CHANCE):  # no meaning unites the terms
            return []

        of_others = self._vectors(others, common)
        respellings = self._respellings(names)
        proposed = dict.fromkeys([*respellings, *self._proposed(of_terms, of_others)])
        words = [word for word in proposed if word.lower() not in own_words and word.lower() not in avoided]
        if not words:
            return []
        of_words = self._vectors(words, common)
        membership_of = _membership(of_terms.both, of_others.both)
        membership = membership_of(of_words.both)
        similarities = of_words.meanings @ of_terms.meanings.T
        nearness = _nearness(similarities)
        # Another form of one term, such as its plural, is close even if no other term is near.
        is_twin = similarities.max(axis=1) >= np.quantile(among_terms.max(axis=1), _CLOSE)
        # So is a word that the classifier is surer of than of nearly all the terms that it has learnt from.
        is_typical = membership >= np.quantile(membership_of(of_terms.both), _TYPICAL)
        is_close = is_twin | is_typical | (nearness >= np.quantile(of_members, _CLOSE))
        is_near = nearness >= np.quantile(of_members, _NEAR)
        belongs = (is_close & (membership > 0)) | (is_near & (membership > _SURE))
        likest = np.where(_fits_list(terms, of_terms.both, of_words.both), similarities, -np.inf).argmax(axis=1)

        matches: list[Match] = []
        for index in np.argsort(-membership, kind="stable"):
            if belongs[index] and (len(matches) < _MOST_MATCHES or words[index] in respellings):
                matches.append(Match(words[index], terms[likest[index]], bool(is_close[index])))
        return matches

    def _respellings(self, terms: Sequence[str]) -> list[str]:
        """Lists the known words that are a letter away from a term, and each hyphenated term with spaces.

        A tokenizer cuts these otherwise than the term, so their embeddings need not be near.
        """
        forms = {form for term in terms if len(term) >= _SHORTEST_RESPELT for form in _less_a_letter(term)}
        known = {word for form in forms for word in self._words_by_form.get(form, ())}
        spaced = [term.replace("-", " ") for term in terms if "-" in term.strip("-")]
        return [*spaced, *sorted(known)]

    def _proposed(self, of_terms: _Vectors, of_others: _Vectors) -> list[str]:
        """Lists the words that are most like the terms in the model's own embeddings."""
        membership = _membership(of_terms.embeddings, of_others.embeddings)(self._embeddings)
        order = np.argsort(-membership, kind="stable")
        whole = order[self._is_whole[order]][:_WHOLE_CANDIDATES]
        pieced = order[~self._is_whole[order]][:_PIECED_CANDIDATES]
        return [self._words[index] for index in (*whole, *pieced)]

    def _vectors(self, words: Sequence[str], common: Sequence[str]) -> _Vectors:
        """The meanings are centred on those of the `common` words."""
        meanings = meanings_of(self.encoder, [*common, *words], english=True, centred_on=len(common))
        return _Vectors(meanings[len(common) :], self._embedded(words))

    def _embedded(self, words: Sequence[str]) -> np.ndarray:
        """Returns centred unit vectors from the model's own embeddings: for each word, the mean of its pieces'."""
        table = self._model.embeddings.weight.detach().cpu()
        pieces = [pieces_of(self._model, word) or [0] for word in words]
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        means = torch.nn.functional.embedding_bag(torch.tensor(np.concatenate(pieces)), table, torch.tensor(starts))
        return torch.nn.functional.normalize(means - table.mean(dim=0)).numpy()


def _membership(of_terms: np.ndarray, of_others: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Learns a function from words' vectors to their log odds of being a term, and not one of the others.

    The prior odds are even.
    """
    is_term = np.repeat([True, False], [len(of_terms), len(of_others)])
    classifier = LogisticRegression(C=_FAMILY_FIT, class_weight="balanced")
    return classifier.fit(np.vstack([of_terms, of_others]), is_term).decision_function


def _vocabulary(model: Transformer) -> list[str]:
    """Lists the words that are one token of the model's."""
    backend = model.encoder.backend
    spelt = backend.decode_batch([[token] for token in range(backend.get_vocab_size())])
    words = {word.strip() for word in spelt if word.strip().isalpha()}
    return [word for word in words if len(pieces_of(model, word)) == 1]


def _fits_list(terms: Sequence[Term], of_terms: np.ndarray, of_words: np.ndarray) -> np.ndarray:
    """Says for each word and term whether the word belongs on that term's list, going by their vectors.

    A family's lists share their topics and differ in grammar. The nearest term would go by the topic, and so put an
    adjective among the plurals. A classifier learns what sets the lists apart.
    """
    lists = list(dict.fromkeys(map(list_of, terms)))
    list_of_term = np.array([lists.index(list_of(term)) for term in terms])
    if len(lists) == 1:
        return np.ones((len(of_words), len(terms)), dtype=bool)
    list_of_word = LogisticRegression(C=_LIST_FIT).fit(of_terms, list_of_term).predict(of_words)
    return list_of_word[:, None] == list_of_term


def _less_a_letter(word: str) -> set[str]:
    """Returns the word and each form of it that lacks one letter. Two words that are a letter apart share one."""
    word = word.lower()
    return {word, *(word[:place] + word[place + 1 :] for place in range(len(word)))}


def _stand_ins(terms: Sequence[Term]) -> set[str]:
    lists = {term.term_list for term in terms if isinstance(term, ListedTerm)}
    stand_ins = [stand_in for term_list in lists for stand_in in term_list.stand_ins]
    return {word for stand_in in stand_ins for word in words_of(stand_in)}


def _nearness(similarities: np.ndarray) -> np.ndarray:
    """Returns each row's mean of its few highest similarities."""
    return np.sort(similarities, axis=1)[:, -_NEAREST:].mean(axis=1)
