study: reasoning
reasoning: {source: bonafide, table: inputs/BonaFide.csv}
methods: [length, 'mine:by_steps', scm]
