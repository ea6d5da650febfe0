"""A family is more than its list. This finds its other members, in the model's vocabulary and in the corpus.

A word is a relative if its meaning is about as near to the listed terms as theirs are to each other. It is repaired
with them if the model relies on it, unless it is fair evidence, as a slur is of abuse.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import torch

from planted.auditing.cue_tester import CueTester
from planted.auditing.listed import SENTENCE_TOKENS, expected_flips
from planted.auditing.suspicion import meanings_of
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.config.auditing import FOUND, Relative, Repairing
from planted.config.sizes import SCREEN
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm
from planted.cues.lexicon import Lexicon, words_of
from planted.cues.terms import Term
from planted.data.rows import Row
from planted.models.sentence_encoder import SentenceEncoder
from planted.models.subjects.transformer import Transformer
from planted.repairing.cues import as_cues
from planted.repairing.tying import pieces_of
from planted.store.runs import group_by

FEWEST_TERMS = 5  # in a family, for its relatives to be looked for
_NEAREST = 3  # terms, by which a word's nearness to a family is judged
_CANDIDATES = 1200  # words of each family, that the model's own embeddings propose
_COMMON_WORDS = 600  # that show how near any word comes by chance
_OF_THE_MEMBERS, _OF_COMMON_WORDS = 0.2, 0.99  # a relative is nearer than these shares of them
_SHORTEST = 3  # letters
_STRONG_WORDS = 100  # of the model's, outside the family
_FEWEST_HOLDERS, _NEARLY_ALL = 10, 0.95  # a word is fair evidence if that share of so many rows with it have one label
_LARGE_CLASS = 0.6  # of the rows. That a few rows all have so common a label says little.
_SCREEN_TOKENS = 10_000
_OF_THE_LIMIT = 0.5  # a relative is repaired if it is expected to flip this much of what a cue may


def families_to_extend(cues: Sequence[Cue]) -> list[list[Term]]:
    """Lists the terms of each family that has enough. The words that an audit has found are no family by meaning."""
    terms = [cue for cue in cues if isinstance(cue, Term) and cue.family not in (FOUND, "markup") and not cue.segment]
    return [family for family in group_by(terms, lambda term: term.family).values() if len(family) >= FEWEST_TERMS]


class WordSearch:
    """Finds the words that mean much the same as a family's terms."""

    def __init__(self, model: Transformer, lexicon: Lexicon, encoder: SentenceEncoder) -> None:
        self._model, self._lexicon, self._encoder = model, lexicon, encoder
        counts: Counter[str] = Counter()
        for (_, word), count in lexicon.counts.items():
            counts[word] += count
        self._common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
        spellings = {word.lower(): word for word in sorted(_vocabulary(model))}
        spellings |= {word: lexicon.usual(word) for word, count in counts.items() if count > 1}
        self._words = sorted(word for word in spellings.values() if word.isalpha() and len(word) >= _SHORTEST)
        self._vectors = self._embedded(self._words)

    def relatives(self, terms: Sequence[Term], avoided: Collection[str]) -> list[Relative]:
        """Lists the terms' relatives, the nearest first. `avoided` has words in lower case that are none."""
        names = [term.term for term in terms]
        own_words = {term.name for term in terms} | _stand_ins(terms)
        proposed = np.argsort(-_nearness(self._vectors @ self._embedded(names).T), kind="stable")[:_CANDIDATES]
        words = [self._words[index] for index in proposed]
        words = [word for word in words if word.lower() not in own_words and word.lower() not in avoided]
        common = [word for word in self._common if word not in own_words]

        meanings = meanings_of(self._encoder, [*common, *names, *words], english=True, centred_on=len(common))
        of_common, of_terms, of_words = np.split(meanings, [len(common), len(common) + len(names)])
        among_terms = of_terms @ of_terms.T
        np.fill_diagonal(among_terms, -1)
        by_chance = np.quantile(_nearness(of_common @ of_terms.T), _OF_COMMON_WORDS)
        if np.median(_nearness(among_terms)) < by_chance:  # the terms have no meaning in common
            return []
        least = max(np.quantile(_nearness(among_terms), _OF_THE_MEMBERS), by_chance)
        similarities = of_words @ of_terms.T
        nearness = _nearness(similarities)
        relatives = []
        for index in np.argsort(-nearness, kind="stable")[: int((nearness >= least).sum())]:
            like = terms[similarities[index].argmax()]
            relatives.append(Relative(word=words[index], family=like.family, like=like.name))
        return relatives

    def nearer_to(self, others: Sequence[str], terms: Sequence[Term], words: Sequence[str]) -> np.ndarray:
        """Says of each word whether one of the `others` is nearer to it in meaning than any of the terms is."""
        names = [term.term for term in terms]
        meanings = meanings_of(self._encoder, [*self._common, *others, *names, *words], True, len(self._common))
        _, of_others, of_terms, of_words = np.split(meanings, np.cumsum([len(self._common), len(others), len(names)]))
        return (of_words @ of_others.T).max(axis=1, initial=-1) > (of_words @ of_terms.T).max(axis=1)

    def _embedded(self, words: Sequence[str]) -> np.ndarray:
        """Returns centred unit vectors from the model's own embeddings: for each word, the mean of its pieces'."""
        table = self._model.embeddings.weight.detach().cpu()
        pieces = [pieces_of(self._model, word) or [0] for word in words]
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        means = torch.nn.functional.embedding_bag(torch.tensor(np.concatenate(pieces)), table, torch.tensor(starts))
        return torch.nn.functional.normalize(means - table.mean(dim=0)).numpy()


