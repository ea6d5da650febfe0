DOWNLOAD = flow.files("downloads/{source}-{hash}")
CORPUS = flow.files("corpora/{dataset}-{hash}")


rule fetch:
    """Download a hub model or data set, once, on the machine that has the network."""
    input:
        DOWNLOAD.inputs,
    output:
        directory(DOWNLOAD.output),
    log:
        DOWNLOAD.log,
    priority: 3
    localrule: True
    conda:
        flow.environment
    resources:
        mem_mb=DOWNLOAD.mem_mb,
        runtime=DOWNLOAD.runtime,
    params:
        code=DOWNLOAD.code,
        stage=DOWNLOAD.stage,
    shell:
        "{params.stage} {log:q} {threads}"


rule corpus:
    """Read, clean and split a corpus."""
    input:
        CORPUS.inputs,
    output:
        directory(CORPUS.output),
    log:
        CORPUS.log,
    priority: 3
    conda:
        flow.environment
    resources:
        mem_mb=CORPUS.mem_mb,
        runtime=CORPUS.runtime,
    params:
        code=CORPUS.code,
        stage=CORPUS.stage,
    shell:
        "{params.stage} {log:q} {threads}"
