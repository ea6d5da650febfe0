# Does a method react to a new token that means nothing, on a deeper transformer? `benchmarks/replication.py` prints the table.
seeds: [0, 1, 2]
datasets:
  - name: sst2
    train: data/sst2/train.parquet
    validation: data/sst2/validation.parquet
    test: data/sst2/test.parquet
    max_train: 10000
models:
  - name: minilm
    pretrained: sentence-transformers/all-MiniLM-L6-v2
    max_length: 64
    batch_size: 16
    epoch_rows: 2000
    epochs: 1
    max_epochs: 3
shortcuts:
  - {kind: single_token, plantings: 2, placebo: true}
verify: {sample: 500}
precision: fp32
methods: [grad-l2-logit, gxi-logit, attention-last, random]
examples: 100
