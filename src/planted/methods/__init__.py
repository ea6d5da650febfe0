"""Salience methods, which score the parts of a text by their importance, and the code that runs them."""
