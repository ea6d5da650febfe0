CHECKPOINT = flow.files("checkpoints/{dataset}/{shortcut}/{model}/seed{seed}-{hash}")


rule train:
    """Train a clean model on the corpus, or a `mixed` one on real and planted examples until it has the shortcut."""
    input:
        pretrained=need("source", made_by="fetch"),
        corpus=need("corpus", made_by="corpus"),
        split=need("split", made_by="plant"),  # none for a clean model or a battery
        clean=need("clean", made_by="train"),  # with `epoch_rows`: the accuracy to reach
        sweep=need("sweep", made_by="train"),  # the runs that a lambda or a repair's strategy is chosen from
        unguided=need("source", made_by="train"),  # guided training: what a remedy starts from
        other_rule=need("other_rule", made_by="train"),  # guided training: copied if it has the same lambda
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
    """Test that the mixed model follows its planted rules, and needs all of their words."""
    input:
        corpus=need("corpus", made_by="corpus"),
        mixed=need("mixed", made_by="train"),
        split=need("split", made_by="plant"),  # this and the next: one rule in a model. A battery plants as it goes.
        clean=need("clean", made_by="train"),
        original=need("source", made_by="fetch"),  # `planted compare`: the user's model
        patch=need("patch", made_by="train"),  # and, in place of `mixed`, how it reads the planted words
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
