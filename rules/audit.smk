FINDINGS = flow.files("verification/{dataset}/audit/{model}/seed{seed}-{hash}.parquet")


# An audit's files lie where those of a shortcut called `audit` would, so that name is reserved.
ruleorder: probe > verify


rule probe:
    """Test cues by intervention: an audit's, after a search of other texts, or a repair's, before and after."""
    input:
        checkpoint=need("source", made_by="fetch"),
        corpus=need("corpus", made_by="corpus"),
        trials=need("sweep", made_by="train"),  # this and the next three: a repair. The last two are for one that trains layers.
        repaired=need("repaired", made_by="train"),
        twin=need("twin", made_by="train"),
        control=need("control", made_by="train"),
    output:
        FINDINGS.output,
    log:
        FINDINGS.log,
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=FINDINGS.gpu,
        mem_mb=FINDINGS.mem_mb,
        runtime=FINDINGS.runtime,
    params:
        code=FINDINGS.code,
        stage=FINDINGS.stage,
    shell:
        "{params.stage} {log:q} {threads}"
