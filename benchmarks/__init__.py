"""Every timing in docs/benchmarks.md, each beside its peer: `python -m benchmarks`."""
