"""The cues of a repair: those that are named, and the patterns and regions that an audit has found."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from planted.config.auditing import Relative, Repairing
from planted.cues.cue import Cue
from planted.cues.families import chosen_cues
from planted.cues.lexicon import words_of
from planted.cues.patterns import Pattern, patterns
from planted.cues.terms import Term, terms_of
from planted.data.rows import Row
from planted.store.runs import group_by

_MOST_DONORS, _LONGEST_DONOR = 200, 1000  # stretches for each label, and their characters
_USUAL = 0.25  # of a label's donors
_UNLABELLED = "any"


def repair_cues(options: Repairing, rows: Sequence[Row], labels: Sequence[str]) -> list[Cue]:
    """Lists the cues. A pattern gets its donors from the training `rows`, and is left out if none of them holds it."""
    is_paired = len(rows[0].texts) > 1
    cues = chosen_cues(options, is_paired)
    cues += as_cues([relative for relative in options.relatives if relative.is_repaired], cues)
    for segment in (0, 1) if is_paired else (None,):
        for pattern in patterns(segment):
            donors = _donors(pattern, rows, labels) if (pattern.name, segment) in options.patterns else None
            if donors:
                cues.append(replace(pattern, donors=donors))
    return cues


def as_cues(relatives: Sequence[Relative], cues: Sequence[Cue]) -> list[Term]:
    """Makes a cue of each relative, which is tested as its nearest listed term is."""
    terms = group_by([cue for cue in cues if isinstance(cue, Term)], lambda term: (term.family, term.name))
    made = []
    for relative in relatives:
        for like in terms[relative.family, relative.like]:
            made.append(replace(like, name=relative.word.lower(), term=relative.word))
    return made


def held_out(options: Repairing, is_paired: bool) -> set[str]:
    """Names a fifth of the listed words of each family."""
    names = set()
    for family, cues in group_by(chosen_cues(options, is_paired), lambda cue: cue.family).items():
        terms = sorted({cue.name for cue in cues if terms_of(cue)})
        names |= set(random.Random(f"{options.seed} {family}").sample(terms, len(terms) // 5))
    return names


def words_of_cue(cue: Cue) -> list[str]:
    """Lists a cue's own words. A pattern's are those that it usually holds, such as the name of a news agency."""
    if not isinstance(cue, Pattern):
        return [term.term for term in terms_of(cue)]
    usual = set()
    for stretches in cue.donors.values():
        counts = Counter(word for stretch in stretches for word in set(words_of(stretch)))
        usual |= {word for word, count in counts.items() if count >= _USUAL * len(stretches) and word.isalpha()}
    return sorted(usual - ENGLISH_STOP_WORDS)


def _donors(pattern: Pattern, rows: Sequence[Row], labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Collects stretches that the pattern matches, under the labels of their rows."""
    donors: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        label = _UNLABELLED if row.label is None else labels[row.label]
        if len(donors.get(label, ())) < _MOST_DONORS and pattern.holds(row.texts):
            donors[label].append(pattern.occurrences(row.texts)[0].text_in(row.texts)[:_LONGEST_DONOR])
    return {label: tuple(stretches) for label, stretches in donors.items()}
