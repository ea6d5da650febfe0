import pytest
from experiments import bundled

from planted.config.load import check_config
from planted.errors import PlantedError

KEY = "sk-test-0123456789"


@pytest.mark.parametrize(
    ("reasoning", "message"),
    [
        ({"source": "chat"}, "name each chat model"),
        ({"helper": {"model": "m"}}, "give either 'pretrained', or 'url' and 'model'"),
        ({"helper": {"model": "m", "url": "http://me:secret@127.0.0.1/v1"}}, "no password"),
        ({"helper": {"model": "m", "url": "http://127.0.0.1/v1", "key_variable": KEY}}, "Put the key itself in"),
        ({"source": "chat", "labels": "judge"}, "needs a model"),
    ],
)
def test_faulty_configs_are_refused(reasoning, message):
    with pytest.raises(PlantedError, match=message) as caught:
        check_config(bundled("reasoning", reasoning=reasoning))
    assert "secret" not in str(caught.value)
    assert KEY not in str(caught.value)
