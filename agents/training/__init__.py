"""One training run: its settings, its directory, validation and the loop. Start at loop.py."""
