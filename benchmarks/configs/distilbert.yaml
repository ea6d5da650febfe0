# The paper's three shortcuts on DistilBERT and SST-2.
seeds: [0, 1, 2]
datasets:
  - name: sst2
    train: data/sst2/train.parquet
    validation: data/sst2/validation.parquet
    test: data/sst2/test.parquet
    max_train: 10000
models:
  - name: distilbert
    pretrained: distilbert/distilbert-base-uncased
    max_length: 64
    batch_size: 16
    epoch_rows: 1500
    epochs: 1
    max_epochs: 4
shortcuts:  # 40 words are about the paper's 50 tokens
  - {kind: single_token, plantings: 2}
  - {kind: token_in_context, plantings: 4, max_distance: 40}
  - {kind: ordered_pair, plantings: 4, max_distance: 40}
verify: {sample: 500}
precision: fp32
methods: [grad-l1-logit, grad-l2-logit, grad-mean-logit, gxi-logit, ig-zero-100-logit, ig-mask-100-logit, lime-unk-100, random]
examples: 100
limits:
  - {examples: 15, methods: ["ig-*", "lime-*"]}
