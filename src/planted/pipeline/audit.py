"""The jobs of an audit."""

from pathlib import Path
from typing import Any

from planted.config.load import as_name
from planted.config.methods import parse_method
from planted.config.schema import Audit
from planted.pipeline.plan import Plan, Source
from planted.store.files import digest


def add_jobs(plan: Plan, config: Audit) -> None:
    source, method = plan.model_source(config.model), parse_method(config.method)
    context: dict[str, Any] = source.context | {"model": {}} | plan.hardware
    corpus = plan.corpus(config.dataset, "stages.corpus:for_audit", examples=config.examples)
    run = f"{config.dataset.name}/audit/{as_name(Path(config.model).name)}/seed{config.dataset.split_seed}"

    rows = {"file": "search.parquet", "examples": config.examples, "seed": config.dataset.split_seed}
    model = Source(source.settings, source.inputs | {"rows": corpus}, context)
    folder = f"attributions/{run}-{digest([model.settings, model.inputs])}"
    attributions = plan.explain(folder, method.group, [method], rows, model)

    settings = source.settings | {"trials": config.trials, "accepted": config.accepted, "seed": rows["seed"]}
    inputs = source.inputs | {"corpus": corpus, "attributions": attributions}
    findings = plan.add("probe", "stages.verify:candidates", f"verification/{run}-*.parquet", settings, inputs, context)

    runs = [{"findings": findings, "corpus": corpus, "attributions": attributions}]
    plan.conclude("planted.auditing", runs, "findings corpus attributions", "audit", pages="")
