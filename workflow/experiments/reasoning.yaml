# Which metrics can tell a faithful chain of thought? docs/reference/reasoning.md explains the study.
study: reasoning
seeds: [0, 1, 2, 3, 4]
reasoning:
  source: planted  # or chat, or bonafide
  costly_examples: 24  # of each class, for cc_shap and fur

methods:
  - early_answering
  - filler_tokens
  - adding_mistakes
  - paraphrasing
  - scm
  - simulatability  # skipped without a `helper`, as is the monitor
  - cc_shap
  - fur
  - self_contained
  - monitor
  - regex
  - length
  - random
  - prompt_only
  - replay
examples: 150  # chains of each class
