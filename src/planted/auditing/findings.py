"""An audit: which cues to test, what each comes to in the user's own rows, and the order in which to tell them."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.hosts import answered_rows, as_read, shortened
from planted.auditing.outcomes import Outcomes
from planted.auditing.search import Search
from planted.auditing.tables import SCHEMA
from planted.auditing.trials import Tested, Trials
from planted.config.auditing import FAMILIES, FOUND, PAIR_FAMILIES, Auditing, Cues
from planted.cues.edits import Cue, Terms
from planted.cues.families import cues_of
from planted.cues.lexicon import Lexicon, words_of
from planted.data.labels import below_chance, matched
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.metrics.intervals import difference_of_shares, share_of
from planted.models.predictor import Predictor, count_reasons
from planted.progress import log
from planted.store.files import Record, with_record

_STATUSES = ("relies", "undecided", "clear")
_ALIKE = 0.8  # of the hosts that either of two cues flips, the share that both do
_APART = 10  # so many found cues stand on their own, whatever their group


class EvaluationSet:
    """A subject on some of the user's rows: its predictions, and their labels in its terms."""

    def __init__(self, predictor: Predictor, rows: Sequence[Row], corpus: Record, options: Cues) -> None:
        self.predictor, self.notes = predictor, list[str]()
        self.rows, self.cut = as_read(predictor.subject, rows)
        if len(self.rows) < 2:
            raise PlantedError("The model's tokenizer finds nothing to read in these texts. Check the text column.")
        predictor.subject.confirm(predictor.subject.encode(self.rows[:200]))
        self.rows = answered_rows(predictor, self.rows)
        self.texts = [row.texts for row in self.rows]
        self.predictions = predictor(self.texts)
        self.outcomes = Outcomes(predictor.subject, self.predictions, corpus["problem"] == "regression")
        if self.outcomes.assumes_probability:
            self.notes.append(
                "The model's one number is taken for a probability, with a threshold of 0.5. See --threshold."
            )
        self.matching = self._match(list(corpus["labels"]), corpus["problem"], options.labels)
        self.truth = self.outcomes.truth(self.rows, self.matching) if self.matching else None

    def _match(self, labels: list[str], problem: str, given: Mapping[str, str]) -> list[int] | None:
        known, advice = (
            self.outcomes.labels,
            f"Say which is which, as in --labels {[*labels, 'a'][0]}={self.outcomes.labels[0]}.",
        )
        if not labels or problem == self.outcomes.problem == "regression":
            return [0] if labels and len(known) == 1 else None
        found, way = matched(labels, known, given) if problem == self.outcomes.problem else (None, "")
        if not found:
            self.notes.append(
                f"The data's labels are not the model's ({', '.join(known[:9])}), and are not used. {advice}"
            )
        elif problem == "classes":
            said = self.outcomes.groups(self.predictions).tolist()
            pairs = [
                (found[row.label], each) for row, each in zip(self.rows, said, strict=True) if row.label is not None
            ]
            if below_chance([label for label, _ in pairs], [each for _, each in pairs]):
                swapped = "The model agrees with the labels far less often than chance, so they may be swapped"
                self.notes.append(f"{swapped}, and are not used. {advice}")
                return None
        if found and way == "number" and not given:
            self.notes.append(f"The data's labels were matched by number: {labels[0]} is taken for {known[found[0]]}.")
        return found


def chosen_cues(options: Cues, pairs: bool, families: Iterable[str] = ()) -> list[Cue]:
    if not pairs and (wrong := set(options.families) & set(PAIR_FAMILIES)):
        raise PlantedError(f"The family {min(wrong)} is for pairs of texts. Name two text columns, or leave it out.")
    cues, accepted = cues_of([*options.families, *families], options.own, pairs), set(options.accepted)
    return [cue for cue in cues if accepted.isdisjoint([cue.name, f"family:{cue.family.lower()}"])]


def respelt(
    cues: Sequence[Cue], setting: EvaluationSet, lexicon: Lexicon, predictor: Predictor | None = None
) -> list[Cue]:
    """Adds each term in lower case and as the corpus spells it, where that makes a difference to the model."""
    found, hosts = (
        dict.fromkeys(cues),
        list(enumerate(shortened(each, random.Random(0)) for each in setting.texts[:24])),
    )
    for cue in (cue for cue in cues if isinstance(cue, Terms)):
        for spell in str.lower, lambda term: lexicon.usual(term.lower()):
            other = replace(cue, parts=tuple((side, spell(term)) for side, term in cue.parts))
            if other not in found:
                ours, theirs = (
                    (predictor or setting.predictor)([each.put(texts, at) for at, texts in hosts])
                    for each in (cue, other)
                )
                same_decisions = np.array_equal(ours.decisions, theirs.decisions)
                if not (same_decisions and np.allclose(ours.logits, theirs.logits, atol=1e-4)):
                    found[other] = None
    return list(found)


