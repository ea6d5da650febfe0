"""Finds out which explanation method recovers a planted rule.

A rule is planted in texts, a model is trained on them, and a verification checks that the model follows the rule. The
methods are then scored by whether they point at the rule's words, and a verdict names the one to use.

There are two designs. The *battery* plants many kinds of rule in one model (`battery`, `teaching`, `truth`). The
*protocol* of Bastings et al. (2022) plants one rule in each model (`rule`, `planting`, `training`, `verification`).
"""
