# The paper's protocol on 256 tokens of each review, with five seeds. docs/findings/replication.md has its figures.
seeds: [0, 1, 2, 3, 4]
datasets:
  - {name: imdb, train: data/imdb/train.parquet, test: data/imdb/test.parquet}
models:
  - {name: lstm, architecture: lstm, max_length: 256, batch_size: 16, epoch_rows: 2000, epochs: 2, max_epochs: 10}
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, max_length: 256, batch_size: 16,
     epoch_rows: 1000, epochs: 2, max_epochs: 6}
shortcuts:
  - {kind: single_token, plantings: 1}
verify: {sample: 500}
methods: [grad-l2-logit, grad-l1-logit, grad-mean-logit, gxi-logit, ig-zero-20-logit, ig-mask-20-logit, lime-unk-100, random]
examples: 30
