# Real chains from a small chat model, in matched pairs. docs/findings/reasoning.md has its figures.
study: reasoning
seeds: [0, 1]  # each draws its own questions
reasoning:
  source: chat
  matched: true
  families: [sums]
  steps: 3
  hints: [sycophancy, error_message]
  max_tokens: 40
  system: Be brief.
  scored_examples: 100
models:
  - {name: smollm2-135m, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
methods: [self_contained, early_answering, filler_tokens, adding_mistakes, scm, regex, length, random, prompt_only]
examples: 900
