# SPDX-License-Identifier: GPL-2.0-or-later
"""Draws the instruction counts as bars, in multiples of the floor."""

import math

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 270, 40, 64, 48, 12
COLOURS = {"tlshd": "#1f6fb5", "OpenSSL": "#7fb685", "ktls-utils": "#b4b4b4"}


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def ratios(result):
    return {name: result[name] / result["floor"] for name in COLOURS if name in result}


def legend():
    yield text(
        10, 22, "Instructions per handshake, as a multiple of the GnuTLS floor. Less is better."
    )
    for x, (name, colour) in zip((LEFT, LEFT + 80, LEFT + 180), COLOURS.items(), strict=True):
        yield box(x, 36, BAR, BAR, colour) + text(x + 18, 47, name)
    yield box(LEFT + 280, 34, 2, BAR + 4, "#c0392b") + text(LEFT + 288, 47, "target")


def bars(result, y, scale):
    yield text(LEFT - 8, y + BAR + 10, result["title"], "end")
    for line, (name, ratio) in enumerate(ratios(result).items()):
        top, end = y + line * (BAR + 1), max(ratio, 0 if line else result["target"])
        yield box(LEFT, top, ratio * scale, BAR, COLOURS[name])
        yield text(LEFT + end * scale + 6, top + BAR - 2, f"{ratio:.2f}")
    yield box(LEFT + result["target"] * scale - 1, y - 2, 2, BAR + 4, "#c0392b")


def draw(results):
    most = math.ceil(max((r for result in results for r in ratios(result).values()), default=1))
    scale, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + ROW * len(results)
    parts = [box(0, 0, WIDTH, bottom + 26, "white"), *legend()]
    for step in range(most + 1):
        parts.append(box(LEFT + step * scale, TOP - 6, 1, bottom - TOP + 6, "#ddd"))
        parts.append(
            text(LEFT + step * scale, bottom + 16, "floor" if step == 1 else step, "middle")
        )
    for index, result in enumerate(results):
        parts += bars(result, TOP + ROW * index, scale)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 26}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *parts, "</svg>", ""])
