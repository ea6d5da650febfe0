"""The stage that plants one shortcut in a corpus."""

from planted.comparing.planting import planted_splits
from planted.comparing.rule import Rule
from planted.config.parts import Shortcut
from planted.data.rows import read_splits, write_splits
from planted.models.training.defaults import usual_plantings
from planted.pipeline.jobs import Job


def plant(job: Job) -> None:
    """Writes a folder with the shortcut's synthetic validation and test sets, and each planting of the training set."""
    shortcut = Shortcut(name=job.context["name"], **job.settings["shortcut"])
    labels = job.facts("corpus")["labels"]
    rule = Rule(shortcut, labels)
    corpus = read_splits(job.input("corpus"))
    plantings = shortcut.plantings or usual_plantings(len(corpus["train"]))
    facts = {
        "labels": labels,
        "plantings": plantings,
        "tokens": rule.tokens,
        "new_tokens": rule.new_tokens,
        "share": rule.share(corpus["train"]),
    }
    with job.write_folder(**facts) as folder:
        write_splits(folder, planted_splits(corpus, rule, plantings, job.seed))
