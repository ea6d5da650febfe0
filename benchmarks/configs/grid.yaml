# The paper's settings of each method, and newer methods, on two small models. `benchmarks/replication.py` prints its tables.
seeds: [0, 1, 2]
datasets:
  - name: sst2
    train: data/sst2/train.parquet
    validation: data/sst2/validation.parquet
    test: data/sst2/test.parquet
    max_train: 10000
models:
  - {name: lstm, architecture: lstm, max_length: 64, epochs: 2, max_epochs: 8}
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2, max_length: 64, epochs: 1, max_epochs: 8}
shortcuts:  # 40 words are about the paper's 50 tokens
  - {kind: single_token, plantings: 2, placebo: true}
  - {kind: token_in_context, plantings: 4, max_distance: 40}
  - {kind: ordered_pair, plantings: 4, max_distance: 40}
verify: {sample: 500}
precision: fp32
methods: [
  grad-l1-logit, grad-l2-logit, grad-mean-logit, gxi-logit,
  ig-zero-100-logit, ig-zero-1000-logit, ig-mask-100-logit, ig-mask-100-prob, ig-unk-100-logit, ig-pad-100-logit,
  lime-unk-100, lime-unk-1000, lime-unk-3000, lime-mask-1000, lime-erase-1000,
  attention-last, attention-rollout, attention-gradient, occlusion-unk-logit,
  smoothgrad-20-logit, gradientshap-unk-20-logit, kernelshap-unk-100, random,
]
examples: 50
limits:
  - {examples: 15, methods: &costliest ["*000", "*000-*"]}
  - {examples: 0, placebo: true, methods: *costliest}
