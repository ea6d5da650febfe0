# Loaded by every run. After a crash the same command carries on: unfinished jobs are run again, and planted's own
# lock, which ends with its process, replaces Snakemake's, which would outlive a kill.
rerun-incomplete: true
nolock: true
scheduler: greedy
# Jobs report their own progress and the cause of a failure. `--quiet host` brings back Snakemake's account of each job.
quiet: [rules, host]
