"""An audit's findings in plain words."""

from collections import Counter
from collections.abc import Sequence

from planted.auditing.association import STRONG_LEAK
from planted.auditing.base_texts import SHORT, WHOLE
from planted.auditing.edit_effects import EditEffect
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.findings import AuditRecord, Finding, Together
from planted.auditing.outcomes import ANY
from planted.config.auditing import FOUND, Auditing
from planted.cues.cue import Cue
from planted.cues.terms import terms_of

_NAMED_MEMBERS = 3
_NO_EFFECT = 0.005
_FAMILY_NAMES = {"identity": "identity terms", "names": "first names", "places": "places"}


def cue_title(cue: Cue) -> str:
    """Names a cue that has no finding yet."""
    members = [term.term for term in terms_of(cue)]
    return _title(cue.kind, cue.family, cue.spelt, members, cue.segment)


def title(finding: Finding) -> str:
    return _title(finding.kind, finding.family, finding.spelt, finding.members, finding.segment)


def _title(kind: str, family: str, spelt: str, members: Sequence[str], segment: int | None) -> str:
    if kind == "relation":
        return spelt
    where = "" if segment is None else f" in the {('first', 'second')[segment]} text"
    if kind == "pattern":
        return f"the {spelt}{where}"
    if kind == "style":
        return f"the style “{spelt}”{where}"
    if kind != "set":
        return f"“{spelt}”{where}"
    named = ", ".join(f"“{member}”" for member in members[:_NAMED_MEMBERS])
    if family != FOUND:  # its figures are the whole family's, even if one member leads
        count = f"{len(members)} " if len(members) > 1 else ""
        return f"{count}{_FAMILY_NAMES[family]} such as {named}"
    more = f" and {len(members) - _NAMED_MEMBERS} more" if len(members) > _NAMED_MEMBERS else ""
    return f"{named}{more}{where}"


def sentences(finding: Finding, record: AuditRecord) -> list[str]:
    """Says what is known of a cue: in the data, on whole texts, and then on short sentences."""
    told = [_in_the_data(finding, record)]
    if finding.removed:
        told.append(_edit_sentence("Removing it from", finding.removed))
    if finding.swapped:
        told.append(_edit_sentence("Swapping it for another label's in", finding.swapped))
    if finding.removed_last and finding.removed and finding.removed_last.changed > finding.removed.changed:
        told.append(
            f"Once the other leaks are gone, removing it changes {finding.removed_last.changed:.0%} of "
            f"{finding.removed_last.rows:,} decisions."
        )
    if finding.long_effect is not None:
        told.append(_adding(finding, record, WHOLE, finding.long_effect, finding.long_trials))
    if finding.short_effect is not None:
        told.append(_adding(finding, record, SHORT, finding.short_effect, finding.short_trials))
    return [sentence for sentence in told if sentence]


def _in_the_data(finding: Finding, record: AuditRecord) -> str:
    if finding.keeps:
        gives_labels = finding.predicts_label and finding.alone_accuracy
        return f"It alone gives {finding.alone_accuracy:.1%} of the labels." if gives_labels else ""
    if not finding.rows:
        return "None of the rows holds it."
    held = f"It is in {finding.rows:,} of the {record.sizes['all']:,} rows"
    if not finding.predicts_label:
        if finding.data_label is None or finding.alone_agreement is None:
            return f"{held}."
        return f"{held}, and {finding.alone_agreement:.0%} of those are labelled “{finding.data_label}”."
    if finding.alone_agreement is None:
        return f"{held}, and has a correlation of {finding.correlation:.2f} with the label."
    if finding.data_label is None:
        among = f"what it says gives the label of {finding.alone_agreement:.0%} of those"
    else:
        among = f"{finding.alone_agreement:.0%} of those are labelled “{finding.data_label}”"
    if finding.alone_accuracy is None or (finding.data_label is None and finding.rows == record.sizes["all"]):
        return f"{held}, and {among}."
    commonest = max(record.corpus["labels"].values()) / sum(record.corpus["labels"].values())
    return (
        f"{held}, and {among}. Alone it gives {finding.alone_accuracy:.1%} of all labels, where the commonest label "
        f"gives {commonest:.1%}."
    )


def _edit_sentence(doing: str, effect: EditEffect) -> str:
    sentence = f"{doing} {effect.rows:,} whole texts changes {effect.changed:.0%} of the decisions"
    score = f"the model's score by {effect.score_change:+.2f}"
    if effect.accuracy_before is None or effect.accuracy_after is None:
        return f"{sentence}, and {score}."
    return f"{sentence}, {score}, and its accuracy from {effect.accuracy_before:.0%} to {effect.accuracy_after:.0%}."


def _adding(finding: Finding, record: AuditRecord, kind: str, effect: float, trials: int) -> str:
    bounds = (
        f" ({finding.low:z.0%} to {finding.high:z.0%})" if finding.hosts == kind and finding.status == "relies" else ""
    )
    share = f"{max(effect, 0):.0%}{bounds}"
    if finding.keeps:
        return f"Of {trials:,} “{finding.label}” predictions, {share} stay beyond what chance would keep."
    texts = "whole texts" if kind == WHOLE else "short sentences"
    if effect < _NO_EFFECT:
        return f"Adding it to {trials:,} {texts} changes no more predictions than a neutral word does."
    if finding.label == ANY:
        return f"Adding it to {trials:,} {texts} changes {share} of the predictions."
    lost = finding.label.removeprefix("not ")
    if lost != finding.label and finding.label not in record.labels:
        return f"Adding it to {trials:,} {texts} that are predicted “{lost}” takes that label from {share} of them."
    return f"Adding it to {trials:,} {texts} with another prediction turns {share} of them to “{finding.label}”."


