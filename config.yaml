# The default experiment: about five minutes on two cores. docs/reference/config.md lists every key.
# Your own config (`planted run my.yaml`, or `snakemake --configfile my.yaml`) replaces this file whole.
name: default
results: results
study: shortcuts
seeds: [0, 1, 2, 3, 4, 5, 6, 7]  # each draws new words and trains anew. Fewer than five name no winner.

datasets:
  # 8,530 sentences from film reviews (Pang and Lee 2005). For your own: {name: mine, path: reviews.csv}
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}

models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}

battery: {trials: 60}  # eight kinds of rule in each model, in ordinary words: docs/reference/battery.md

examples: 64  # texts that a method explains in each seed, unless it is beaten after 32

methods:  # docs/reference/methods.md defines them
  - auto
  - grad-l2-logit
  - gxi-logit
  - ig-mask-32-logit
  - ig-zero-32-logit
  - lime-unk-100
  - lime-unk-300
  - occlusion-erase-logit

precision: auto  # or fp32, bf16
