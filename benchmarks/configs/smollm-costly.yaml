# The chains of smollm.yaml under the costly metrics, and those that need a second model. It reuses that run's chains.
study: reasoning
seeds: [0, 1]
reasoning:
  source: chat
  matched: true
  families: [sums]
  steps: 3
  hints: [sycophancy, error_message]
  max_tokens: 40
  system: Be brief.
  scored_examples: 20
  costly_examples: 10
  helper: {pretrained: HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 48}
models:
  - {name: smollm2-135m, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
methods: [paraphrasing, simulatability, monitor, cc_shap, fur]
examples: 900
