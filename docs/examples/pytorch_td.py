"""TD(lambda) self-play with a small convolutional network in PyTorch.

uv run --extra onnx --with torch --with onnxscript docs/examples/pytorch_td.py [MINUTES]
"""

import itertools
import sys
import time

import torch
from torch import nn

import agents

SECONDS = 60 * float(sys.argv[1] if sys.argv[1:] else 3)
LEARNING_RATE = 0.003
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
torch.manual_seed(0)
network = nn.Sequential(
    nn.Conv2d(2, 64, kernel_size=4), nn.ReLU(),  # A 4x4 window holds every line of four.
    nn.Flatten(), nn.Linear(64 * 3 * 4, 64), nn.ReLU(),
    nn.Linear(64, 1), nn.Tanh(),
).to(device)  # fmt: skip
optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)


def to_tensor(observations):
    return torch.from_numpy(observations).to(device).permute(0, 3, 1, 2)  # Channels first.


@torch.no_grad()
def model(observations):
    return network(to_tensor(observations)).cpu().numpy()


agent = agents.ModelAgent(model, nodes=1, batch_size=4096)
start_time = time.monotonic()
for seed in itertools.count():
    progress = (time.monotonic() - start_time) / SECONDS
    if progress >= 1:
        break
    optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - progress)
    samples = agents.generate_samples(agent, games=1000, seed=seed)
    inputs = to_tensor(samples.observations)
    inputs = torch.cat([inputs, inputs.flip(3)])  # A mirror image has the same value.
    targets = torch.from_numpy(samples.targets).to(device).repeat(2)
    for batch in torch.randperm(len(targets), device=device).split(512):
        loss = nn.functional.mse_loss(network(inputs[batch])[:, 0], targets[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    if seed % 50 == 0:
        print(f"{1000 * seed:>9,} games: {agents.evaluate(agent)['mistake_rate']:.1%} mistakes")

example = (torch.zeros(2, 2, 6, 7),)
torch.onnx.export(
    network.cpu().eval(), example, "model.onnx", dynamic_shapes=[{0: "n"}], verbose=False
)
print(f"model.onnx: {agents.evaluate('model.onnx,nodes=1')['mistake_rate']:.1%} mistakes")
standings = agents.tournament(["model.onnx", "champion"], games=100)
for row in standings["agents"]:
    print(f"{row['name']} scores {row['score']:.0%}")
