import pytest
from experiments import LSTM, tiny, write_corpus

from planted.config.load import check_config
from planted.errors import PlantedError
from planted.pipeline.plan import make_plan

RUN = {"dataset": "toy", "shortcut": "single_token", "model": "lstm", "seed": 0}


def test_the_lowest_matching_limit_holds():
    limits = [
        {"examples": 20, "methods": "g*-logit"},
        {"examples": 10, "methods": "gxi-logit", "models": "lstm"},
        {"examples": 5, "seeds": 1},
        {"examples": 0, "methods": "random", "placebo": True},
        {"examples": 99},
    ]
    config = check_config(tiny(limits=limits, seeds=[0, 1], shortcuts=[{"kind": "single_token", "placebo": True}]))
    assert config.examples_by_method(RUN) == {"grad-l2-logit": 20, "gxi-logit": 10, "random": 30}
    assert config.examples_by_method(RUN, placebo=True) == {"grad-l2-logit": 20, "gxi-logit": 10}
    assert set(config.examples_by_method(RUN | {"seed": 1}).values()) == {5}


def test_a_limit_leaves_other_artifacts_as_they_are_and_an_empty_run_untrained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv")
    unused = {"name": "unused", "pretrained": "org/model"}
    limits = [{"examples": 0, "seeds": 1}, {"examples": 0, "models": "unused"}, {"examples": 7, "methods": "random"}]
    plain, limited = (
        {name for name in make_plan(check_config(config)).jobs if ".stamp" not in name}
        for config in (tiny(), tiny(seeds=[0, 1], limits=limits, models=[LSTM, unused]))
    )
    assert [name.rpartition("/")[2].split("-")[0] for name in plain ^ limited] == ["random", "random"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"limits": [{"examples": 1, "models": "lstn"}]}, "'lstn', which is not among the 'models'.*lstm"),
        ({"limits": [{"examples": 1, "methods": "lime-*"}]}, "not among the 'methods'"),
        ({"limits": [{"examples": 1, "seeds": 4}]}, "the seed 4"),
        ({"limits": [{"examples": 1, "placebo": True}]}, "no shortcut has one"),
        ({"limits": [{"examples": 0}]}, "nothing to run"),
        ({"limits": [{"examples": 1}], "study": "guided"}, "only the study 'shortcuts'"),
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(changes, words):
    with pytest.raises(PlantedError, match=words):
        check_config(tiny(**changes))
