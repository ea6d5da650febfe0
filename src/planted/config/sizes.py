"""The default sizes of the battery, an audit and a repair. The command line reads them too, so nothing is heavy."""

# Of the battery and of `planted compare`.
SEEDS = 8
EXAMPLES = 512  # explained for each seed
WORDS = 40  # to which a text is cut before anything is planted
LESSONS = 6400  # planted training rows in an epoch
TRIALS = 300  # test texts on which each kind of rule is verified
MAX_EPOCHS = 8
MAX_DRIFT = 0.1  # the share of the user's model's predictions that a trained copy may change

# Of an audit and a repair.
LIMIT = 0.1
SMALLEST_BUDGET = 1000
SCREEN = 6000
STEPS = 600
CLUSTER_THREADS = 4
