"""The figure of a tournament's ratings."""

from typing import Any

from agents.utils.figures import Figure, disable_math_text

MAX_LABEL_LENGTH = 50


@disable_math_text
def draw_ratings(standings: dict[str, Any]) -> Figure:
    agents = standings["agents"][::-1]
    ratings = [agent["elo"] for agent in agents]
    margins = [agent["margin"] for agent in agents]
    labels = [agent["name"][-MAX_LABEL_LENGTH:] for agent in agents]
    rows = range(len(agents))
    title = f"{standings['games']:,} games"
    if standings.get("empty_board"):
        title += f" from the empty board, {standings['distinct_games']:,} distinct"

    figure = Figure(figsize=(8, 1.4 + 0.3 * len(agents)), layout="constrained")
    axes = figure.subplots()
    axes.errorbar(ratings, rows, xerr=margins, fmt="o", capsize=3)
    axes.set_yticks(rows, labels)
    axes.set(xlabel="Elo, with 95% intervals", title=title)
    axes.set_ylim(-0.6, len(agents) - 0.4)
    axes.grid(axis="x", alpha=0.3)
    return figure
