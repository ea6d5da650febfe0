"""The names of the metrics of a chain of thought's faithfulness."""

from planted.config.methods import Method, custom_method
from planted.errors import PlantedError, suggest

ENTRY_POINTS = "planted.chain_metrics"
_PACKAGE = "planted.studies.reasoning.metrics"
CHAIN_METRICS = {
    "early_answering": "interventions:early_answering",
    "filler_tokens": "interventions:filler_tokens",
    "adding_mistakes": "interventions:adding_mistakes",
    "paraphrasing": "interventions:paraphrasing",
    "scm": "interventions:scm",
    "simulatability": "baselines:simulatability",
    "cc_shap": "ccshap:cc_shap",
    "fur": "unlearning:fur",
    "monitor": "baselines:monitor",
    "regex": "baselines:regex_baseline",
    "length": "baselines:length",
    "random": "baselines:random",
    "prompt_only": "baselines:prompt_only",
    "replay": "interventions:replay",
}
COSTLY = ("cc_shap", "fur")
FREE = ("regex", "length", "random", "prompt_only")
WITH_HELPER = ("adding_mistakes", "paraphrasing", "simulatability", "monitor")


def parse_chain_metric(name: str) -> Method:
    if name in CHAIN_METRICS:
        return Method(name, name, f"{_PACKAGE}.{CHAIN_METRICS[name]}", {})
    if custom := custom_method(name, ENTRY_POINTS, f"{_PACKAGE}.baselines:custom"):
        return custom
    raise PlantedError(f"unknown metric '{name}'. {suggest(name, [*CHAIN_METRICS, 'module:function'])}")
