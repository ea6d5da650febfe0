# snakemake --profile profiles/slurm
# Copy this folder and edit the two blocks below for your cluster. docs/guides/cluster.md explains the rest.

default-resources:  # every job
  # slurm_partition: cpu  # left out, the cluster's default
  # slurm_account: my-project  # left out, Snakemake guesses it
  mem_mb: 2000

set-resources:  # the jobs that run a model; they ask for `gpu: 1` unless the config says `device: cpu`
  train: &gpu
    gpu_partition: gpu  # under `device: cpu` they go to the partition above
    # For a cluster that wants --gres in place of --gpus:
    # gpu: 0
    # gres: "gpu:1"
  verify: *gpu
  explain: *gpu
  measure: *gpu
  probe: *gpu

executor: slurm
jobs: 50
retries: 2  # each with twice the memory and time. Bad input is not tried again.
latency-wait: 60
# Short jobs of one rule share an allocation, this many at most, and take turns in it.
group-components:
  [short_corpus=8, short_plant=8, short_train=4, short_verify=8, short_measure=8, short_explain=8,
  short_explain1=8, short_explain2=8, short_explain3=8, short_explain4=8]  # these four: a race's later rounds
resources: [turn=1]
set-resource-scopes: [turn=local]
