"""Draws ratios as bars on a logarithmic scale, which start from 1."""

import math
from html import escape

ROW, LABELS, OCTAVE, TOP = 20, 160, 80, 44


def ratio_chart(ratios: dict[str, float]) -> str:
    octaves = range(-1, max(2, math.ceil(math.log2(max(ratios.values())))) + 1)
    width, height = LABELS + OCTAVE * len(octaves) - 30, TOP + ROW * len(ratios) + 8

    def x(ratio: float) -> int:
        return round(LABELS + OCTAVE * (math.log2(max(ratio, 0.5)) + 1))

    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    parts.append(f'<text x="{LABELS}" y="16" font-weight="bold">Numba\'s run time over oxjit\'s</text>')
    for tick in (2.0**octave for octave in octaves):
        parts.append(f'<path d="M{x(tick)} {TOP - 4}V{height - 8}" stroke="{"#444" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(tick)}" y="{TOP - 9}" text-anchor="middle">{tick:g}</text>')
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        (left, right), y = sorted((x(1), x(ratio))), TOP + ROW * row
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        parts.append(f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>')
        parts.append(f'<rect x="{left}" y="{y + 2}" width="{right - left}" height="14" fill="{colour}"/>')
        parts.append(f'<text x="{right + 4}" y="{y + 13}">{ratio:.2f}</text>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif"'
    return "\n".join([f'{opening} font-size="12">', *parts, "</svg>\n"])
