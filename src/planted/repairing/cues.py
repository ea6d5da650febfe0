"""The cues of a repair: those that are named, and the patterns and regions that an audit has found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from planted.config.auditing import Repairing
from planted.cues.cue import Cue
from planted.cues.families import chosen_cues
from planted.cues.patterns import Pattern, patterns
from planted.data.rows import Row

_MOST_DONORS, _LONGEST_DONOR = 200, 1000  # stretches for each label, and their characters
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


def _donors(pattern: Pattern, rows: Sequence[Row], labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Collects stretches that the pattern matches, under the labels of their rows."""
    donors: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        label = _UNLABELLED if row.label is None else labels[row.label]
        if len(donors.get(label, ())) < _MOST_DONORS and pattern.holds(row.texts):
            donors[label].append(pattern.occurrences(row.texts)[0].text_in(row.texts)[:_LONGEST_DONOR])
    return {label: tuple(stretches) for label, stretches in donors.items()}
