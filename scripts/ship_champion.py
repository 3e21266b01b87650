"""Make a finished run the champion: `python scripts/ship_champion.py RUN_DIR`.

Weights are rounded, which brings the file under 5 MB. The run's config, metrics and curves are
written to runs/champion.
"""

import os
import shutil
import sys
from pathlib import Path

import nnet
from agents.experiments.report import curves
from agents.utils.figures import save_figure
from agents.utils.run_files import CONFIG, LATEST, METRICS
from agents.value.champion import CHAMPION_FILE

DECIMALS = 3
RECORD_DIRECTORY = Path(__file__).parent.parent / "runs" / "champion"

run_directory = Path(sys.argv[1])
network = nnet.load(run_directory / LATEST)
for layer_index in range(len(network.layers)):
    network.set_weights(
        layer_index, network.get_weights(layer_index).round(DECIMALS + (layer_index > 0)) + 0.0
    )
nnet.save(network, CHAMPION_FILE)
RECORD_DIRECTORY.mkdir(exist_ok=True)
for name in CONFIG, METRICS:
    shutil.copyfile(run_directory / name, RECORD_DIRECTORY / name)
os.chdir(RECORD_DIRECTORY.parent)  # So that the legend says just "champion".
save_figure(curves(RECORD_DIRECTORY.name), RECORD_DIRECTORY / "curves.png", force=True)
