"""Explanation-guided training: does it change the model, or only its explanations?"""
