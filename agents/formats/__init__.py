"""Positions and games as people and programs write them. `reader` is the entry point."""
