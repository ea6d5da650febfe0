# The part of `paper` that two cores finish in under six hours. docs/findings/replication.md compares the two.
seeds: [0, 1, 2]

datasets:
  - name: sst2
    train: data/sst2/train.parquet
    validation: data/sst2/validation.parquet
    test: data/sst2/test.parquet
    text: sentence
    label: label
    max_train: 10000
  - {name: imdb, train: data/imdb/train.parquet, test: data/imdb/test.parquet, max_train: 10000}
  - {name: toxicity, train: data/toxicity/train.parquet, test: data/toxicity/test.parquet, max_train: 10000}

models:
  - {name: lstm, architecture: lstm, max_length: 64, epochs: 2, max_epochs: 8}
  - name: minilm
    pretrained: sentence-transformers/all-MiniLM-L6-v2
    max_length: 64
    batch_size: 16
    epoch_rows: 2000
    epochs: 1
    max_epochs: 3
  - name: bert-base
    pretrained: google-bert/bert-base-uncased
    max_length: 64
    batch_size: 16
    epoch_rows: 1500
    epochs: 1
    max_epochs: 3

shortcuts:  # 40 words are about the paper's 50 tokens
  - {kind: single_token, plantings: 2, placebo: true}
  - {kind: token_in_context, plantings: 4, max_distance: 40}
  - {kind: ordered_pair, plantings: 4, max_distance: 40}

verify: {sample: 500}
precision: fp32

methods: [
  grad-l1-logit, grad-l1-prob, grad-l2-logit, grad-l2-prob, grad-mean-logit, grad-mean-prob,
  gxi-logit, gxi-prob,
  ig-zero-100-logit, ig-zero-100-prob, ig-zero-1000-logit,
  ig-mask-100-logit, ig-mask-100-prob, ig-mask-1000-logit,
  ig-unk-100-logit, ig-pad-100-logit,
  lime-unk-100, lime-unk-1000, lime-unk-3000, lime-mask-1000, lime-erase-1000,
  random,
  attention-last, attention-rollout, attention-gradient, occlusion-unk-logit,
  smoothgrad-20-logit, gradientshap-unk-20-logit, kernelshap-unk-100,
]

examples: 200
limits:
  # Which runs there are
  - {examples: 0, models: bert-base, datasets: [imdb, toxicity]}
  - {examples: 0, models: bert-base, seeds: [1, 2]}
  - {examples: 0, models: minilm, datasets: [imdb, toxicity], seeds: [1, 2]}
  # Methods of many passes
  - {examples: 50, models: minilm, methods: &many ["ig-*", "lime-*", "occlusion-*", "smoothgrad-*", "*shap-*"]}
  - {examples: 25, models: bert-base, methods: *many}
  # The costliest settings, and the rest of the grid
  - {examples: 50, methods: &costliest ["*000", "*000-*"]}
  - {examples: 0, models: minilm, methods: ig-zero-1000-logit}
  - {examples: 0, models: minilm, datasets: [imdb, toxicity], methods: *costliest}
  - {examples: 0, models: minilm, datasets: [imdb, toxicity], methods: &rest ["ig-*-prob", "ig-unk-*", "ig-pad-*"]}
  - {examples: 0, models: bert-base, methods: *costliest}
  - {examples: 0, models: bert-base, methods: *rest}
  - {examples: 0, models: bert-base, methods: &newer ["smoothgrad-*", "*shap-*"]}
  # The further seeds and the placebo get the main methods
  - {examples: 0, seeds: [1, 2], methods: *costliest}
  - {examples: 0, seeds: [1, 2], methods: *rest}
  - {examples: 0, seeds: [1, 2], methods: *newer}
  - {examples: 0, placebo: true, seeds: [1, 2]}
  - {examples: 0, placebo: true, methods: *costliest}
  - {examples: 0, placebo: true, methods: *rest}
  - {examples: 0, placebo: true, models: [minilm, bert-base], datasets: [imdb, toxicity], methods: *many}
  - {examples: 0, placebo: true, models: bert-base, methods: *many}
