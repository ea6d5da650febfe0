# Which faithfulness metric can be believed, for which kind of cause? docs/reference/rationales.md explains the test.
# The models are the first five of the default experiment, whose checkpoints it reuses.
study: rationales
rationales: {truth: planted}
battery: true
seeds: [0, 1, 2, 3, 4]
datasets:
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}
models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}
# Good and bad ones, since a metric is judged by telling them apart.
methods: [grad-l2-logit, gxi-logit, attention-last, ig-zero-8-logit, ig-mask-8-logit, lime-unk-30, occlusion-unk-logit, random]
examples: 160
