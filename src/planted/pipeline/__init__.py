"""From a config to jobs, and from a job to a running stage. Planning imports nothing heavy."""
