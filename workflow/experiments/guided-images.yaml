# Explanation-guided training on cFMNIST, with every objective and regime. docs/reference/guided.md explains the study.
study: guided
seeds: [0, 1, 2, 3, 4]  # lambda is chosen on the first
guided:
  objectives: [none, sufficiency, uncertainty, invariance, rrr, attribution_invariance, alignment, energy, l1, ppce, visfis]
  lambdas: [0.1, 1, 10, 100]
  own_lambdas:
    rrr: [0.001, 0.01, 0.1, 1]
    sufficiency: &wide [0.1, 1, 10, 100, 1000]
    uncertainty: *wide
    attribution_invariance: *wide
    alignment: *wide
  regimes: [patch, background, colour]

datasets:
  # Hub data sets. A folder of idx files, or a Parquet file of images, will do too.
  - {name: cfmnist, objects: zalando-datasets/fashion_mnist, backgrounds: uoft-cs/cifar10, max_train: 6000}
models:
  - {name: cnn, architecture: cnn, epochs: 3, batch_size: 64}

methods: [saliency, input-x-gradient, ig, grad-cam, occlusion]
examples: 40
