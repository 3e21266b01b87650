"""Agents against each other: matches, tournaments, ratings and their records."""
