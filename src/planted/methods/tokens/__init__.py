"""Methods that score each token. `config/methods.py` gives them their names."""
