"""The battery's default sizes. The command line reads them too, so nothing here is heavy."""

SEEDS = 8
EXAMPLES = 512
WORDS = 40
LESSONS = 6400
TRIALS = 300
MAX_EPOCHS = 8
MAX_DRIFT = 0.1

# Of an audit and a repair.
LIMIT = 0.1
AUDIT_EXAMPLES = 2000
AUDIT_TRIALS = 1000
SCREEN = 6000
STEPS = 600
CLUSTER_THREADS = 4
