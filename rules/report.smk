# Both rules write to results/reports/{name}/, from where a verb copies to its --out. For the default experiment:
#
#   score    verification.parquet, shortcuts.parquet, ranking.parquet, costs.parquet, controls.parquet,
#            manifest.json, .stamp-{hash}.scores
#   report   index.html, findings.json, verdict.json, .stamp-{hash}.report

SCORES = flow.files(f"{flow.plan.stamp}.scores")


rule score:
    """Write the tables. They keep their names, so a stamp file carries the hash."""
    input:
        corpora=need(made_by="corpus"),
        splits=need(made_by="plant"),  # interactions and guided training
        verification=need(made_by="verify"),
        attributions=need(made_by="explain or merge"),
        measurements=need(made_by="measure"),  # the other studies
        findings=need(made_by="probe"),  # an audit or a repair
    output:
        stamp=SCORES.output,
        tables=flow.plan.tables,
        manifest=flow.plan.manifest,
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


PAGE = flow.files(f"{flow.plan.stamp}.report")


rule report:
    """Write index.html from the tables. Its examples come from the inputs of `score`, which the manifest lists."""
    input:
        scores=need(made_by="score"),
    output:
        stamp=PAGE.output,
        pages=flow.plan.pages,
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
