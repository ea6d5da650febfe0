"""The shortcut study, after Bastings et al. (2022): plant, train, verify, explain, score and report.

This package plans its jobs. The science is in `planted.comparing`, which `planted compare` shares.
"""
