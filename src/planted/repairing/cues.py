"""The cues of a repair: those that are named, and the patterns and regions that an audit has found."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from planted.config.auditing import Repairing
from planted.cues.cue import Cue
from planted.cues.families import chosen_cues
from planted.cues.lexicon import words_of
from planted.cues.patterns import Pattern, patterns
from planted.cues.terms import terms_of
from planted.data.rows import Row

_MOST_DONORS, _LONGEST_DONOR = 200, 1000  # stretches for each label, and their characters
_USUAL = 0.25  # of a label's donors
_UNLABELLED = "any"


def repair_cues(options: Repairing, rows: Sequence[Row], labels: Sequence[str]) -> list[Cue]:
    """Lists the cues. A pattern gets its donors from the training `rows`, and is left out if none of them holds it."""
    is_paired = len(rows[0].texts) > 1
    cues = chosen_cues(options, is_paired)
    for segment in (0, 1) if is_paired else (None,):
        for pattern in patterns(segment):
            donors = _donors(pattern, rows, labels) if (pattern.name, segment) in options.patterns else None
            if donors:
                cues.append(replace(pattern, donors=donors))
    return cues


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
