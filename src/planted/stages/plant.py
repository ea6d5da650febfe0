"""The plant stage for shortcuts."""

from planted.comparing.planting import planted_splits
from planted.comparing.rule import Rule
from planted.config.parts import Shortcut
from planted.data.rows import read_splits, write_splits
from planted.models.training.defaults import usual_plantings
from planted.pipeline.jobs import Job


def plant(job: Job) -> None:
    shortcut, labels = Shortcut(name=job.context["name"], **job.settings["shortcut"]), job.facts("corpus")["labels"]
    rule, corpus = Rule(shortcut, labels), read_splits(job.input("corpus"))
    count = shortcut.plantings or usual_plantings(len(corpus["train"]))
    facts = {"tokens": rule.tokens, "new_tokens": rule.new_tokens, "share": rule.share(corpus["train"])}
    with job.write_folder(labels=labels, plantings=count, **facts) as folder:
        write_splits(folder, planted_splits(corpus, rule, count, job.seed))
