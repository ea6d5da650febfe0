"""The protocol of Bastings et al. (2022): plant, train, verify, explain, score, report."""
