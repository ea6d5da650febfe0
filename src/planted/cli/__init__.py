"""The `planted` command, and all that knows Snakemake."""
