DOWNLOAD = flow.files("downloads/{source}-{hash}")


rule fetch:
    """Download a hub model or data set, once, on the machine that has the network."""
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


CORPUS = flow.files("corpora/{dataset}-{hash}")


rule corpus:
    """Read, clean and split a corpus. A user's own file is no input: its content is part of the hash."""
    input:
        download=need("fetched", made_by="fetch"),
    output:
        directory(CORPUS.output),
    log:
        CORPUS.log,
    priority: 3
    group:
        CORPUS.group
    conda:
        flow.environment
    resources:
        mem_mb=CORPUS.mem_mb,
        runtime=CORPUS.runtime,
        turn=1,
    params:
        code=CORPUS.code,
        stage=CORPUS.stage,
    shell:
        "{params.stage} {log:q} {threads}"


SPLIT = flow.files("splits/{dataset}/{shortcut}/seed{seed}-{hash}")


rule plant:
    """Plant a shortcut. A new kind goes into src/planted/comparing/kinds.py, and needs no change here."""
    input:
        corpus=need("corpus", made_by="corpus"),
        images=need(made_by="fetch"),  # in place of a corpus, for guided training on images
    output:
        directory(SPLIT.output),
    log:
        SPLIT.log,
    priority: 2  # so that a faulty shortcut is found early
    group:
        SPLIT.group
    conda:
        flow.environment
    resources:
        mem_mb=SPLIT.mem_mb,
        runtime=SPLIT.runtime,
        turn=1,
    params:
        code=SPLIT.code,
        stage=SPLIT.stage,
    shell:
        "{params.stage} {log:q} {threads}"
