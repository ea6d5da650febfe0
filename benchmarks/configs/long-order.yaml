# The paper's `ordered_pair` on 256 tokens of each review. docs/findings/replication.md has its figures.
seeds: [2, 3, 4]  # the recipe was developed on the first
datasets:
  - {name: imdb, train: data/imdb/train.parquet, test: data/imdb/test.parquet}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, max_length: 256, epoch_rows: 2000, epochs: 1, max_epochs: 8}
shortcuts:
  - {kind: ordered_pair, plantings: 2, share: 2}  # more synthetic rows would outweigh those with a decoy
verify: {sample: 500}
methods: [grad-l2-logit, gxi-logit, ig-zero-20-logit, ig-mask-20-logit, lime-unk-100, random]
examples: 30
