study: guided
datasets:
- {name: images, objects: inputs/images, backgrounds: inputs/images/backgrounds.parquet,
  max_train: 50}
models:
- {name: cnn, architecture: cnn, epochs: 1}
guided:
  objectives: []
  regimes: [patch]
methods: [saliency]
examples: 2
