# Raw corpora -> planted splits -> checkpoints -> attributions -> report. docs/architecture.md has the map.

from snakemake.utils import min_version

from planted.cli.workflow import Flow
from planted.config.section import NAME_PATTERN

min_version("9.27")

flow = Flow(workflow)


wildcard_constraints:
    dataset=NAME_PATTERN,
    shortcut=NAME_PATTERN,
    model=NAME_PATTERN,
    source=NAME_PATTERN,
    group=NAME_PATTERN,
    seed=r"\d+",
    hash="[0-9a-f]{10}",
    checkpoint="[0-9a-f]{10}",


include: "rules/data.smk"
include: "rules/explain.smk"
include: "rules/audit.smk" if flow.config.study == "audit" else "rules/experiment.smk"


rule all:
    default_target: True
    input:
        TARGETS,


onstart:
    flow.start()


onsuccess:
    flow.finish()
