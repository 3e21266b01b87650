"""Interactive play and analysis: the logic that the screens and line mode share."""
