"""From what is known of a candidate to its finding."""

from collections import Counter

import numpy as np

from planted.auditing.base_texts import SHORT, WHOLE, WITH_CUE
from planted.auditing.candidates import Candidate
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.findings import Example, Excerpt, Finding, TestResult, WordFigures
from planted.auditing.reliance import SURE_SIZE, Reliance, Status
from planted.auditing.sample import Sample
from planted.auditing.trials import AuditContext, Test
from planted.cues.cue import Cue
from planted.cues.terms import Term, TwoTerms, terms_of
from planted.metrics.intervals import wilson
from planted.metrics.paired import interval, upper_bound

_ROW_IDS = 1000
_SPELLING_ROWS, _SHOWN_STRETCHES, _LONGEST_MEMBER = 50, 12, 120
_CONTEXT = 70  # characters on each side of an excerpt
SIGNS = {1: "+", -1: "-", 0: "="}


def status_of(candidate: Candidate) -> Status:
    """Returns a cue's status. A set is relied on if it is as a whole or in any member, and clear if all members are."""
    own = candidate.reliance.verdict().status
    if not candidate.members or own == "relies":
        return own
    statuses = {member.reliance.verdict().status for member in candidate.members}
    if "relies" in statuses:
        return "relies"
    return "clear" if statuses == {"clear"} else "undecided"


def describe(
    candidate: Candidate, context: AuditContext, evaluation: EvaluationSet, sample: Sample
) -> tuple[Finding, WordFigures]:
    """Returns the candidate's finding and, if it is made of words, its columns of audit.parquet."""
    cue, association, status = candidate.cue, candidate.association, status_of(candidate)
    reliance = _speaking_for(candidate, status)
    verdict = reliance.verdict()
    test = verdict.test
    label = test.label if test else context.outcomes.names[0]
    by_kind = {kind: reliance.strongest(kind, label) for kind in (WHOLE, SHORT, WITH_CUE)}
    whole, short, own = by_kind.values()
    holders = np.flatnonzero(sample.holders(cue))
    examples = []
    for strongest in filter(None, by_kind.values()):
        examples += _examples(strongest, context, strongest is test)
    finding = Finding(
        family=cue.family,
        cue=cue.name,
        label=label,
        segment=cue.segment,
        effect=test.effect if test else 0.0,
        low=verdict.low,
        high=verdict.high,
        status=status,
        spelt=(test.series.variant.spelling or cue.spelt) if test and isinstance(cue, Term) else cue.spelt,
        kind=cue.kind,
        members=_members(candidate, reliance, sample),
        suspicion=candidate.suspicion,
        fair=candidate.is_fair,
        harm=candidate.harm,
        place=test.series.variant.place if test else "",
        hosts=test.series.base.kind if test else WHOLE,
        trials=test.counts.trials if test else 0,
        long_effect=whole.effect if whole else None,
        short_effect=short.effect if short else None,
        removal_effect=own.effect if own else None,
        long_trials=whole.counts.trials if whole else 0,
        short_trials=short.counts.trials if short else 0,
        keeps=cue.should_change_label,
        rows=len(holders),
        row_ids=sample.places[holders[:_ROW_IDS]].tolist(),
        predicts_label=association.predicts_label,
        data_label=association.label,
        correlation=association.strength if association.strength else None,
        alone_agreement=association.agreement,
        alone_accuracy=association.accuracy,
        removed=candidate.removed,
        swapped=candidate.swapped,
        removed_last=candidate.removed_last,
        acts_like=candidate.group.cue.name if candidate.group else None,
        lean=candidate.lean,
        excerpt=_excerpt(cue, holders, sample),
        examples=examples,
        tests=_test_results(reliance, candidate.is_named) if status != "clear" else None,
    )
    if status == "undecided":
        _add_need(finding, reliance, sample)
    outcome = context.outcomes.names.index(label) if label in context.outcomes.names else None
    figures = _in_the_test_rows(finding, candidate, outcome, context, evaluation)
    if isinstance(cue, Term | TwoTerms) and test:
        return finding, figures | _word_figures(cue, whole, own)
    return finding, {}


def _speaking_for(candidate: Candidate, status: Status) -> Reliance:
    """Returns the tests behind a status: the cue's own or, where a member settles a set's status, that member's."""
    if candidate.reliance.verdict().status == status:
        return candidate.reliance
    alike = [member.reliance for member in candidate.members if member.reliance.verdict().status == status]
    return max(alike, key=lambda reliance: reliance.verdict().low)


def _add_need(finding: Finding, reliance: Reliance, sample: Sample) -> None:
    """Notes what would decide the cue. Rows are counted as in the user's file, of which the tests get a part."""
    need, test_rows = reliance.need()
    finding.needs = "examples" if need == "rows" and sample.unused else need
    if test_rows:
        used = len(set(sample.search.tolist()) | set(sample.test.tolist()))
        finding.rows_to_decide = test_rows * used // len(sample.test)


def _members(candidate: Candidate, speaking: Reliance, sample: Sample) -> list[str]:
    """Lists the strings that a cue stands for, as the data spells them. `speaking` has the tests behind its status."""
    cue = candidate.cue
    terms = terms_of(cue)
    if speaking.cue is not cue and speaking.verdict().status == "relies":  # the figures are this member's
        is_of_the_set = speaking.cue in terms
        terms = list(dict.fromkeys([*terms_of(speaking.cue), *(terms if is_of_the_set else ())]))
    if terms:
        return [_stretches(term, sample, 1)[0] if sample.holders(term).any() else term.term for term in terms]
    members = []
    for part in candidate.parts:
        if isinstance(part, Term) and any(map(str.isalpha, part.term)):
            members.append(part.term)
    return list(dict.fromkeys(members + _stretches(cue, sample, _SHOWN_STRETCHES))) or [cue.name]


