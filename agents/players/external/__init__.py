"""Agents that run in child processes, and their line protocol."""