def controls_for(
    setting: EvaluationSet, texts: Sequence[Row], cues: Sequence[Cue], seed: int, predictor: Predictor | None = None
) -> tuple[Lexicon, Search]:
    """Control words are neither cues nor words that go with a prediction, which might hide a cue's effect."""
    lexicon = Lexicon([row.texts for row in answered_rows(predictor or setting.predictor, texts)])
    lexicon.avoid([word for cue in cues if isinstance(cue, Terms) for _, term in cue.parts for word in words_of(term)])
    return lexicon, Search(predictor or setting.predictor, setting.outcomes, lexicon, seed)


def examine(
    predictor: Predictor,
    searched: Sequence[Row],
    setting: EvaluationSet,
    options: Auditing,
    salient: Iterable[dict[str, Any]] = (),
) -> tuple[list[Tested], list[str]]:
    """Searches some texts and tests on the setting's. Also says what was not tested."""
    pairs, accepted = len(setting.texts[0]) > 1, set(options.accepted)
    cues = chosen_cues(options, pairs, () if options.only else (*FAMILIES, *PAIR_FAMILIES))
    lexicon, search = controls_for(setting, as_read(predictor.subject, searched)[0], cues, options.seed, predictor)
    cues = respelt(cues, setting, lexicon, predictor)
    if not options.only and f"family:{FOUND}" not in accepted:
        log.info("screening %d words", min(options.screen, len(search.words)))
        listed = {cue.name for cue in cues_of(FAMILIES, options.own, pairs) if isinstance(cue, Terms)}
        cues += search.candidates(options.screen, accepted, listed, salient)
    tested = Trials(predictor, setting.outcomes, setting.texts, lexicon, options.seed).test(
        cues, options.limit, options.trials
    )
    unseen = list(_not_tested(setting, options, len(search.words), {*cues} - {each.cue for each in tested}))
    tested.sort(key=lambda each: (-_STATUSES.index(each.figures["status"]), each.figures["effect"]))
    worst = {(each.cue.family, each.cue.name, each.cue.segment): each for each in tested}  # of a term's spellings
    return list(worst.values()), unseen


def expected_passes(rows: Sequence[Row], options: Auditing) -> int:
    """A rough guide: trials stop as soon as a cue is decided."""
    cues = len(chosen_cues(options, len(rows[0].texts) > 1, () if options.only else (*FAMILIES, *PAIR_FAMILIES)))
    words = len({word for row in rows for text in row.texts for word in words_of(text)})
    searched = 0 if options.only else 10 * min(words, options.screen) + 64 * min(words, 300)
    return 3 * len(rows) + searched + (cues + 60 * bool(searched)) * 4 * min(options.trials, len(rows), 250)


def audit(
    predictor: Predictor,
    splits: Mapping[str, Sequence[Row]],
    corpus: Record,
    options: Auditing,
    salient: Iterable[dict[str, Any]] = (),
) -> pa.Table:
    """`splits` are `search`, `test` and the `rest`, which is only counted. `salient` explains search texts by word."""
    setting = EvaluationSet(predictor, [*splits["test"], *(splits["search"] if options.only else ())], corpus, options)
    for note in setting.notes:
        log.warning("Note: %s", note)
    tested, unseen = examine(predictor, splits["search"], setting, options, salient)
    everyone = [row.texts for split in splits.values() for row in split]
    rows = [
        each.figures | _in_the_data(each, setting) | {"rows": sum(map(each.cue.holds, everyone))} for each in tested
    ]
    for row in rows:
        if row.get("rows_to_decide") and not options.only:
            row["rows_to_decide"] *= 2
    facts: Record = {
        "options": options.model_dump(),
        "corpus": corpus,
        "notes": setting.notes,
        "labels": setting.outcomes.labels,
    }
    facts["sizes"] = {
        "all": len(everyone),
        "test": len(setting.rows),
        "search": 0 if options.only else len(splits["search"]),
    }
    facts["not_tested"] = unseen
    facts["unanswered"] = len(predictor.unanswered)
    if predictor.unanswered:
        setting.notes.append(_unanswered_note(predictor))
    return with_record(
        pa.Table.from_pylist(_ordered(rows, tested), SCHEMA), facts | {"problem": setting.outcomes.problem}
    )


def _unanswered_note(predictor: Predictor) -> str:
    reasons = count_reasons([predictor.subject.why_unanswered(texts) for texts in predictor.unanswered])
    first = predictor.unanswered[0][0][:80]
    return f"{len(predictor.unanswered):,} text(s) got no answer and were left out, such as “{first}”: {reasons}."


