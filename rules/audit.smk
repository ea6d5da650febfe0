FINDINGS = flow.files("verification/{dataset}/audit/{model}/seed{seed}-{hash}.parquet")
PAGE = flow.only("report")


rule probe:
    """Gather candidate cues on one half of the corpus, and test them on the other."""
    input:
        FINDINGS.inputs,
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


rule report:
    """Write the table and the page."""
    input:
        PAGE.inputs,
    output:
        PAGE.output,
        f"{flow.report}/manifest.json",
        f"{flow.config.out}/audit.parquet",
        f"{flow.config.out}/index.html",
    log:
        PAGE.log,
    localrule: True
    conda:
        flow.environment
    params:
        code=PAGE.code,
        stage=PAGE.stage,
    shell:
        "{params.stage} {log:q} {threads}"


TARGETS = rules.report.output
