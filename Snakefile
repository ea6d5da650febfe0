# Corpora -> planted splits -> checkpoints -> attributions -> report. Start reading at rules/common.smk.

from snakemake.utils import min_version

from planted.cli.terminal import print_outcome

min_version("9.27")


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/explain.smk"
include: "rules/audit.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        tables=rules.score.output,
        pages=rules.report.output,


onstart:
    flow.start()


onsuccess:
    if flow.finish():
        print_outcome(flow.config, flow.plan.out, flow.times)


onerror:
    flow.fail()