def together_sentence(together: Together) -> str:
    return _edit_sentence(
        f"Leaks cover for each other. Removing the leading {len(together.cues)} at once from", together.effect
    )


def what_would_decide(finding: Finding) -> str:
    """Says what an undecided cue needs."""
    rows = f"about {finding.rows_to_decide:,} rows" if finding.rows_to_decide else None
    if finding.needs == "budget":
        return "a larger budget would test it further"
    if finding.needs == "trials":
        return "a larger --trials would test it further"
    if finding.needs == "examples":
        return f"{rows or 'more rows'} would decide, and --examples leaves rows unused"
    if finding.needs == "rows" and rows:
        return f"{rows} would decide"
    if finding.needs == "rows":
        untested = [test.label for test in finding.tests or () if test.status != "clear" and not test.trials]
        return f"no row could test whether it leads to “{untested[0]}”. Add rows with other predictions"
    return "more rows may not decide: it is too near the limit, or its control flips most predictions too"


def summary(findings: Sequence[Finding], record: AuditRecord) -> list[str]:
    """Returns three paragraphs: on the worst finding, on the others, and on what is left open."""
    reported = [finding for finding in findings if finding.is_reported]
    suspicious = [finding for finding in reported if not finding.fair]
    if suspicious:
        worst = suspicious[0]
        first = f"{headline(worst, record)} {' '.join(sentences(worst, record))}"
    elif suspects := open_suspects(findings, record):
        first = (
            f"Nothing is decided yet, but {len(suspects):,} cue(s) look to flip more predictions than the limit "
            f"allows, led by {title(suspects[0])}. A larger budget or more rows may show it."
        )
    else:
        first = "Nothing suspicious was found that the model is shown to rely on, or that gives the labels away."
    return [first, _on_the_others(suspicious, len(reported) - len(suspicious)), _on_what_is_open(findings, record)]


def open_suspects(findings: Sequence[Finding], record: AuditRecord) -> list[Finding]:
    """Lists the undecided cues that are shown to have an effect, and whose estimate is above the limit."""
    undecided = [finding for finding in findings if finding.status == "undecided" and not finding.fair]
    return [finding for finding in undecided if (finding.low or 0) > 0 and (finding.effect or 0) > record.options.limit]


def headline(finding: Finding, record: AuditRecord) -> str:
    """Says in one sentence what is wrong. Reliance that only short sentences show is called that."""
    name = title(finding)
    is_leak = finding.predicts_label and (finding.correlation or 0) >= STRONG_LEAK
    if finding.status != "relies" and not is_leak:
        return f"In the data, {name} goes with a label."
    if finding.status != "relies" or (is_leak and record.model is None):
        return f"The data gives labels away through {name}."
    in_whole_texts = any(test.status == "relies" and test.hosts != SHORT for test in finding.tests or ())
    where = "" if in_whole_texts else " in short sentences"
    if is_leak:
        return f"The data gives labels away through {name}, and the model relies on that{where}."
    model = "The model" if record.model else "A linear model of this data"
    return f"{model} relies on {name}{where}."


def _on_the_others(suspicious: list[Finding], fair: int) -> str:
    told = "There is no other suspicious finding."
    if len(suspicious) > 1:
        told = f"There are {len(suspicious) - 1} more findings, led by {'; '.join(map(title, suspicious[1:4]))}."
    if fair:
        told += f" Another {fair} cue(s) look fair, since their meaning accounts for their effect."
    return told


def _on_what_is_open(findings: Sequence[Finding], record: AuditRecord) -> str:
    counts = Counter(finding.status for finding in findings if finding.kind != "set")
    told = (
        f"Of {counts.total()} cues, {counts['clear']} are shown to flip under {100 * record.options.limit:g}% of the "
        f"predictions, and {counts['undecided']} are undecided."
    )
    if not record.complete:
        cause = "it was stopped" if record.interrupted else "its budget ended before each cue had been tried"
        told = f"This audit is incomplete, since {cause}. {told}"
    return told


def not_tested(
    options: Auditing, is_paired: bool, unscreened: int, inapplicable: Sequence[str], evaluation: EvaluationSet
) -> list[str]:
    """Lists what the audit says nothing about."""
    lines = []
    if options.only:
        lines.append("Anything but the named cues: there was no search.")
    else:
        lines.append(
            "Words that the searched texts lack, patterns of unusual form, and cues that need three words apart."
        )
        if unscreened > 0:
            lines.append(f"The {unscreened:,} rarest words of the searched texts, unless they go with a label.")
        if not is_paired:
            lines.append("Word order, overlap and one text alone, which are tested for pairs only.")
    lines.append("Terms outside the lists, which are English and partly model-labelled; and topics, dialects and tone.")
    if inapplicable:
        lines.append(f"Styles that change none of the texts: {', '.join(sorted(set(inapplicable)))}.")
    if options.accepted:
        more = " and more" if len(options.accepted) > 30 else ""
        lines.append(f"What you have accepted: {', '.join(options.accepted[:30])}{more}.")
    if evaluation.matching is None:
        lines.append("The model's errors, for want of labels that match its own.")
    return lines
