# Which faithfulness metric can be believed? docs/reference/rationales.md explains the test.
# The data, models and shortcuts are those of the experiment `protocol`, whose checkpoints and attributions it reuses.
study: rationales
rationales: {truth: planted}

datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}
  - {name: lstm, architecture: lstm}

methods:
  - grad-l1-logit
  - grad-l2-logit
  - grad-l2-prob
  - grad-mean-logit
  - gxi-logit
  - gxi-prob
  - ig-zero-100-logit
  - ig-mask-100-logit
  - lime-unk-100
  - lime-unk-300
  - occlusion-erase-prob  # it deletes, as ERASER's metrics do
  - random
