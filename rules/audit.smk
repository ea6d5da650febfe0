FINDINGS = flow.files("verification/{dataset}/audit/{model}/seed{seed}-{hash}.parquet")


# An audit's files lie where those of a shortcut called `audit` would, so that name is reserved.
ruleorder: probe > verify


rule probe:
    """An audit's one step of its own: gather candidate cues on one half of the corpus, and test them on the other."""
    input:
        checkpoint=need("source", made_by="fetch"),
        corpus=need("corpus", made_by="corpus"),
        attributions=need("attributions", made_by="explain or merge"),
    output:
        FINDINGS.output,
    log:
        FINDINGS.log,
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=FINDINGS.gpu,
    params:
        code=FINDINGS.code,
        stage=FINDINGS.stage,
    shell:
        "{params.stage} {log:q} {threads}"
