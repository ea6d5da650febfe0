"""Cues: what a text can have or lack, and the edits that add or remove one."""
