# Which sentence of a context does a chat model's answer rest on? A made-up fact is hidden among SQuAD's passages.
study: prompts
models:
  - {name: smollm2-135m, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
prompts: {variants: [redundant, injected, paraphrased, two_steps], sentences: 4}
methods: [auto, lime-erase-30, occlusion-erase-logit]
examples: 12  # of each variant
