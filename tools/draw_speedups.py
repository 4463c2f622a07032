"""Draws docs/speedups.svg from the README's table: python -m tools.draw_speedups."""

import math
from pathlib import Path

ROOT = Path(__file__).parent.parent
COLOURS = {"CPU": "#1b6ca8", "CUDA": "#2e8b57", "WebGPU": "#d9822b"}  # in the table's order
LEFT, DECADE, ROW, BAR = 230, 290, 40, 10


def workloads():
    """The name of each, and its figure on each device. Rows against a second peer have no name."""
    table = (ROOT / "README.md").read_text("utf-8").partition("| Workloads |")[2]
    lines = table.partition("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]
    return [(name, figures) for name, _, *figures in rows if name]


def place(times_as_fast):
    return round(LEFT + DECADE * math.log10(times_as_fast))


def text(x, y, words, anchor="start", colour="#222"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def drawing():
    rows = workloads()
    bottom = 40 + ROW * len(rows)
    shapes = [text(10, 20, "Times as fast as the eager libraries")]
    for number, (name, colour) in enumerate(COLOURS.items()):
        shapes.append(text(420 + 60 * number, 20, name, colour=colour))
    for tick in (1, 2, 5, 10, 20):
        shapes.append(f'<path d="M{place(tick)} 34V{bottom}" stroke="#ccc"/>')
        shapes.append(text(place(tick), bottom + 16, tick, "middle"))
    for number, (name, figures) in enumerate(rows):
        top = 40 + ROW * number
        shapes.append(text(LEFT - 10, top + 20, name, "end"))
        for line, (colour, figure) in enumerate(zip(COLOURS.values(), figures)):
            end = place(float(figure or 1))
            bar = f"M{place(1)} {top + 5 + line * (BAR + 1)}H{end}"
            shapes.append(f'<path d="{bar}" stroke="{colour}" stroke-width="{BAR}"/>')
    frame = f'width="660" height="{bottom + 28}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {frame} fill="white"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (ROOT / "docs/speedups.svg").write_text(drawing(), "utf-8")
