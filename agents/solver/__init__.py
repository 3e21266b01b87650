"""The exact solver. Reading order: solver, null_window, table, ordering, zugzwang, book."""