def _in_the_data(tested: Tested, setting: EvaluationSet) -> dict[str, Any]:
    """On the test texts as they are. For words, also the columns of audit.parquet."""
    cue, outcome = tested.cue, next(iter(tested.arms.values())).outcome
    held, found = np.array(list(map(cue.holds, setting.texts))), dict[str, Any]()
    classes = setting.outcomes.problem != "regression" and outcome < len(setting.outcomes.names)
    said = setting.outcomes.has(setting.predictions)[:, outcome if classes else 0]
    if setting.truth is not None and classes and not cue.keeps:
        truth = setting.truth[:, outcome]
        found["opposed_rows"] = int((held & (truth == 0)).sum())
        for name, rows in ("opposed_error", held & (truth == 0)), ("other_error", ~held & (truth == 0)):
            found[name] = float(said[rows].mean()) if rows.any() else None
        found["label_agreement"] = float(truth[known].mean()) if (known := held & ~np.isnan(truth)).any() else None
    if isinstance(cue, Terms):
        found |= {"words": [term.lower() for _, term in cue.parts], "score": 0.0, "removal_n": 0, "insertion_n": 0}
        found |= {"occurrences": int(held.sum()), "support": int((held & (said | (not classes))).sum())}
        for name, arm in ("removal", tested.arms.get("own")), ("insertion", tested.arms.get("long")):
            if arm:
                for kind, flips in zip(("flip", "control"), arm.flips(), strict=True):
                    value, low, high, found[f"{name}_n"] = share_of(flips)
                    found |= {f"{name}_{kind}": value, f"{name}_{kind}_low": low, f"{name}_{kind}_high": high}
                found["score"] += max(difference_of_shares(*arm.flips()).low, 0) / 2
    return found


def _ordered(rows: list[dict[str, Any]], tested: list[Tested]) -> list[dict[str, Any]]:
    """Within each status, listed families come first, by effect and reach. Found cues go by the rows at stake."""
    strongest: dict[tuple[str, str], float] = {}
    for row in rows:
        key = row["status"], row["family"]
        strongest[key] = max(strongest.get(key, -math.inf), row["effect"] * math.log(2 + row["rows"]))

    def place(at: int) -> tuple[Any, ...]:
        row = rows[at]
        found = row["family"] == FOUND
        weight = row["effect"] * (row["rows"] if found else 1)
        family = -strongest[row["status"], row["family"]], row["family"]
        return _STATUSES.index(row["status"]), found, *family, -weight, -row["rows"], row["cue"]

    order, leaders, folded = sorted(range(len(rows)), key=place), list[int](), set[int]()
    relied = [at for at in order if rows[at]["status"] == "relies" and rows[at]["family"] == FOUND]
    for rank, at in enumerate(relied):
        leader = next((other for other in leaders if _act_alike(tested[at], tested[other])), None)
        if leader is None:
            leaders.append(at)
        else:
            rows[at]["acts_like"] = rows[leader]["cue"]
            folded |= {at} if rank >= _APART else set()
    return [rows[at] for at in sorted(order, key=lambda at: (_STATUSES.index(rows[at]["status"]), at in folded))]


def _act_alike(first: Tested, second: Tested) -> bool:
    if any(first.figures[key] != second.figures[key] for key in ("label", "segment")):
        return False
    flips = [
        {
            (kind, trial.host): trial.treated[arm.outcome]
            for kind, arm in each.arms.items()
            if kind != "own"
            for trial in arm.trials
        }
        for each in (first, second)
    ]
    both = [(flips[0][key], flips[1][key]) for key in flips[0].keys() & flips[1].keys()]
    return sum(map(all, both)) >= _ALIKE * max(sum(map(any, both)), 1)


def _not_tested(setting: EvaluationSet, options: Auditing, words: int, inapplicable: set[Cue]) -> Iterator[str]:
    if options.only:
        yield "Anything but the named cues: there was no search."
    else:
        yield "Words that the searched texts lack, phrases of more than four words, and cues that need three apart."
        if words > options.screen:
            yield f"The {words - options.screen:,} rarest of the searched texts' {words:,} words."
        if len(setting.texts[0]) == 1:
            yield "Word order, overlap and one text alone, which are tested for pairs only."
    yield "Terms outside the lists, which are English and model-labelled; and topics, dialects and tone."
    if inapplicable:
        yield f"Cues that could be added to no text: {', '.join(sorted({cue.name for cue in inapplicable}))}."
    if options.accepted:
        yield f"What you have accepted: {', '.join(options.accepted[:30])}{' and more' * (len(options.accepted) > 30)}."
    if setting.cut:
        yield f"What lies beyond the model's limit in {setting.cut:,} of the test texts."
    if setting.outcomes.problem == "multi_label":
        yield "Whether a cue takes away a label that under a tenth of the texts get."
    if setting.truth is None:
        yield "The model's errors, for want of labels."
