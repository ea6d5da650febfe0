import os
import uuid

import pytest

os.environ["TOKENIZERS_PARALLELISM"] = "false"
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Keeps the models' stored answers out of the user's cache, and apart for each test."""
    monkeypatch.setenv("PLANTED_CACHE", str(tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4().hex}"))


@pytest.fixture
def no_checks(monkeypatch):
    """For tests that watch the methods' passes: leaves out those that check the model."""
    monkeypatch.setattr("planted.models.subjects.transformer.Transformer.confirm", lambda model, examples: None)
    monkeypatch.setattr("planted.methods.vanishing.VanishingGradientCheck.of", lambda residue, method: None)
