"""The jobs of the prompt study."""

from itertools import product

from planted.config.methods import group_methods
from planted.config.schema import Config
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Run, Source
from planted.store.files import digest
from planted.studies.prompts.passages import read_passages


def add_jobs(plan: Plan, config: Config) -> None:
    options, runs = config.prompts, []
    passages = plan.table(options.passages, "passages", options.subset)
    if not passages.inputs:
        read_passages(existing(options.passages, "passages"), options.column)
    for each, variant, seed in product(config.models, options.variants, config.seeds):
        run: Run = {"dataset": "passages", "shortcut": variant, "model": each.name, "seed": seed}
        model = plan.model_source(each.pretrained, each.revision)
        model |= Source({"seed": seed, "precision": config.precision}, context={"model": {}, **plan.hardware})
        folder = "measurements/{dataset}/{shortcut}/{model}/seed{seed}-".format_map(run)
        folder += digest([model.settings, model.inputs])
        wanted = options.model_dump(include={"column", "sentences"}) | {"variant": variant, "examples": config.examples}
        run["cases"] = plan.measure_from(
            "studies.prompts.stages:verified_cases", f"{folder}/cases", model | passages | Source(wanted)
        )
        run["scores"] = []
        for group, methods in group_methods(config.methods).items():
            settings = {"methods": [method.name for method in methods], "examples": config.examples}
            source = model | Source(settings | plan.function(methods[0]), {"cases": run["cases"]})
            stage = "studies.prompts.stages:explain_cases"
            run["scores"].append(plan.measure_from(stage, f"{folder}/{group}", source, methods[0].module))
        runs.append(run)
    plan.conclude(__package__, runs, "cases scores", "prompts yield")
