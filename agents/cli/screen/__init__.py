"""The Textual screens: a game, the analysis board, puzzles and the history."""
