"""Other packages' explainers. Each gets the game that `sieve` plays: erase tokens, and read the target's log-odds."""

import runpy
import warnings
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
import torch
from captum.attr import KernelShap, Lime

Game = Callable[[np.ndarray], np.ndarray]  # from (text, token) keep-masks to outputs
warnings.filterwarnings("ignore")


def _captum(explainer: type) -> Callable[[Game, list[str], int], np.ndarray]:
    def scores(game: Game, tokens: list[str], passes: int) -> np.ndarray:
        torch.manual_seed(0)
        found = explainer(lambda keep: torch.from_numpy(game(keep.numpy() > 0.5)).float())
        return found.attribute(torch.ones(1, len(tokens)), 0, n_samples=passes, perturbations_per_eval=100)[0].numpy()

    return scores


def partition(game: Game, tokens: list[str], passes: int) -> np.ndarray:
    """On the tree that SHAP's text masker would build."""
    import shap
    from shap.maskers._text import partition_tree

    class Masker(shap.maskers.Masker):
        def __call__(self, mask: np.ndarray, _: Any) -> tuple[np.ndarray]:
            return (mask[None].copy(),)

        def shape(self, _: Any) -> tuple[int, int]:
            return 1, len(tokens)

        def clustering(self, _: Any) -> np.ndarray:
            return partition_tree([token[2:] if token[:2] == "##" else f" {token}" for token in tokens], [])

    explainer = shap.explainers.Partition(game, Masker())
    return explainer(np.ones((1, len(tokens))), max_evals=passes, batch_size=20, silent=True).values[0]


@cache
def _lasso() -> Any:
    """By its file, since importing the package downloads a sentence splitter."""
    return runpy.run_path(str(distribution("context-cite").locate_file("context_cite/solver.py")))["LassoRegression"]()


def context_cite(game: Game, tokens: list[str], passes: int) -> np.ndarray:
    """Its solver, on masks that keep each token with probability one half."""
    masks = np.random.default_rng(0).random((passes, len(tokens))) < 0.5
    return _lasso().fit(masks, game(masks), 1)[0]


def proxy_spex(game: Game, tokens: list[str], passes: int) -> np.ndarray:
    from shapiq.approximator import ProxySPEX

    try:
        found = ProxySPEX(n=len(tokens), index="SV", max_order=1, random_state=0).approximate(passes, game)
    except IndexError:  # with few passes its trees make no split
        return np.zeros(len(tokens))
    return np.array([found[(at,)] for at in range(len(tokens))])


RIVALS = {
    "Captum LIME": _captum(Lime),
    "Captum KernelSHAP": _captum(KernelShap),
    "SHAP Partition": partition,
    "ContextCite": context_cite,
    "shapiq ProxySPEX": proxy_spex,
}
