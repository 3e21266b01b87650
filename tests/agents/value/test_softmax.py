import numpy as np
import pytest

from agents.value.softmax import sample_softmax


@pytest.mark.parametrize("temperature", [0.3, 5])
def test_frequencies_match_softmax(temperature):
    values = np.array([0.2, -0.5, 0.9, 0.9, 0.0])
    uniforms = (np.arange(20_000) + 0.5) / 20_000
    indices = [sample_softmax(values, temperature, uniform) for uniform in uniforms]
    frequencies = np.bincount(indices) / len(uniforms)
    weights = np.exp(values / temperature)
    assert frequencies == pytest.approx(weights / weights.sum(), abs=0.001)


def test_zero_temperature_samples_only_maxima():
    assert {sample_softmax([-1, 0.5, 0.4, 0.5], 0, uniform) for uniform in (0, 0.3, 0.7)} == {1, 3}
