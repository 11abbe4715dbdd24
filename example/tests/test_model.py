import os

import numpy as np
import pytest
import tinyinfer

random = np.random.default_rng(0)
FIRST = tinyinfer.Layer(random.normal(size=(5, 3)), random.normal(size=5), relu=True)
SECOND = tinyinfer.Layer(random.normal(size=(2, 5)), random.normal(size=2))
ROWS = random.normal(size=(4, 3))
EXPECTED = np.maximum(ROWS @ FIRST.weights.T + FIRST.bias, 0) @ SECOND.weights.T + SECOND.bias


def test_agrees_with_numpy():
    assert np.allclose(tinyinfer.Model([FIRST, SECOND]).run(ROWS), EXPECTED, atol=1e-5)


def test_survives_protobuf():
    model = tinyinfer.Model.from_bytes(tinyinfer.Model([FIRST, SECOND]).to_bytes())
    assert np.allclose(model.run(ROWS), EXPECTED, atol=1e-5)


def test_refuses_layers_that_do_not_fit():
    with pytest.raises(ValueError, match="does not fit"):
        tinyinfer.Model([SECOND, FIRST])


def test_gpu_agrees_or_says_why_not():
    model = tinyinfer.Model([FIRST, SECOND])
    if "cuda" in tinyinfer.providers() and os.environ.get("WHEELYARD_EXECUTOR") == "gpu":
        assert np.allclose(model.run(ROWS, gpu=True), EXPECTED, atol=1e-5)
    else:
        with pytest.raises(ValueError, match="CUDA"):
            model.run(ROWS, gpu=True)