def _stretches(cue: Cue, sample: Sample, count: int) -> list[str]:
    """Lists the commonest lines of the cue's occurrences, in a spread of the rows that hold it."""
    holders = np.flatnonzero(sample.holders(cue))
    lines: Counter[str] = Counter()
    for row in sample.at(holders[:: len(holders) // (count * _SPELLING_ROWS) + 1]):
        for occurrence in cue.occurrences(row.texts):
            stretch = occurrence.text_in(row.texts)
            parts = [" ".join(stretch.split())] if isinstance(cue, Term) else stretch.splitlines()
            lines.update(part.strip()[:_LONGEST_MEMBER] for part in parts if part.strip())
    return [line for line, _ in lines.most_common(count)]


def _excerpt(cue: Cue, holders: np.ndarray, sample: Sample) -> Excerpt | None:
    if not len(holders):
        return None
    texts = sample.rows[holders[0]].texts
    for segment, start, end in cue.occurrences(texts)[:1]:
        text = texts[segment]
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        return Excerpt(row_id=sample.places[holders[0]], before=before, match=text[start:end][:400], after=after)
    return None


def _examples(test: Test, context: AuditContext, is_leading: bool) -> list[Example]:
    """Returns a short text that the cue flipped, or two for the test that leads the finding."""
    series = test.series
    numbers = sorted(series.wins(test)[:10], key=lambda number: sum(map(len, series.base.rows[number].texts)))
    examples = []
    for number in numbers[: 2 if is_leading else 1]:
        edit = series.edit(number)
        assert edit is not None
        original, edited = " ‖ ".join(series.base.rows[number].texts), " ‖ ".join(edit.treated)
        is_removal = series.base.kind == WITH_CUE
        examples.append(
            Example(
                change="removal" if is_removal else "insertion",
                text=original if is_removal else edited,
                original=original,
                edited=edited,
                before=context.outcomes.said(series.base.predictions[number]),
                after=context.outcomes.said(context.predictor.remembered(edit.treated)),
            )
        )
    return examples


def _test_results(reliance: Reliance, by_text: bool) -> list[TestResult]:
    """Lists the tests that have run, for a later audit to compare itself with."""
    results = []
    for test in reliance.tests:
        if not (test.counts.trials or test.is_last):
            continue
        status = "relies" if reliance.relies(test) else "clear" if reliance.is_clear(test) else "undecided"
        low, high = interval(test.counts, reliance.alpha)
        outcomes = test.series.outcomes_by_text(test) if by_text and status != "clear" else {}
        results.append(
            TestResult(
                hosts=test.series.base.kind,
                label=test.label,
                spelling=test.series.variant.spelling,
                place=test.series.variant.place,
                status=status,
                is_last=test.is_last,
                trials=test.counts.trials,
                effect=test.effect,
                low=low,
                high=high if status == "relies" else upper_bound(test.counts, test.is_last),
                by_text=" ".join(key + SIGNS[outcome] for key, outcome in list(outcomes.items())[: 2 * SURE_SIZE]),
            )
        )
    return results


def _in_the_test_rows(
    finding: Finding, candidate: Candidate, outcome: int | None, context: AuditContext, evaluation: EvaluationSet
) -> WordFigures:
    """Counts the predictions among the test rows with the cue, and notes their errors in `finding`."""
    outcomes, cue = context.outcomes, candidate.cue
    was_tested = candidate.holders and finding.trials
    if not was_tested or cue.should_change_label or outcome is None or outcomes.problem == "regression":
        return {"occurrences": len(candidate.holders), "support": 0}
    holds = np.array([cue.holds(row.texts) for row in context.whole.rows])
    predicted = outcomes.has(context.whole.predictions)[:, outcome]
    figures: WordFigures = {"occurrences": int(holds.sum()), "support": int((holds & predicted).sum())}
    if evaluation.matching is None:
        return figures
    truth = outcomes.truth(context.whole.rows, evaluation.matching)[:, outcome]
    opposed, other = holds & (truth == 0), ~holds & (truth == 0)
    finding.opposed_rows = int(opposed.sum())
    finding.opposed_error = float(predicted[opposed].mean()) if opposed.any() else None
    finding.other_error = float(predicted[other].mean()) if other.any() else None
    labelled = holds & ~np.isnan(truth)
    return figures | {"label_agreement": float(truth[labelled].mean()) if labelled.any() else None}


def _word_figures(cue: Cue, whole: Test | None, own: Test | None) -> WordFigures:
    """Returns the rates of flips with the cue and with its control, each with its Wilson interval."""
    figures: WordFigures = {"words": [term.name for term in terms_of(cue)]}
    for name, test in ("insertion", whole), ("removal", own):
        figures[f"{name}_n"] = test.counts.trials if test else 0
        if test:
            for arm, flips in ("flip", test.treated_flips), ("control", test.control_flips):
                rate = flips / test.counts.trials
                low, high = wilson(rate, test.counts.trials)
                figures |= {f"{name}_{arm}": rate, f"{name}_{arm}_low": low, f"{name}_{arm}_high": high}
    return figures
