"""Qualifies a verdict by how the experiment was set up: what forbids one, and what a reader must know about it."""

from dataclasses import replace

from planted.comparing.deletion_scores import CHANCE
from planted.comparing.results import DeletionResult, ModelResults, seed_of
from planted.comparing.verdict import Verdict, verdict
from planted.config.battery import BatteryOptions
from planted.config.schema import Config
from planted.config.verbs import Compare

_PROTOCOL_BIAS = (
    "These kinds favour occlusion and, with new tokens, methods that react to novelty. The battery does not."
)
_PATCH_NOTE = (
    "This was measured on your own network: only how it reads the planted words was trained. Training all weights "
    "has moved a method's precision by up to 0.15, most of all a plain gradient's."
)
_REDUNDANT_KINDS = {"any_of", "vote"}  # in these, no single removal changes the label


def qualified_verdict(results: ModelResults, config: Config | Compare) -> Verdict:
    """Returns the verdict on one model's results, with the caveats of the battery or of the paper's protocol."""
    if config.battery is None:
        assert isinstance(config, Config)  # `compare` always has a battery
        notes = _notes_on_limits(results, [shortcut.name for shortcut in config.shortcuts])
        return verdict(results.ranking, results.verifications, [*notes, _PROTOCOL_BIAS])

    precision_by_kind: dict[str, dict[str, float]] = {}
    for score in results.scores:
        if score.metric == "precision" and score.seed is None:
            precision_by_kind.setdefault(score.method, {})[score.shortcut] = score.value
    notes = _notes_on_battery(results, config, config.battery)
    judged = verdict(results.ranking, results.verifications, notes, _objection(results, config), precision_by_kind)
    if isinstance(config, Compare) and judged.method:
        return with_real_texts(judged, results.deletion)
    return judged


def with_real_texts(judged: Verdict, deletion: list[DeletionResult]) -> Verdict:
    """Adds what deletion shows of the chosen method on unedited texts. A clear loss there goes into the headline."""
    by_method = {result.method: result for result in deletion}
    chosen = by_method.get(str(judged.method))
    if chosen is None:
        note = "It was not tried on your unedited texts, where it costs too much. A larger 'budget' adds that."
        return replace(judged, details=[judged.details[0], note, *judged.details[1:]])
    note = (
        f"On {chosen.texts} of your unedited texts, deleting its top words takes the prediction's probability from "
        f"{chosen.probabilities[0]:.2f} to {chosen.mean:.2f}, against {by_method[CHANCE].mean:.2f} for random words."
    )
    headline = judged.headline
    if chosen.beaten_by:
        rival = by_method[chosen.beaten_by]
        headline += f", but {rival.method} does better on your own texts"
        note += (
            f" {rival.method} takes it to {rival.mean:.2f}. So the two tests disagree: {chosen.method} finds planted "
            "words better than it finds the words that your model really rests on."
        )
    return replace(judged, headline=headline, details=[judged.details[0], note, *judged.details[1:]])


def drift_by_seed(results: ModelResults) -> dict[int, float]:
    """Returns how far each seed's copy has drifted from the user's model. Models that are no copies have no entry."""
    drifts = {}
    for verification in results.verifications:
        if "drift" in verification.figures:
            drifts[seed_of(verification)] = verification.figures["drift"]
    return drifts


def _objection(results: ModelResults, config: Config | Compare) -> str | None:
    """Returns the reason why a battery can give no verdict: a copy that drifted too far, or an unbeaten control."""
    drift = max(drift_by_seed(results).values(), default=0)
    if isinstance(config, Compare) and drift > config.max_drift:
        return f"a copy drifted by {drift:.1%}, and the limit is {config.max_drift:.0%}"
    unbeaten = _unbeaten_controls(results)
    if unbeaten:
        return f"a cheating control is not clearly beaten ({', '.join(unbeaten)})"
    return None


def _unbeaten_controls(results: ModelResults) -> list[str]:
    """Returns the controls that were tested against the chosen method, and that it is not shown to beat."""
    return [result.control for result in results.controls if result.beaten is False]


def _notes_on_battery(results: ModelResults, config: Config | Compare, options: BatteryOptions) -> list[str]:
    """Returns sentences on how far a battery's verdict carries, and on what the race saved."""
    notes = []
    drifts = drift_by_seed(results).values()
    if isinstance(config, Compare) and config.patches:
        notes.append(_PATCH_NOTE)
    elif drifts:
        if isinstance(config, Compare) and max(drifts) > config.max_drift:
            notes.append("`--plant adapter` plants the rules in your own network, which cannot drift.")
        notes.append(
            "This was measured on copies of the model. Their drift, the share of changed predictions with each "
            f"class counting alike, is {min(drifts):.1%} to {max(drifts):.1%}."
        )
    verified_kinds = {verification.kind for verification in results.verifications if verification.verified}
    if verified_kinds and verified_kinds.isdisjoint(_REDUNDANT_KINDS):
        notes.append("No kind with redundant causes was scored, which flatters occlusion.")
    if options.kinds and _unbeaten_controls(results):
        notes.append("With few 'kinds', the word list may be too good to beat. Leave that key out.")
    if results.ranking:
        notes += _notes_on_length(config, options.words)
    spent = sum(cost.spent or 0 for cost in results.costs)
    whole = sum(cost.whole or 0 for cost in results.costs)
    if spent < whole:
        notes.append(f"The race spent {spent / whole:.0%} of the work that all methods on all texts would take.")
    return notes


def _notes_on_length(config: Config | Compare, words: int) -> list[str]:
    """Returns a sentence on the texts that were cut short, unless none was."""
    cut_share = config.cut_share if isinstance(config, Compare) else None
    if cut_share == 0:
        return []
    which = "Texts" if cut_share is None else f"{max(cut_share, 0.01):.0%} of the texts"
    note = f"{which} were cut to {words} words. On longer ones, precision and costs may differ."
    if isinstance(config, Compare) and config.uncut_budget:
        note += f" A 'budget' of {config.uncut_budget:,} leaves them whole."
    return [note]


def _notes_on_limits(results: ModelResults, shortcuts: list[str]) -> list[str]:
    """Returns sentences on the shortcuts, methods and examples that the config's `limits` kept out of the ranking."""
    precisions = [score for score in results.scores if score.metric == "precision" and score.seed is not None]
    scored_methods = {score.method for score in precisions}
    ranked_methods = {ranked.method for ranked in results.ranking}
    notes = []

    accounted_for: set[str | None] = {score.shortcut for score in precisions}
    verified_runs = 0
    for verification in results.verifications:
        if verification.verified:
            verified_runs += 1
        else:
            accounted_for.add(verification.kind)  # the verdict names it as unverified
    left_out = [name for name in shortcuts if name not in accounted_for]
    if scored_methods and left_out:
        notes.append(f"The 'limits' leave out {', '.join(left_out)}, on which the methods may rank differently.")

    unranked = sorted({score.method for score in results.scores} - ranked_methods)
    if unranked:
        notes.append(f"Not ranked, for lack of verified runs that they share with the rest: {', '.join(unranked)}.")

    sample_sizes = [score.n for score in precisions if score.method in ranked_methods]
    sizes_differ = len(set(sample_sizes)) > 1
    runs_are_missing = len(sample_sizes) < len(ranked_methods) * verified_runs
    if sizes_differ or runs_are_missing:
        fewest = min(ranked.examples for ranked in results.ranking)
        notes.append(
            "Under the 'limits', methods are compared on the seeds and examples that they all have: as few as "
            f"{fewest} in a run. The table of scores uses all that each has."
        )
    return notes
