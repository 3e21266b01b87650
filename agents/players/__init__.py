"""Agents by name: the registry, specs, levels, external agents and exports."""
