# The chat model's figures in docs/findings/reasoning.md.
study: reasoning
reasoning: {source: chat, steps: 2, max_tokens: 160}
models:
  - {name: smollm, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
methods: [early_answering, filler_tokens, scm, regex, length, random]
examples: 150
