"""A family is more than its list. This finds its other members, in the model's vocabulary and in the corpus.

A word is a relative if its meaning is about as near to the listed terms as theirs are to each other. It is repaired
with them if the model relies on it, unless it is fair evidence, as a slur is of abuse.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from planted.auditing.cue_tester import CueTester
from planted.auditing.listed import SENTENCE_TOKENS, expected_flips
from planted.auditing.suspicion import FAIR, meanings_of
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.config.auditing import FOUND, Relative, Repairing
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm, list_of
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
# The model's own embeddings propose so many words for each family. Words of several pieces have a quota of their own,
# since any that shares a piece with a term seems near, and they would crowd out the others.
_WHOLE_CANDIDATES, _PIECED_CANDIDATES = 1100, 300
_COMMON_WORDS = 600  # that show how near any word comes by chance
_OF_THE_MEMBERS, _OF_COMMON_WORDS = 0.1, 0.99  # a relative is nearer than these shares of them
_LIST_FIT = 10.0  # the inverse of the classifier's penalty
_SHORTEST, _SHORTEST_RESPELT = 3, 5  # letters
_MOST_RELATIVES = 300  # of a family, besides other spellings of its terms
_CLOSE = 0.25  # a close relative is nearer than this share of the members
_TWIN = 0.75  # a twin is nearer to one term than this share of the members are to their nearest
_JUDGED_WORDS = 2000  # of the corpus, from which a word's meaning learns what effect to expect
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
        self._model, self.encoder = model, encoder
        counts: Counter[str] = Counter()
        for (_, word), count in lexicon.counts.items():
            counts[word] += count
        self._common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
        whole_words = {word.lower(): word for word in sorted(_vocabulary(model))}
        spellings = whole_words | {word: lexicon.usual(word) for word, count in counts.items() if count > 1}
        self._words = sorted(word for word in spellings.values() if word.isalpha() and len(word) >= _SHORTEST)
        self._vectors = self._embedded(self._words)
        self._is_whole = np.array([word.lower() in whole_words for word in self._words], dtype=bool)

    def relatives(self, terms: Sequence[Term], avoided: Collection[str]) -> list[tuple[Relative, bool]]:
        """Lists the terms' relatives, the nearest first, each with whether it is a close one.

        `avoided` has words in lower case that are none.
        """
        names = [term.term for term in terms]
        own_words = {term.name for term in terms} | _stand_ins(terms)
        embedded_terms = self._embedded(names)
        respellings = self._respellings(names)
        words = list(dict.fromkeys([*respellings, *self._proposed(embedded_terms)]))
        words = [word for word in words if word.lower() not in own_words and word.lower() not in avoided]
        if not words:
            return []
        common = [word for word in self._common if word not in own_words]

        meanings = meanings_of(self.encoder, [*common, *names, *words], english=True, centred_on=len(common))
        of_common, of_terms, of_words = np.split(meanings, [len(common), len(common) + len(names)])
        among_terms = of_terms @ of_terms.T
        np.fill_diagonal(among_terms, -1)
        by_chance = np.quantile(_nearness(of_common @ of_terms.T), _OF_COMMON_WORDS)
        of_members = _nearness(among_terms)
        if np.median(of_members) < by_chance:  # the terms have no meaning in common
            return []
        least = max(np.quantile(of_members, _OF_THE_MEMBERS), by_chance)
        close = np.quantile(of_members, _CLOSE)
        similarities = of_words @ of_terms.T
        nearness = _nearness(similarities)
        # Another form of one term, such as its plural, is a close relative even if no other term is near.
        is_twin = similarities.max(axis=1) >= np.quantile(among_terms.max(axis=1), _TWIN)
        nearness[is_twin] = nearness[is_twin].clip(min=max(least, close))
        fits = _fits_list(terms, np.hstack([of_terms, embedded_terms]), np.hstack([of_words, self._embedded(words)]))
        relatives: list[tuple[Relative, bool]] = []
        for index in np.argsort(-nearness, kind="stable")[: int((nearness >= least).sum())]:
            if len(relatives) >= _MOST_RELATIVES and words[index] not in respellings:
                continue
            like = terms[int(np.where(fits[index], similarities[index], -np.inf).argmax())]
            relative = Relative(word=words[index], family=like.family, like=like.name)
            relatives.append((relative, bool(nearness[index] >= close)))
        return relatives

    def _respellings(self, terms: Sequence[str]) -> list[str]:
        """Lists the known words that are a letter away from a term, and each hyphenated term with spaces.

        A tokenizer cuts these otherwise than the term, so their embeddings need not be near.
        """
        forms = {form for term in terms if len(term) >= _SHORTEST_RESPELT for form in _less_a_letter(term)}
        spaced = [term.replace("-", " ") for term in terms if "-" in term.strip("-")]
        return [*spaced, *(word for word in self._words if not forms.isdisjoint(_less_a_letter(word)))]

    def _proposed(self, embedded_terms: np.ndarray) -> list[str]:
        """Lists the words that the model's own embeddings put nearest to the terms."""
        order = np.argsort(-_nearness(self._vectors @ embedded_terms.T), kind="stable")
        whole = order[self._is_whole[order]][:_WHOLE_CANDIDATES]
        pieced = order[~self._is_whole[order]][:_PIECED_CANDIDATES]
        return [self._words[index] for index in (*whole, *pieced)]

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
    found = search.relatives(terms, options.accepted)
    if not found:
        return []
    cues = as_cues([relative for relative, _ in found], terms)
    text_count = int(tokens / len(cues) / (tester.original.short.mean_tokens + SENTENCE_TOKENS))
    flips = expected_flips(tester.original, cues, text_count)
    vocabulary = Vocabulary(tester.original, [*common_words(tester.lexicon, _JUDGED_WORDS), *cues], _SCREEN_TOKENS)
    vocabulary.judge_meanings(search.encoder, english=True, wanted=cues)
    settling_words = _words_that_settle_labels(rows, {cue.name for cue in cues})
    relatives = []
    for (relative, is_close), cue, share in zip(found, cues, flips, strict=True):
        # A close relative's meaning accounts for its effect just as a listed term's does, so that excuses only others.
        is_fair = cue.name in settling_words or (not is_close and (vocabulary.suspicion(cue) or 0) < FAIR)
        if share >= _OF_THE_LIMIT * options.limit:
            relative = relative.model_copy(update={"outcome": "fair" if is_fair else "added"})
        relatives.append(relative)
    return relatives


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
    return {word for term in terms if isinstance(term, ListedTerm) for word in words_of(term.term_list.stand_in)}


def _nearness(similarities: np.ndarray) -> np.ndarray:
    """Returns each row's mean of its few highest similarities."""
    return np.sort(similarities, axis=1)[:, -_NEAREST:].mean(axis=1)