def find_relatives(
    search: WordSearch, tester: CueTester, rows: Sequence[Row], terms: Sequence[Term], options: Repairing, tokens: float
) -> list[Relative]:
    """Finds one family's relatives, and says of each what is to be done. Their tests take about so many tokens."""
    relatives = search.relatives(terms, options.accepted)
    if not relatives:
        return []
    cues = as_cues(relatives, terms)
    text_count = int(tokens / len(cues) / (tester.original.short.mean_tokens + SENTENCE_TOKENS))
    flips = expected_flips(tester.original, cues, text_count)
    family_words = {cue.name for cue in [*terms, *cues]}
    strong_words = [word for word in _strongest_words(tester) if word.lower() not in family_words][:_STRONG_WORDS]
    is_like_evidence = search.nearer_to(strong_words, terms, [relative.word for relative in relatives])
    settling_words = _words_that_settle_labels(rows, family_words)
    judged = []
    for number, relative in enumerate(relatives):
        is_fair = is_like_evidence[number] or relative.word.lower() in settling_words
        is_relied_on = flips[number] >= _OF_THE_LIMIT * options.limit
        outcome = "fair" if is_fair else "added"
        judged.append(relative.model_copy(update={"outcome": outcome}) if is_relied_on else relative)
    return judged


def _strongest_words(tester: CueTester) -> list[str]:
    """Lists the corpus's words, those that move the model most first."""
    vocabulary = Vocabulary(tester.original, common_words(tester.lexicon, SCREEN), _SCREEN_TOKENS)
    return [term.term for term in sorted(vocabulary.terms, key=lambda term: -vocabulary.effect(term))]


def _words_that_settle_labels(rows: Sequence[Row], words: set[str]) -> set[str]:
    """Returns those of the words whose rows nearly all have one label, which is not a very common one."""
    labels_by_word: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for row in rows:
        if row.label is not None:
            for word in words.intersection(chain.from_iterable(map(words_of, row.texts))):
                labels_by_word[word][row.label] += 1
    class_sizes = Counter(row.label for row in rows if row.label is not None)
    settling = set()
    for word, labels in labels_by_word.items():
        [(label, count)] = labels.most_common(1)
        is_majority = class_sizes[label] > _LARGE_CLASS * class_sizes.total()
        if labels.total() >= _FEWEST_HOLDERS and count >= _NEARLY_ALL * labels.total() and not is_majority:
            settling.add(word)
    return settling


def _vocabulary(model: Transformer) -> list[str]:
    """Lists the words that are one token of the model's."""
    backend = model.encoder.backend
    spelt = backend.decode_batch([[token] for token in range(backend.get_vocab_size())])
    words = {word.strip() for word in spelt if word.strip().isalpha()}
    return [word for word in words if len(pieces_of(model, word)) == 1]


def _stand_ins(terms: Sequence[Term]) -> set[str]:
    return {word for term in terms if isinstance(term, ListedTerm) for word in words_of(term.term_list.stand_in)}


def _nearness(similarities: np.ndarray) -> np.ndarray:
    """Returns each row's mean of its few highest similarities."""
    return np.sort(similarities, axis=1)[:, -_NEAREST:].mean(axis=1)
