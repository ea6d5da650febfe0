"""What the scores of one data set and model come to, in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planted.comparing.standings import MIN_SEEDS
from planted.metrics.grouping import Rows

GOOD = 0.7  # 0.5 would not do: a method that only ever finds one token of a pair reaches it


@dataclass(frozen=True)
class Verdict:
    method: str | None  # the one to use
    headline: str
    details: list[str]
    contenders: list[str] = field(default_factory=list)  # those not shown to be worse than the best
    fails_on: list[str] = field(default_factory=list)


def chosen(ranking: Rows) -> str | None:
    """The cheapest of the best and those shown to be as good. Being undecided is no merit."""
    equals = [row for row in ranking if row["standing"] in ("best", "as good")]
    good = [row for row in equals if _score(row) >= GOOD] or equals[:1]
    return min(good, key=lambda row: row["passes"])["method"] if good else None


def _score(row: Mapping[str, float]) -> float:
    return row["precision"] if row.get("mean") is None else row["mean"]


def verdict(
    ranking: Rows,
    verification: Rows,
    notes: Sequence[str] = (),
    objection: str | None = None,
    by_kind: Mapping[str, Mapping[str, float]] | None = None,
) -> Verdict:
    """`ranking` has the best method first. An `objection` forbids a verdict. `by_kind` has each method's precisions."""
    failed = [f"{run['shortcut']} (seed {run['seed']})" for run in verification if not run["verified"]]
    caveats = [f"Left out as unverified: {', '.join(failed)}. Verification says what to change."] if failed else []
    caveats += notes
    if unsound := [row for row in ranking if row["standing"] == "unsound"]:
        caveats.append(f"Not ranked, since many of their scores mean nothing: {_names(unsound)}. Scores says why.")
        if not (ranking := ranking[: -len(unsound)]):
            return Verdict(None, "No verdict: no method gives sound scores", caveats)
    if not ranking:
        reason = "no run verified" if len(failed) == len(verification) else "no method ran on every shortcut"
        return Verdict(None, f"No verdict: {reason}", caveats)
    if objection:
        return Verdict(None, f"No verdict: {objection}", caveats)
    best, method = ranking[0], chosen(ranking)
    contenders = [row["method"] for row in ranking if row["standing"] != "worse"]
    if not method:
        reason = "Another training run may rank the methods differently, so the scores below name no winner."
        headline = f"No verdict: it needs {MIN_SEEDS} verified seeds, and has {best['seeds']}"
        return Verdict(None, headline, [reason, *caveats], contenders)

    details = [f"Best: {best['method']}, with {_precision(best)}, over {best['seeds']} seeds."]
    for standing, words in (
        ("as good", "Shown to be as good"),
        ("undecided", "Neither clearly worse nor shown to be as good"),
    ):
        if rows := [row for row in ranking if row["standing"] == standing]:
            details.append(f"{words}: {_names(rows)}.{' More seeds may decide.' * (standing == 'undecided')}")
    if len(ranking) > 1 and len(contenders) == 1:
        details.append("Every other ranked method is shown to be worse.")
    [row] = [row for row in ranking if row["method"] == method]
    if _score(row) < GOOD or "random" in contenders:
        reason = "is shown to beat random scores" if "random" in contenders else f"reaches a precision of {GOOD}"
        return Verdict(None, "No method is good", [f"None {reason}.", *details, *caveats], contenders)
    own = f" It has {_precision(row)}." * (row is not best)
    details.insert(0, f"{method} costs {row['passes']:.0f} model pass(es) a text.{own}")
    weak = {kind: value for kind, value in (by_kind or {}).get(method, {}).items() if value < GOOD}
    if weak:
        details.insert(1, f"It fails on {', '.join(f'{kind} ({value:.2f})' for kind, value in weak.items())}.")
    return Verdict(method, f"Use {method}", details + caveats, contenders, list(weak))


def _precision(row: Mapping[str, float]) -> str:
    worst = f"{row['precision']:.2f} on its worst shortcut ({row['worst_shortcut']})"
    return f"precision {worst}" if row.get("mean") is None else f"mean precision {row['mean']:.2f}, and {worst}"


def _names(rows: Rows) -> str:
    return ", ".join(row["method"] for row in rows)
