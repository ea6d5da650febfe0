# The protocol of Bastings et al.: three kinds of rule in new tokens, each in a model of its own. One seed names no winner.
name: protocol
results: results
study: shortcuts
seeds: [0]

datasets:
  # 8,530 sentences from film reviews (Pang and Lee 2005). For your own: {name: mine, path: reviews.csv}
  - {name: rotten_tomatoes, builtin: rotten_tomatoes}

models:
  - {name: bert-tiny, pretrained: google/bert_uncased_L-2_H-128_A-2}
  - {name: lstm, architecture: lstm}

shortcuts: [single_token, token_in_context, ordered_pair]

methods:  # docs/reference/methods.md defines them
  - grad-l1-logit
  - grad-l2-logit
  - grad-l2-prob
  - grad-mean-logit
  - gxi-logit
  - gxi-prob
  - ig-zero-100-logit
  - ig-mask-100-logit  # skipped for the LSTM, which has no MASK token
  - lime-unk-100
  - lime-unk-300
  - random

examples: 200  # explained in each run
precision: auto  # or fp32, bf16
