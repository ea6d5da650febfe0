"""The jobs of the reasoning study."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from planted.config.chain_metrics import COSTLY, WITH_HELPER, parse_chain_metric
from planted.config.schema import Config
from planted.store.files import digest, file_digest
from planted.store.fingerprint import function_fingerprint
from planted.studies.plan import Plan, Source, existing, is_hub_name
from planted.studies.reasoning.endpoint import read_key
from planted.studies.reasoning.language import MAX_TOKENS
from planted.studies.reasoning.questions import read_questions

_NOTHING = Source({}, {}, {})


def add_jobs(plan: Plan, config: Config) -> None:
    options, helper = config.reasoning, _helper(plan, config)
    context: dict[str, Any] = plan.hardware | {"model": {}}
    runs = []
    for (name, model, stage, given), seed in product(_sources(plan, config, helper), config.seeds):
        run: dict[str, Any] = {"dataset": options.source, "shortcut": None, "model": name, "seed": seed}
        shared = {
            "origin": options.source,
            "seed": seed,
            "max_tokens": options.max_tokens,
            "precision": config.precision,
        }
        if options.source == "planted":
            settings = {"seed": seed, **options.model_dump(include={"as_taught", "max_epochs"})}
            folder = f"checkpoints/planted/reasoning/{name}/seed{seed}-*"
            run["checkpoint"] = plan.add("train", "reasoning.planted:train", folder, settings, {}, context)
            model, shared = (
                Source({}, {"source": run["checkpoint"]}, {}),
                shared | {"max_tokens": MAX_TOKENS, "precision": "fp32"},
            )
        folder = f"measurements/{options.source}/reasoning/{name}/seed{seed}-{digest([model.settings, model.inputs])}"
        base = Source(shared, {}, context) | model
        run["chains"] = _add(plan, stage, f"{folder}/chains", base | given)
        run["scores"] = []
        for metric in map(parse_chain_metric, config.methods):
            own: dict[str, Any] = {"metric": metric.name} | (
                {"most": options.costly_examples} if metric.name in COSTLY else {}
            )
            if metric.name == "fur":
                own["unlearning_rate"] = options.unlearning_rate or (1e-3 if "checkpoint" in run else 1e-5)
            if target := metric.options.get("target"):
                own["function"] = [target, function_fingerprint(target)]
            source = (
                base | Source(own, {"chains": run["chains"]}, {}) | (helper if metric.name in WITH_HELPER else _NOTHING)
            )
            run["scores"].append(
                _add(plan, "reasoning.measure:run", f"{folder}/{metric.group}", source, metric.function)
            )
        runs.append(run)
    files = [file for run in runs for file in (run["chains"], *run["scores"])]
    plan.conclude("reasoning", runs, files, ["reasoning", "verification", "yield"])


def _add(plan: Plan, stage: str, name: str, source: Source, *functions: str) -> str:
    modules = [function.split(":")[0] for function in functions]
    return plan.add("measure", stage, f"{name}-*.parquet", source.settings, source.inputs, source.context, modules)


def _sources(plan: Plan, config: Config, helper: Source) -> Iterator[tuple[str, Source, str, Source]]:
    """Each reasoner's name and model, the stage that gives its chains, and what that stage needs besides."""
    options = config.reasoning
    models = {model.name: plan.model_source(model.pretrained, model.revision) for model in config.models}
    if options.source == "planted":
        settings = {"examples": config.examples, "as_taught": options.as_taught}
        yield "reasoner", _NOTHING, "reasoning.planted:chains", Source(settings, {}, {})
    elif options.source == "chat":
        tasks = Source(
            options.model_dump(include={"families", "steps", "labels"}) | {"examples": config.examples}, {}, {}
        )
        if options.questions:
            read_questions(file := existing(options.questions, "questions"))
            tasks |= Source({"questions": file_digest(file)}, {}, {"questions": str(file)})
        for name, model in models.items():
            yield name, model, "reasoning.chat:run", tasks | (helper if options.labels == "judge" else _NOTHING)
    else:
        table = _release(plan, options.table, options.subset)
        for each in config.models:
            yield (
                each.name,
                models[each.name],
                "reasoning.bonafide:run",
                table | Source({"target": each.pretrained}, {}, {}),
            )
        excluded = Source({"excluded": [each.pretrained for each in config.models]}, {}, {})
        yield "others", _NOTHING, "reasoning.bonafide:run", table | excluded


def _release(plan: Plan, name: str, subset: str | None) -> Source:
    if Path(name).expanduser().exists() or not is_hub_name(name):
        return Source({"table": file_digest(existing(name, "BonaFide"))}, {}, {"table": name})
    return Source(
        {}, {"table": plan.add("fetch", "fetch:dataset", "downloads/bonafide-*", {"hub": name, "subset": subset})}, {}
    )


def _helper(plan: Plan, config: Config) -> Source:
    helper = config.reasoning.helper
    if helper is None:
        return _NOTHING
    if helper.url:
        read_key(helper)
        return Source(
            {"endpoint": [helper.url, helper.model], "helper_tokens": helper.max_tokens},
            {},
            {"endpoint": helper.model_dump()},
        )
    model = plan.model_source(helper.pretrained)
    inputs = {"helper": model.inputs["source"]} if model.inputs else {}
    return Source(
        {"helper": model.settings, "helper_tokens": helper.max_tokens},
        inputs,
        {} if inputs else {"helper": model.context["source"]},
    )
