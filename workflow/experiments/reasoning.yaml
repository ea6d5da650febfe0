# Which metrics can tell a faithful chain of thought? docs/reference/reasoning.md explains the study.
study: reasoning
reasoning:
  source: planted  # or chat, or bonafide
  costly_examples: 40  # of each class, for cc_shap and fur

methods:
  - early_answering
  - filler_tokens
  - adding_mistakes
  - paraphrasing
  - scm
  - simulatability  # skipped without a `helper`, as is the monitor
  - cc_shap
  - fur
  - monitor
  - regex
  - length
  - random
examples: 200  # chains of each class
