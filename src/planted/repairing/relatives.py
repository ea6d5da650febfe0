"""A family is more than its list. This decides which of its other members, its relatives, are repaired with it.

A relative is repaired if the model relies on it, or if the repaired model would treat it unlike the listed terms.
One that is fair evidence, as a slur is of abuse, is left alone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
from scipy.stats import binom

from planted.auditing.cue_tester import CueTester
from planted.auditing.listed import affordable_texts, expected_flips, flips_by, mean_shifts
from planted.auditing.suspicion import FAIR
from planted.auditing.trials import AuditContext
from planted.auditing.vocabulary import Vocabulary, common_words
from planted.config.auditing import FOUND, Relative, Repairing
from planted.cues.cue import Cue
from planted.cues.families import ListedTerm
from planted.cues.lexicon import words_of
from planted.cues.terms import Term
from planted.data.rows import Row
from planted.models.predictor import Predictor
from planted.repairing.cues import as_cues
from planted.repairing.word_search import WordSearch
from planted.store.runs import group_by

FEWEST_TERMS = 5  # in a family, for its relatives to be looked for
_JUDGED_WORDS = 2000  # of the corpus, from which a word's meaning learns what effect to expect
_FEWEST_HOLDERS, _NEARLY_ALL = 10, 0.95  # a word is fair evidence if that share of so many rows with it have one label
_LARGE_CLASS = 0.6  # of the rows. That a few rows all have so common a label says little.
_ALPHA = 0.01  # of the test that a word's rows have a label more often than its family's
_SCREEN_TOKENS = 10_000
_OF_THE_LIMIT = 0.5  # a relative is repaired if it is expected to flip this much of what a cue may
_STANDS_OUT = 0.1  # of that limit too. It is low, since tying a word that is so near its list changes little.


def families_to_extend(cues: Sequence[Cue]) -> list[list[Term]]:
    """Lists the terms of each family that has enough. The words that an audit has found are no family by meaning."""
    terms = [cue for cue in cues if isinstance(cue, Term) and cue.family not in (FOUND, "markup") and not cue.segment]
    return [family for family in group_by(terms, lambda term: term.family).values() if len(family) >= FEWEST_TERMS]


def find_relatives(
    search: WordSearch, tester: CueTester, rows: Sequence[Row], terms: Sequence[Term], options: Repairing, tokens: float
) -> list[Relative]:
    """Finds one family's relatives, and says of each what is to be done. Their tests take about so many tokens."""
    matches = search.matches(terms, options.accepted)
    if not matches:
        return []
    found = [Relative(word=match.word, family=match.like.family, like=match.like.name) for match in matches]
    cues = as_cues(found, terms)
    flips = expected_flips(tester.original, cues, affordable_texts(tester.original, len(cues), tokens))
    vocabulary = Vocabulary(tester.original, [*common_words(tester.lexicon, _JUDGED_WORDS), *cues], _SCREEN_TOKENS)
    vocabulary.judge_meanings(search.encoder, english=True, wanted=cues)
    evidence = LabelEvidence(rows, terms, cues)
    relatives = []
    for relative, match, cue, share in zip(found, matches, cues, flips, strict=True):
        is_fair = evidence.settles_the_label(cue.name)
        if not match.is_close:  # these would excuse a listed term too, and so do not excuse a word much like one
            is_fair |= evidence.outdoes_the_family(cue.name) or (vocabulary.suspicion(cue) or 0) < FAIR
        is_relied_on = share >= _OF_THE_LIMIT * options.limit
        outcome = "fair" if is_fair else "added" if is_relied_on else "unused"
        relatives.append(relative.model_copy(update={"outcome": outcome}))
    return relatives


def left_behind(
    original: AuditContext, repaired: Predictor, relatives: Sequence[Relative], terms: Sequence[Term], tokens: float
) -> dict[Term, Term]:
    """Maps each unused relative that the repaired model treats unlike its list to a term of that list.

    The embedding that a list shares may keep some effect, and a member without any then stands out.
    """
    unused = [relative for relative in relatives if relative.outcome == "unused"]
    if not unused:
        return {}
    listed = {(term.family, term.name): term for term in terms}
    likes = [listed[relative.family, relative.like] for relative in unused]
    cues = as_cues(unused, terms)
    context = replace(original, predictor=repaired)
    text_count = affordable_texts(original, len(cues), tokens)
    in_texts = mean_shifts(context, cues, text_count) - mean_shifts(context, likes, text_count)
    alone = _margins_alone(context, cues) - _margins_alone(context, likes)
    stands_out = flips_by(context, np.fmax(in_texts, alone)) >= _STANDS_OUT * context.limit
    return dict(compress(zip(cues, likes, strict=True), stands_out))


def _margins_alone(context: AuditContext, terms: Sequence[Term]) -> np.ndarray:
    """Returns each term's mean margins in its list's sentences, with no text beside them. Without a list, NaN."""
    segments = len(context.short.rows[0].texts)
    lists = [term.term_list if isinstance(term, ListedTerm) else None for term in terms]
    margins = np.full((len(terms), len(context.outcomes.names)), np.nan)
    for term_list, numbers in group_by(range(len(terms)), lists.__getitem__).items():
        if term_list:
            sentences = (*term_list.start, *term_list.middle, *term_list.end)
            texts = [(sentence.format(terms[number].term),) * segments for number in numbers for sentence in sentences]
            by_sentence = context.outcomes.margins(context.predictor(texts))
            margins[numbers] = by_sentence.reshape(len(numbers), len(sentences), -1).mean(axis=1)
    return margins


def marked_as_tied(relatives: Sequence[Relative], tied: Collection[Term]) -> list[Relative]:
    words = {term.term for term in tied}
    return [each.model_copy(update={"outcome": "tied"}) if each.word in words else each for each in relatives]


class LabelEvidence:
    """The labels of the rows that hold each of some words, beside those of the rows that hold a family's terms."""

    def __init__(self, rows: Sequence[Row], family: Sequence[Term], words: Sequence[Term]) -> None:
        listed, wanted = {term.name for term in family}, {word.name for word in words}
        self._of_all: Counter[int] = Counter()
        self._of_family: Counter[int] = Counter()
        self._of_word: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for row in rows:
            if row.label is None:
                continue
            held = set(chain.from_iterable(map(words_of, row.texts)))
            self._of_all[row.label] += 1
            if listed & held:
                self._of_family[row.label] += 1
            for word in wanted & held:
                self._of_word[word][row.label] += 1

    def settles_the_label(self, word: str) -> bool:
        """Says whether the word's rows nearly all have one label, which is not a very common one."""
        labels = self._of_word[word]
        if labels.total() < _FEWEST_HOLDERS:
            return False
        [(label, count)] = labels.most_common(1)
        return count >= _NEARLY_ALL * labels.total() and not self._is_very_common(label)

    def outdoes_the_family(self, word: str) -> bool:
        """Says whether the word's rows have a label clearly more often than the family's, unless it is very common."""
        labels = self._of_word[word]
        if not (labels and self._of_family):
            return False
        [(label, count)] = labels.most_common(1)
        family_share = self._of_family[label] / self._of_family.total()
        p_value = binom.sf(count - 1, labels.total(), family_share)
        return bool(p_value < _ALPHA) and not self._is_very_common(label)

    def _is_very_common(self, label: int) -> bool:
        return self._of_all[label] > _LARGE_CLASS * self._of_all.total()
