"""Ten minutes of training with the defaults."""

import tempfile
from pathlib import Path

from benchmarks.strength import benchmark_training


def run():
    with tempfile.TemporaryDirectory() as directory:
        benchmark_training(Path(directory), minutes=10, seed=1)
