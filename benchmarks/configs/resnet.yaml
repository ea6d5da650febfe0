# A short run of the guided study's ResNet. It shows that it trains, and compares nothing.
study: guided
guided: {objectives: [none, energy], lambdas: [1], regimes: [patch]}
datasets:
  - {name: cfmnist, objects: zalando-datasets/fashion_mnist, backgrounds: uoft-cs/cifar10, max_train: 2000}
models:
  - {name: resnet, architecture: resnet, epochs: 2, batch_size: 16}
methods: [saliency, ig, grad-cam]
examples: 10
