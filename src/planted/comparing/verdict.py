"""The verdict: which method to use on one data set and model, in plain words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planted.comparing.results import UNSOUND, RankedMethod, seed_of
from planted.comparing.standings import GOOD_STANDINGS, MIN_SEEDS
from planted.metrics.verification import Verification
from planted.store.runs import group_by

GOOD_PRECISION = 0.7  # 0.5 would not do: a method that only ever finds one token of a pair reaches it
_INERT_LIMIT = 2 / 3  # of a text's own tokens that a method may rank below the inert word. Chance gives a half.
_LOOKS_EQUAL = 0.02  # a gap in precision


@dataclass(frozen=True)
class Verdict:
    """The answer for one data set and model."""

    method: str | None  # the one to use
    headline: str
    details: list[str]
    contenders: list[str] = field(default_factory=list)  # the methods that are not shown to be worse than the best
    fails_on: list[str] = field(default_factory=list)  # the kinds of rule on which `method` is not good

    @property
    def usage(self) -> str | None:
        """The line of Python that explains with the method."""
        return f'planted.explain(model, texts, "{self.method}")' if self.method else None


def chosen_method(ranking: Sequence[RankedMethod]) -> str | None:
    """Returns the cheapest of the best method and those shown to be as good, or None if no method is called best.

    Being undecided is no merit, and being cheap does not make up for a precision below `GOOD_PRECISION`. If all are
    below that, the best is returned. A method that marks the inert word is chosen only if all good ones do. `ranking`
    has the best first.
    """
    equals = [ranked for ranked in ranking if ranked.standing in GOOD_STANDINGS]
    if not equals:
        return None
    good = [ranked for ranked in equals if ranked.score >= GOOD_PRECISION]
    if not good:
        return equals[0].method
    return min(good, key=lambda ranked: (_marks_inert_word(ranked), ranked.work)).method


def _marks_inert_word(ranked: RankedMethod) -> bool:
    return ranked.inert is not None and ranked.inert > _INERT_LIMIT


def verdict(
    ranking: Sequence[RankedMethod],
    verifications: Sequence[Verification],
    notes: Sequence[str] = (),
    objection: str | None = None,
    precision_by_kind: Mapping[str, Mapping[str, float]] | None = None,
) -> Verdict:
    """Returns the method to use with the reasons for it, or the reason why none can be named.

    `ranking` has the best method first. `notes` are added to the caveats. An `objection` forbids a verdict.
    `precision_by_kind` has each method's precision on each kind of a battery's rules.
    """
    sound = [ranked for ranked in ranking if ranked.standing != UNSOUND]
    caveats = _caveats(ranking, verifications, notes)
    if not ranking:
        any_verified = any(verification.verified for verification in verifications)
        reason = "no method ran on every shortcut" if any_verified else "no run verified"
        return Verdict(None, f"No verdict: {reason}", caveats)
    if not sound:
        return Verdict(None, "No verdict: no method gives sound scores", caveats)
    if objection:
        return Verdict(None, f"No verdict: {objection}", caveats)

    best = sound[0]
    contenders = [ranked.method for ranked in sound if ranked.standing != "worse"]
    method = chosen_method(sound)
    if method is None:
        headline = f"No verdict: it needs {MIN_SEEDS} verified seeds, and has {best.seeds}"
        reason = "Another training run may rank the methods differently, so the scores below name no winner."
        return Verdict(None, headline, [reason, *caveats], contenders)

    [chosen] = [ranked for ranked in sound if ranked.method == method]
    details = _describe_standings(sound) + caveats
    if "random" in contenders:
        return Verdict(None, "No method is good", ["None is shown to beat random scores.", *details], contenders)
    if chosen.score < GOOD_PRECISION:
        reason = f"None reaches a precision of {GOOD_PRECISION}."
        return Verdict(None, "No method is good", [reason, *details], contenders)

    kind_precisions = (precision_by_kind or {}).get(method, {})
    failures = {kind: precision for kind, precision in kind_precisions.items() if precision < GOOD_PRECISION}
    details = _describe_choice(chosen, failures) + _describe_cheaper(chosen, sound) + details
    return Verdict(method, f"Use {method}", details, contenders, list(failures))


def _caveats(ranking: Sequence[RankedMethod], verifications: Sequence[Verification], notes: Sequence[str]) -> list[str]:
    """Returns the `notes`, with sentences on the unverified runs and the unsound methods that were left out."""
    failed = [verification for verification in verifications if not verification.verified]
    unverified = []
    for kind, failures in group_by(failed, lambda verification: verification.kind).items():
        seeds = ", ".join(str(seed_of(verification)) for verification in failures)
        unverified.append(f"{kind} (seed{'s' if len(failures) > 1 else ''} {seeds})")
    caveats = []
    if unverified:
        caveats.append(f"Left out as unverified: {', '.join(unverified)}. Verification says what to change.")
    caveats += notes
    for ranked in filter(_marks_inert_word, ranking):
        caveats.append(
            f"{ranked.method} ranks a planted word that does nothing above {ranked.inert:.0%} of a text's own words. "
            "It may find planted words by their oddness, so its score may flatter it."
        )
    unsound = _names_with_standing(ranking, UNSOUND)
    if unsound:
        caveats.append(f"Not ranked, since many of their scores mean nothing: {unsound}. Scores says why.")
    return caveats


def _describe_choice(chosen: RankedMethod, failures: Mapping[str, float]) -> list[str]:
    """Returns sentences on how well the chosen method does, what it costs, and on which kinds of rule it fails."""
    cost = (
        f"Where the words that decide a prediction are known, {chosen.method} puts {_percent(chosen.score)} of them at "
        f"the very top. Explaining a text costs as much as {chosen.work:.0f} predictions of it."
    )
    if not failures:
        return [cost]
    kinds = ", ".join(f"{kind} ({precision:.2f})" for kind, precision in failures.items())
    return [cost, f"It fails on {kinds}."]


def _describe_cheaper(chosen: RankedMethod, ranking: Sequence[RankedMethod]) -> list[str]:
    """Returns a sentence on an undecided method that looks as good as the chosen one, at half its cost or less."""
    undecided = [ranked for ranked in ranking if ranked.standing == "undecided"]
    alike = [ranked for ranked in undecided if ranked.score >= chosen.score - _LOOKS_EQUAL]
    cheapest = min(alike, key=lambda ranked: ranked.work, default=None)
    if cheapest is None or cheapest.work > chosen.work / 2:
        return []
    return [
        f"{cheapest.method} had {_percent(cheapest.score)} at the cost of {cheapest.work:.0f} predictions, but this "
        "run is too small to show that it is as good."
    ]


def _percent(share: float) -> str:
    """Rounds down, so that only a method that never missed has 100%."""
    return f"{math.floor(round(100 * share, 6))}%"


def _describe_standings(ranking: Sequence[RankedMethod]) -> list[str]:
    """Returns sentences on the best method, which comes first in `ranking`, and on how the others compare with it."""
    best = ranking[0]
    sentences = [f"Best: {best.method}, with {_describe_precision(best)}, over {best.seeds} seeds."]
    as_good = _names_with_standing(ranking, "as good")
    if as_good:
        sentences.append(f"Shown to be as good: {as_good}.")
    undecided = _names_with_standing(ranking, "undecided")
    if undecided:
        sentences.append(f"Neither clearly worse nor shown to be as good: {undecided}. More seeds may decide.")
    if len(ranking) > 1 and not as_good and not undecided:
        sentences.append("Every other ranked method is shown to be worse.")
    return sentences


def _describe_precision(ranked: RankedMethod) -> str:
    """Returns a phrase with a method's precision on its worst shortcut, and with its mean if it has one."""
    worst = f"{ranked.precision:.2f} on its worst shortcut ({ranked.worst_shortcut})"
    if ranked.mean is None:
        return f"precision {worst}"
    return f"mean precision {ranked.mean:.2f}, and {worst}"


def _names_with_standing(ranking: Sequence[RankedMethod], standing: str) -> str:
    """Returns the names of the methods with this standing, joined by commas."""
    return ", ".join(ranked.method for ranked in ranking if ranked.standing == standing)
