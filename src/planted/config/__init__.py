"""What an experiment may say, and how it is checked. Imports nothing heavy."""
