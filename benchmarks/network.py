"""nnet against PyTorch's CPU build: the same shapes, dtypes and numbers of threads."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

import nnet
from benchmarks.tools import import_peer, once, row, seconds

CASES = [((84, 128, 1), "float64"), ((84, 128, 1), "float32"), ((200, 300, 100, 10), "float32")]
LEARNING_RATE, MOMENTUM = 0.001, 0.5


def create_network(shape, dtype):
    layers = [nnet.Layer(units, "tanh", initial_range=0.2) for units in shape[1:]]
    return nnet.Network(shape[0], layers, seed=0, dtype=dtype)


def generate_samples(shape, sample_count, dtype):
    inputs = np.random.default_rng(0).normal(size=(sample_count, shape[0])).astype(dtype)
    return inputs, np.tanh(inputs[:, : shape[-1]])


def measure_torch_microseconds(torch, shape, inputs, targets, threads):
    torch.set_num_threads(threads)
    x, y, modules = torch.from_numpy(inputs), torch.from_numpy(targets), []
    for input_count, output_count in pairwise(shape):
        modules += [
            torch.nn.Linear(input_count, output_count, bias=False, dtype=x.dtype),
            torch.nn.Tanh(),
        ]
    model = torch.nn.Sequential(*modules)
    optimiser = torch.optim.SGD(model.parameters(), LEARNING_RATE, MOMENTUM)

    def step():
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(x), y).backward()
        optimiser.step()

    with torch.inference_mode():
        predict_seconds = seconds(lambda: model(x))
    return predict_seconds * 1e6, seconds(step) * 1e6


def compare_with_torch(torch, shape, dtype, batch, threads):
    network, (inputs, targets) = create_network(shape, dtype), generate_samples(shape, batch, dtype)
    trainer = nnet.Trainer(network, LEARNING_RATE, MOMENTUM, threads=threads)
    torch_times = (
        measure_torch_microseconds(torch, shape, inputs, targets, threads)
        if torch
        else (None, None)
    )
    calls = {
        "predict": lambda: network.predict(inputs, threads=threads),
        "step": lambda: trainer.step(inputs, targets),
    }
    for (name, call), torch_time in zip(calls.items(), torch_times, strict=True):
        label = f"{'-'.join(map(str, shape))} {dtype}, {name}, batch {batch} on {threads}"
        row(label, seconds(call) * 1e6, "µs", torch_time, "PyTorch")


def benchmark_save_and_load(weight_count):
    network = create_network((1000, weight_count // 1000, 1), "float64")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "a.net")
        row(f"save {weight_count:,} weights", once(lambda: nnet.save(network, path))[0], "s")
        row(f"load {weight_count:,} weights", once(lambda: nnet.load(path))[0], "s")


def run():
    shape, dtype = CASES[0]
    trainer, samples = (
        nnet.Trainer(create_network(shape, dtype), LEARNING_RATE, MOMENTUM),
        generate_samples(shape, 20_000, dtype),
    )
    shuffle = np.random.default_rng(0)
    duration = seconds(lambda: trainer.epoch(*samples, shuffle=shuffle))
    row("84-128-1 float64, a shuffled epoch, one sample at a time", 20_000 / duration, "samples/s")
    graph = nnet.Graph.from_network(create_network((10, 20, 1), dtype))
    row("a 10-20-1 neuron graph, step", seconds(lambda: graph.step(np.ones(10), [0])) * 1e6, "µs")
    torch = import_peer("torch")
    for shape, dtype in CASES:
        for batch, threads in (1, 1), (32, 1), (256, 1), (4096, 1), (256, 2), (4096, 2):
            compare_with_torch(torch, shape, dtype, batch, threads)
    benchmark_save_and_load(1_000_000)
    benchmark_save_and_load(10_000_000)
