"""Draws docs/images/speed.svg from the ratios in the tables of docs/performance.md."""

import math
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
#: A row that starts with a job and ends with a ratio.
ROW = re.compile(r"^\| `(\w+)`([^|]*)\|.*\| ([\d.]+)x \|$", re.MULTILINE)
WIDTH, LINE, LEVEL_X, DECADE = 720, 18, 400, 150


def x_of(ratio: float) -> float:
    return round(LEVEL_X + DECADE * math.log10(ratio), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'


def draw(page: str) -> str:
    shapes, y = [], 2 * LINE
    for section in page.split("\n## ")[1:]:
        if rows := ROW.findall(section):
            y += 1.5 * LINE
            shapes.append(text(8, y, section.partition("\n")[0], 'font-weight="bold"'))
        for job, detail, ratio in sorted(rows, key=lambda row: -float(row[2])):
            y += LINE
            left, right = sorted([LEVEL_X, x_of(float(ratio))])
            colour = "#2f6fb3" if float(ratio) >= 1 else "#c8702a"
            shapes += [
                text(20, y, job + detail.rstrip()),
                f'<rect x="{left}" y="{y - 11}" width="{max(1, right - left):.1f}" height="13" fill="{colour}"/>',
                text(right + 5, y, f"{ratio}x"),
            ]
    axis = [text(8, LINE, "headrace's speed over its peer's, on a logarithmic scale")]
    for ratio in (0.1, 1, 10, 100):
        axis.append(text(x_of(ratio), 2 * LINE + 4, f"{ratio}x", 'text-anchor="middle"'))
        axis.append(f'<path d="M{x_of(ratio)} {2 * LINE + 10}V{y + 6}" stroke="#ccc"/>')
    size = f'width="{WIDTH}" height="{y + LINE}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *axis, *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "images/speed.svg").write_text(draw((DOCS / "performance.md").read_text()))
