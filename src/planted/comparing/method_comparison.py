"""The battery's runs of one data set and model, as a race and as tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from planted.comparing.kinds import KINDS
from planted.comparing.race import Lane, race, scores_of
from planted.comparing.standings import RISK, gap_bounds
from planted.comparing.values import METRICS, Runs, gap_columns, mean_costs, per_example
from planted.config.methods import parse_method
from planted.metrics.grouping import Rows
from planted.metrics.score_warnings import TOO_MANY, warnings_by_method


class Field:
    """The seeds that have verified texts take part."""

    def __init__(self, runs: Rows, looks: Sequence[int], margin: float, level: str) -> None:
        self._runs, self._looks, self._margin = runs, looks, margin
        self._counted, self._values, self._lanes, self._controls, tables = [], [], [], list[str](), []
        for run in runs:
            texts = run["verification"].table(["kind", "controls"])[: looks[-1]].to_pydict()
            if not texts["kind"]:
                continue
            tables += (own := [file.table() for file in run["attributions"]])
            values, self._controls = per_example(own, METRICS, level), list(texts["controls"][0])
            cheats = {name: np.array([each[name][level] for each in texts["controls"]]) for name in self._controls}
            self._counted.append(run)
            self._values.append(values)
            self._lanes.append(Lane(np.array(texts["kind"]), values["precision"] | cheats))
        self._costs = mean_costs(tables)
        # Judged on the first look alone, so that later texts cannot change who has run.
        self._doubts = warnings_by_method(table.filter(table["example_id"].to_numpy() < looks[0]) for table in tables)
        ran = [name for name, cost in self._costs.items() if "passes" in cost]
        self._methods = sorted(ran, key=lambda name: self._costs[name]["passes"])
        sound = [name for name in self._methods if name not in self._doubts or self._doubts[name].share <= TOO_MANY]
        self.race = race(self._lanes, {name: self._costs[name]["passes"] for name in sound}, looks, margin)

    def by_kind(self) -> Runs:
        found: Runs = defaultdict(dict)
        for run, lane, values in zip(self._counted, self._lanes, self._values, strict=True):
            values = values | {"precision": dict(lane.values)}
            for kind in dict.fromkeys(lane.kinds.tolist()):
                found[kind][run["seed"]] = {
                    metric: {name: each[lane.kinds[: len(each)] == kind] for name, each in methods.items()}
                    for metric, methods in values.items()
                }
        return found

    def verification(self) -> Iterator[dict[str, Any]]:
        for run in self._runs:
            record, history = run["verification"].record, run["checkpoint"].record["training"]
            shared = {"seed": run["seed"], "epochs": len(history["epochs"]), **record["figures"]}
            for kind, found in record["kinds"].items():
                advice = ""
                if not found["verified"]:
                    cure = (
                        "More 'lessons' may help" if KINDS[kind].sets_label else "That is usual for a confident model"
                    )
                    advice = f"Its truth table holds on {found['holds']:.0%} of the texts. {cure}."
                elif run not in self._counted:
                    advice = "Half or more of this seed's kinds failed. Raise the 'lessons' or the epochs."
                words = ", ".join(run["checkpoint"].record["battery"]["words"][kind])
                yield {"shortcut": kind, **shared, **found, "words": words, "verified": not advice, "advice": advice}

    def ranking(self) -> Rows:
        rows, kinds = [], self.by_kind()
        for method in self._methods:
            means = {
                kind: float(np.mean([values["precision"][method].mean() for values in seeds.values()]))
                for kind, seeds in kinds.items()
            }
            worst, texts = min(means, key=means.__getitem__), self.race.texts.get(method, self._looks[0])
            row = {"method": method, "worst_shortcut": worst, "precision": means[worst], "standing": "unsound"}
            row |= {"mean": float(scores_of(self._lanes, [method], texts).worst[0]), "seeds": len(self._lanes)}
            row |= {"examples": min(len(lane.kinds[:texts]) for lane in self._lanes)}
            rows.append(row | {"passes": self._costs[method]["passes"]} | gap_columns(self.race.gaps.get(method)))
        return rows

    def controls(self, method: str | None) -> Iterator[dict[str, Any]]:
        """A control is beaten if the method is shown to lead it by the margin. Any method could have been chosen."""
        for name in self._controls:
            row = {"control": name, "mean": float(scores_of(self._lanes, [name], self._looks[-1]).worst[0])}
            if method:
                risk = RISK / len(self._looks) / len(self._methods)
                lead = gap_bounds(scores_of(self._lanes, [method, name], self.race.texts[method]), risk)[0][0, 1]
                row |= {"method": method, "lead_low": lead, "beaten": bool(lead > self._margin)}
            yield row

    def cost_rows(self) -> Iterator[dict[str, Any]]:
        """`spent` and `whole` are the passes of the race and of the whole grid, beyond those that it shares."""
        texts, before = sum(len(lane.kinds) for lane in self._lanes), dict[str, list[str]]()
        yield from ({"method": name} | cost for name, cost in self._costs.items() if "skipped" in cost)
        for name in reversed(self._methods):
            row, relatives = {"method": name} | self._costs[name], before.setdefault(parse_method(name).group, [])
            if name in self._doubts:
                row |= {"warned": self._doubts[name].share, "warning": self._doubts[name].reason}
            shared = max((self._explained(other) for other in relatives), default=0)
            row["spent"] = max(self._explained(name) - shared, 0) * row["passes"]
            yield row | {"whole": 0.0 if relatives else texts * row["passes"]}
            relatives.append(name)

    def _explained(self, method: str) -> int:
        return sum(len(lane.values[method]) for lane in self._lanes)
