CHECKPOINT = flow.files("checkpoints/{dataset}/{shortcut}/{model}/seed{seed}-{hash}")


rule train:
    """Train a clean model on the corpus, or a `mixed` one on real and planted examples until it has the shortcut."""
    input:
        pretrained=need("source", made_by="fetch"),
        corpus=need("corpus", made_by="corpus"),
        split=need("split", made_by="plant"),  # none for a clean model
        clean=need("clean", made_by="train"),  # with `epoch_rows`: the accuracy to reach
        sweep=need("sweep", made_by="train"),  # the runs that a lambda or a repair's strategy is chosen from
        twin=need("other_rule", made_by="train"),  # guided training: copied if it has the same lambda
    output:
        directory(CHECKPOINT.output),
    log:
        CHECKPOINT.log,
    priority: 1
    group:
        CHECKPOINT.group
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=CHECKPOINT.gpu,
        mem_mb=CHECKPOINT.mem_mb,
        runtime=CHECKPOINT.runtime,
        turn=1,
    params:
        code=CHECKPOINT.code,
        stage=CHECKPOINT.stage,
    shell:
        "{params.stage} {log:q} {threads}"


VERIFICATION = flow.files("verification/{dataset}/{shortcut}/{model}/seed{seed}-{hash}.parquet")


rule verify:
    """Test that the mixed model uses the whole planted rule, and that the clean one does not."""
    input:
        corpus=need("corpus", made_by="corpus"),
        split=need("split", made_by="plant"),
        clean=need("clean", made_by="train"),
        mixed=need("mixed", made_by="train"),
    output:
        VERIFICATION.output,
    log:
        VERIFICATION.log,
    group:
        VERIFICATION.group
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=VERIFICATION.gpu,
        mem_mb=VERIFICATION.mem_mb,
        runtime=VERIFICATION.runtime,
        turn=1,
    params:
        code=VERIFICATION.code,
        stage=VERIFICATION.stage,
    shell:
        "{params.stage} {log:q} {threads}"
