"""Salience methods, one family a module."""
