"""The pretrained network that is bundled with the package."""

import functools
from pathlib import Path

import nnet

CHAMPION_FILE = Path(__file__).parent.parent / "data" / "champion.net"


@functools.cache
def load_champion() -> nnet.Network:
    """Return the cached float32 network. All callers share it, so do not modify its weights."""
    return nnet.load(CHAMPION_FILE, "float32")
