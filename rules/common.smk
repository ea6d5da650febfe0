# How to read the rules
#
# The config (config.yaml, or the file given as --configfile) becomes a plan, which lists every job. `snakemake -n`
# counts them. The rules say how jobs connect:
#
# - `flow.files(pattern)` names a rule's outputs, under results/. `{hash}` covers a job's settings and inputs.
# - `split=need("split", made_by="plant")` is the input that the plan calls `split`, an output of the rule `plant`.
#   Without a name, it is all of the job's inputs from that rule; "a or b" takes either rule. A job that has no such
#   input gets none, and a job with an input that its rule does not name is an error.
# - `{checkpoint}` is the hash of a model, `{group}` a set of methods that share their passes, and `{shortcut}` the name
#   of a planted rule, `battery` for many, or `clean` for none.
# - A user's own data files and model folders are no inputs. Their content is in the hash.
# - On a cluster, `group` puts short jobs into one allocation, in which the resource `turn` runs them one by one.
# - `params.stage` starts the job's Python function, in src/planted/stages/ or a study's stages.py.
# - The resources `mem_mb` and `runtime` come from src/planted/pipeline/resources.py, and a study's costs.py.
# - `params.code` is a fingerprint of that function's source, so that editing it reruns the job.
#
# The default experiment and `planted compare` run fetch, corpus, train, verify, explain, race, score and report. The
# paper's protocol has plant and no race. `compare` and the other studies add measure. An audit under --profile runs fetch, corpus,
# probe, score and report, and a repair adds train.

from planted.config.section import NAME_PATTERN
from planted.pipeline.adapter import Flow

flow = Flow(workflow)
need = flow.need


wildcard_constraints:
    dataset=NAME_PATTERN,
    shortcut=NAME_PATTERN,
    model=NAME_PATTERN,
    source=NAME_PATTERN,
    group=NAME_PATTERN,
    seed=r"\d+",
    hash="[0-9a-f]{10}",
    checkpoint="[0-9a-f]{10}",
