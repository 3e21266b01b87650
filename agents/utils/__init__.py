"""Game-independent utilities: errors, the file system, text files, workers and user code."""
