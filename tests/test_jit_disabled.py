"""NUMBA_DISABLE_JIT=1 runs the kernels as plain Python, for a debugger."""

import json

import numba
import numpy as np
import pytest

import nnet
from nnet import numpy_vectors, vectors

TRAIN = ("--board", "6x5", "--games", 4, "--hidden", 8, "--seed", 1, "--workers", 1)


@pytest.mark.all_validation_points
def test_interpreted_training_gives_the_compiled_network(cli):
    cli("train", "compiled", *TRAIN)
    cli.run_process("train", "interpreted", *TRAIN, env={"NUMBA_DISABLE_JIT": "1"})

    def get_position_count(run):
        last_line = (cli.directory / run / "metrics.jsonl").read_text().splitlines()[-1]
        return json.loads(last_line)["positions"]

    assert get_position_count("interpreted") == get_position_count("compiled")
    compiled = nnet.load(cli.directory / "compiled" / "latest.net")
    interpreted = nnet.load(cli.directory / "interpreted" / "latest.net")
    for layer_index in range(len(compiled.layers)):
        actual, expected = interpreted.get_weights(layer_index), compiled.get_weights(layer_index)
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sum_lanes_adds_each_lane_of_one_vector(dtype):
    matrix = 2 ** np.arange(20, dtype=dtype).reshape(1, -1)  # Each subset has its own exact sum.
    interpreted = numpy_vectors.sum_lanes(numpy_vectors.load(matrix, 0, 0))
    assert type(interpreted) is dtype
    assert interpreted == 2 ** numpy_vectors.count_lanes(matrix) - 1

    @numba.njit
    def sum_first_vector(matrix):
        return vectors.sum_lanes(vectors.load(matrix, 0, 0)), vectors.count_lanes(matrix)

    compiled, lane_count = sum_first_vector(matrix)
    assert compiled == 2**lane_count - 1
