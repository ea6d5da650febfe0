# The bundled `prompts` with twice the cases, on a local copy of SQuAD's passages.
study: prompts
models:
  - {name: smollm2-135m, pretrained: HuggingFaceTB/SmolLM2-135M-Instruct}
prompts: {variants: [redundant, injected, paraphrased, two_steps], sentences: 4, passages: data/squad/sample.parquet}
examples: 25
