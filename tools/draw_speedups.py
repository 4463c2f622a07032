"""Draws docs/speedups.svg from the table in docs/performance.md: python -m tools.draw_speedups."""

import math
import statistics
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
# Each device's colour, its column in the table, and that of its fastest eager peer.
DEVICES = {"CPU": ("#1b6ca8", 1, 2), "CUDA": ("#2e8b57", 4, 6), "WebGPU": ("#d9822b", 5, 6)}
LEFT, DECADE, ROW, BAR = 190, 190, 40, 10


def workloads():
    table = (
        (DOCS / "performance.md")
        .read_text("utf-8")
        .partition("| Workload |")[2]
        .partition("| **")[0]
    )
    return [
        [cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]
    ]


def ratio(ours, theirs):
    pairs = zip(ours.split(","), theirs.split(","))
    return statistics.geometric_mean(float(b) / float(a) for a, b in pairs)


def place(times_as_fast):
    return round(LEFT + DECADE * math.log10(times_as_fast / 0.5))


def text(x, y, words, anchor="start", colour="#222"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def drawing():
    rows = workloads()
    bottom = 40 + ROW * len(rows)
    shapes = [text(10, 20, "Times as fast as the fastest eager library")]
    for number, (name, (colour, _, _)) in enumerate(DEVICES.items()):
        shapes.append(text(420 + 60 * number, 20, name, colour=colour))
    for tick in (1, 3, 10, 30, 100):
        shapes.append(f'<path d="M{place(tick)} 34V{bottom}" stroke="#ccc"/>')
        shapes.append(text(place(tick), bottom + 16, tick, "middle"))
    for number, cells in enumerate(rows):
        top = 40 + ROW * number
        shapes.append(text(LEFT - 10, top + 20, cells[0], "end"))
        for line, (colour, ours, theirs) in enumerate(DEVICES.values()):
            end = place(ratio(cells[ours], cells[theirs]))
            bar = f"M{place(1)} {top + 5 + line * (BAR + 1)}H{end}"
            shapes.append(f'<path d="{bar}" stroke="{colour}" stroke-width="{BAR}"/>')
    frame = f'width="660" height="{bottom + 28}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, f'<rect {frame} fill="white"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speedups.svg").write_text(drawing(), "utf-8")
