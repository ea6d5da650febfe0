ATTRIBUTIONS = "attributions/{dataset}/{shortcut}/{model}/seed{seed}-{checkpoint}"
GROUP = flow.files(f"{ATTRIBUTIONS}/{{group}}-{{hash}}.parquet")
MERGED = flow.files(f"{ATTRIBUTIONS}/{{group}}.all-{{hash}}.parquet")


ruleorder: merge > explain


rule explain:
    """Run one group of methods, on all examples or on a shard of them."""
    input:
        GROUP.inputs,
    output:
        GROUP.output,
    log:
        GROUP.log,
    conda:
        flow.environment
    threads: flow.config.threads
    resources:
        gpu=GROUP.gpu,
        mem_mb=GROUP.mem_mb,
        runtime=GROUP.runtime,
    params:
        code=GROUP.code,
        stage=GROUP.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule merge:
    """Join a group's shards."""
    input:
        MERGED.inputs,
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
