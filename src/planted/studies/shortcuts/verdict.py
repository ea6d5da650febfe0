"""What the scores of one data set and model come to, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

from planted.metrics.intervals import MIN_SEEDS
from planted.metrics.tables import Rows

GOOD = 0.7  # 0.5 would not do: a method that only ever finds one token of a pair reaches it


@dataclass(frozen=True)
class Verdict:
    method: str | None  # the one to use
    headline: str
    details: list[str]


def verdict(ranking: Rows, verification: Rows, limits: Sequence[str] = ()) -> Verdict:
    """`ranking` has the best method first. `limits` say what the config's limits have kept out of it."""
    failed = [f"{run['shortcut']} (seed {run['seed']})" for run in verification if not run["verified"]]
    caveats = [f"Left out as unverified: {', '.join(failed)}. Verification says what to change."] if failed else []
    caveats += limits
    if unsound := [row for row in ranking if row["standing"] == "unsound"]:
        caveats.append(f"Not ranked, since many of their scores mean nothing: {_names(unsound)}. Scores says why.")
        if not (ranking := ranking[: -len(unsound)]):
            return Verdict(None, "No verdict: no method gives sound scores", caveats)
    if not ranking:
        reason = "no method has a verified run on every shortcut" if limits else "the model can run none of the methods"
        reason = "no run verified" if len(failed) == len(verification) else reason
        return Verdict(None, f"No verdict: {reason}", caveats)

    seeds = ranking[0]["seeds"]
    if seeds == 1:
        cure = "Give all methods further 'seeds' in the 'limits'" if limits else "Add 'seeds'"
        caveats.append(f"One seed only: another training run may rank the methods differently. {cure} to see.")
    elif seeds < MIN_SEEDS:
        caveats.append(
            f"With {seeds} seeds the intervals cover the examples only; {MIN_SEEDS} would cover training too."
        )

    best, worst = ranking[0], ranking[0]["worst_shortcut"]
    equals = [row for row in ranking if row["standing"] == "as good"]
    details = [f"Best: {best['method']}, with precision {best['precision']:.2f} on its worst shortcut ({worst})."]
    if equals:
        details.append(f"Shown to be as good: {_names(equals)}.")
    if undecided := [row for row in ranking if row["standing"] == "undecided"]:
        cure = "Higher 'limits'" if limits else "More 'examples'"
        details.append(f"The data cannot decide between the best and {_names(undecided)}. {cure} may.")
    if len(ranking) > 1 and not equals and not undecided:
        details.append("Every other ranked method is shown to be worse.")

    by_chance = any(row["method"] == "random" and row["standing"] != "worse" for row in ranking)
    if best["precision"] < GOOD or by_chance:
        reason = "is shown to beat random scores" if by_chance else f"reaches a precision of {GOOD} on every shortcut"
        return Verdict(None, "No method is good", [f"None {reason}.", *details, *caveats])
    cheapest = min([best, *equals], key=lambda row: row["passes"])
    if equals:
        details.insert(
            2, f"Cheapest of these: {cheapest['method']}, at {cheapest['passes']:.0f} model pass(es) a text."
        )
    return Verdict(cheapest["method"], f"Use {cheapest['method']}", details + caveats)


def _names(rows: Rows) -> str:
    return ", ".join(row["method"] for row in rows)
