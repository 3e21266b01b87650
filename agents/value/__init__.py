"""Position evaluation: lookahead, encodings, the evaluator and checkpoints."""
