GROUP = flow.files("attributions/{dataset}/{shortcut}/{model}/seed{seed}-{checkpoint}/{group}-{hash}.parquet")


# The name of a merged file fits both patterns.
ruleorder: merge > explain


rule explain:
    """Run one group of salience methods, on all examples or on a shard of them."""
    input:
        checkpoint=need("source", made_by="train or fetch"),  # the mixed model, if there is one
        patch=need("patch", made_by="train"),  # `planted compare`: what makes the user's model the mixed one
        examples=need("rows", made_by="plant or corpus or verify"),  # verify: a battery's verified texts
        race=need("race", made_by="race"),  # the methods that are still in it
    output:
        GROUP.output,
    log:
        GROUP.log,
    group:
        GROUP.group
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=GROUP.gpu,
        mem_mb=GROUP.mem_mb,
        runtime=GROUP.runtime,
        turn=1,
    params:
        code=GROUP.code,
        stage=GROUP.stage,
    shell:
        "{params.stage} {log:q} {threads}"


RACE = flow.files("measurements/{dataset}/{shortcut}/{model}/race-{hash}.parquet")


rule race:
    """Compare the methods over all seeds so far, and list those that go on to more texts."""
    input:
        verification=need(made_by="verify"),
        attributions=need(made_by="explain"),
    output:
        RACE.output,
    log:
        RACE.log,
    localrule: True
    conda:
        flow.environment
    resources:
        mem_mb=RACE.mem_mb,
        runtime=RACE.runtime,
    params:
        code=RACE.code,
        stage=RACE.stage,
    shell:
        "{params.stage} {log:q} {threads}"


MERGED = flow.files("attributions/{dataset}/{shortcut}/{model}/seed{seed}-{checkpoint}/{group}.all-{hash}.parquet")


rule merge:
    """Join a group's shards. It runs only if the config's `examples` exceeds `shard_examples`."""
    input:
        shards=need(made_by="explain"),
    output:
        MERGED.output,
    log:
        MERGED.log,
    localrule: True
    conda:
        flow.environment
    resources:
        mem_mb=MERGED.mem_mb,
        runtime=MERGED.runtime,
    params:
        code=MERGED.code,
        stage=MERGED.stage,
    shell:
        "{params.stage} {log:q} {threads}"


MEASUREMENT = flow.files("measurements/{dataset}/{shortcut}/{model}/seed{seed}-{checkpoint}/{group}-{hash}.parquet")


rule measure:
    """Run whatever else a study does with a model: predict, mask words, extract pairs, write or rate chains."""
    input:
        checkpoint=need("source", made_by="train or fetch"),
        examples=need("rows", made_by="plant or corpus or verify"),
        corpus=need("corpus", made_by="corpus"),  # `planted compare`
        attributions=need("attributions", made_by="explain or merge"),  # rationales
        pairs=need("pairs", made_by="measure"),  # interactions
        training=need("training", made_by="plant or corpus"),  # interactions
        other_rule=need("other_rule", made_by="measure"),  # guided training: copied if it has the same lambda
        chains=need("chains", made_by="measure"),  # reasoning
        helper=need("helper", made_by="fetch"),  # reasoning
        table=need("table", made_by="fetch"),  # reasoning and prompts
        cases=need("cases", made_by="measure"),  # prompts
    output:
        MEASUREMENT.output,
    log:
        MEASUREMENT.log,
    group:
        MEASUREMENT.group
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=MEASUREMENT.gpu,
        mem_mb=MEASUREMENT.mem_mb,
        runtime=MEASUREMENT.runtime,
        turn=1,
    params:
        code=MEASUREMENT.code,
        stage=MEASUREMENT.stage,
    shell:
        "{params.stage} {log:q} {threads}"
