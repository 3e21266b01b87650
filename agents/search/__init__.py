"""Search algorithms: PUCT with a value network, and the baselines UCT and alpha-beta."""
