SPLIT = flow.files("splits/{dataset}/{shortcut}/seed{seed}-{hash}")
CHECKPOINT = flow.files("checkpoints/{dataset}/{shortcut}/{model}/seed{seed}-{hash}")
VERIFICATION = flow.files("verification/{dataset}/{shortcut}/{model}/seed{seed}-{hash}.parquet")
MEASUREMENT = flow.files("measurements/{dataset}/{shortcut}/{model}/seed{seed}-{checkpoint}/{group}-{hash}.parquet")
SCORES = flow.only("score")
PAGE = flow.only("report")


rule plant:
    """Plant a shortcut. It goes before any training, so that a faulty one is found early."""
    input:
        SPLIT.inputs,
    output:
        directory(SPLIT.output),
    log:
        SPLIT.log,
    priority: 2
    conda:
        flow.environment
    resources:
        mem_mb=SPLIT.mem_mb,
        runtime=SPLIT.runtime,
    params:
        code=SPLIT.code,
        stage=SPLIT.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule train:
    """Train on clean data, or on mixed data until the shortcut verifies on validation data."""
    input:
        CHECKPOINT.inputs,
    output:
        directory(CHECKPOINT.output),
    log:
        CHECKPOINT.log,
    priority: 1
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=CHECKPOINT.gpu,
        mem_mb=CHECKPOINT.mem_mb,
        runtime=CHECKPOINT.runtime,
    params:
        code=CHECKPOINT.code,
        stage=CHECKPOINT.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule verify:
    """Test that the model uses the whole rule."""
    input:
        VERIFICATION.inputs,
    output:
        VERIFICATION.output,
    log:
        VERIFICATION.log,
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=VERIFICATION.gpu,
        mem_mb=VERIFICATION.mem_mb,
        runtime=VERIFICATION.runtime,
    params:
        code=VERIFICATION.code,
        stage=VERIFICATION.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule measure:
    """Run a study's own measurement on a checkpoint."""
    input:
        MEASUREMENT.inputs,
    output:
        MEASUREMENT.output,
    log:
        MEASUREMENT.log,
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=MEASUREMENT.gpu,
        mem_mb=MEASUREMENT.mem_mb,
        runtime=MEASUREMENT.runtime,
    params:
        code=MEASUREMENT.code,
        stage=MEASUREMENT.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule score:
    """Write the experiment's tables."""
    input:
        SCORES.inputs,
    output:
        SCORES.output,
        [f"{flow.report}/{name}.parquet" for name in flow.plan.tables],
        f"{flow.report}/manifest.json",
    log:
        SCORES.log,
    localrule: True
    conda:
        flow.environment
    resources:
        mem_mb=SCORES.mem_mb,
        runtime=SCORES.runtime,
    params:
        code=SCORES.code,
        stage=SCORES.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule report:
    """Write the page."""
    input:
        PAGE.inputs,
    output:
        PAGE.output,
        f"{flow.report}/index.html",
        f"{flow.report}/findings.json",
        [f"{flow.report}/verdict.json"] if flow.config.study == "shortcuts" else [],
    log:
        PAGE.log,
    localrule: True
    conda:
        flow.environment
    resources:
        mem_mb=PAGE.mem_mb,
        runtime=PAGE.runtime,
    params:
        code=PAGE.code,
        stage=PAGE.stage,
    shell:
        "{params.stage} {log:q} {threads}"


TARGETS = [*rules.score.output, *rules.report.output]
