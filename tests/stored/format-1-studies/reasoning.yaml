study: reasoning
reasoning: {as_taught: 0, max_epochs: 1}
methods: [early_answering, regex]
examples: 6
