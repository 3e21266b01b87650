"""Draw docs/how-it-learns.svg from the figures in docs/how-it-learns.md.

Run `python scripts/draw_learning_example.py` after changing the page's example.
"""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "how-it-learns.md"
BOARD_SIZE, CELL_SIZE, STEP_WIDTH, LEFT_MARGIN, BOARD_TOP = 4, 26, 164, 130, 44
WIDTH, HEIGHT = 940, 330
STONE_COLOURS = {"X": "#c0392b", "O": "#b7791f"}
TARGET_COLOUR = "#1f5fa8"
ROW_Y = {"V": 186, "best": 214, "played": 242, "G": 284}
ROW_LABELS = {"V": "value V", "best": "best move", "played": "played move", "G": "target G"}


def draw_text(x, y, text, colour="#222", anchor="middle"):
    return f'<text x="{x}" y="{y}" fill="{colour}" text-anchor="{anchor}">{text}</text>'


def draw_arrow(start_x, end_x, y, colour):
    head_x = end_x + (7 if end_x < start_x else -7)
    path = f"M{start_x} {y}H{end_x}M{head_x} {y - 5}L{end_x} {y}L{head_x} {y + 5}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="2" fill="none"/>'


def draw_board(left, moves, next_move):
    """Yield the cells, the stones of `moves`, and a dashed outline of `next_move`."""
    side = BOARD_SIZE * CELL_SIZE
    yield f'<rect x="{left}" y="{BOARD_TOP}" width="{side}" height="{side}" rx="6" fill="#dde3ea"/>'
    move_indices, all_moves = {}, moves + next_move
    for index, digit in enumerate(all_moves):
        move_indices[int(digit) - 1, all_moves[:index].count(digit)] = index
    for column in range(BOARD_SIZE):
        for row in range(BOARD_SIZE):
            x = left + column * CELL_SIZE + CELL_SIZE // 2
            y = BOARD_TOP + side - row * CELL_SIZE - CELL_SIZE // 2
            circle = f'<circle cx="{x}" cy="{y}" r="11"'
            if (index := move_indices.get((column, row))) is None:
                yield f'{circle} fill="#fff"/>'
                continue
            colour = STONE_COLOURS[player := "XO"[index % 2]]
            if index == len(moves):
                yield f'{circle} fill="#fff" stroke="{colour}" stroke-dasharray="3 2"/>'
                yield draw_text(x, y + 5, player, colour)
            else:
                yield f'{circle} fill="{colour}"/>'
                yield draw_text(x, y + 5, player, "#fff")


def draw_figure(page_text):
    """Return the SVG source for the game table and the targets in `page_text`."""
    rows = re.findall(r"^\| (\d \| .*) \|$", page_text, re.M)
    targets = dict(re.findall(r"^    G\[(\d)\] .*?(\S+)$", page_text, re.M))
    elements = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>']
    colours = dict.fromkeys(ROW_Y, "#222") | {"G": TARGET_COLOUR}
    for key, y in ROW_Y.items():
        elements.append(draw_text(16, y, ROW_LABELS[key], colours[key], "start"))
    for index, row in enumerate(rows):
        step, position, player, value, *_, move, best, played = row.split(" | ")
        left = LEFT_MARGIN + index * STEP_WIDTH
        centre = left + BOARD_SIZE * CELL_SIZE // 2
        elements.append(draw_text(centre, 30, f"t = {step}: {player} to move"))
        elements += draw_board(left, position.strip("`").replace("start", ""), move)
        for key, figure in {"V": value, "best": best, "played": played, "G": targets[step]}.items():
            elements.append(draw_text(centre, ROW_Y[key], figure, colours[key]))
        if index:
            elements.append(draw_arrow(left - 48, left - 12, BOARD_TOP + 52, "#777"))
            elements.append(draw_arrow(centre - 40, centre - 124, ROW_Y["G"] - 5, TARGET_COLOUR))
    caption = "The game is played forwards; the targets are computed backwards from X's win."
    elements.append(draw_text(WIDTH // 2, HEIGHT - 14, caption, "#555"))
    attributes = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="15"'
    header = f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>'
    return "\n".join([header, *elements, "</svg>\n"])


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(draw_figure(PAGE.read_text("utf-8")), "utf-8")
