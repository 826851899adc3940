"""Nanoseconds per call as an SVG of paired bars."""

from html import escape

ROW, LEFT, BARS = 26, 390, 380
OURS, THEIRS = "#2a78d6", "#a0a4ab"


def bar_chart(rows: dict[str, tuple[float, float]]) -> str:
    """Each row is (cudagen, the faster peer)."""
    scale, height = BARS / max(max(pair) for pair in rows.values()), ROW * len(rows) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + BARS + 60}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-size="14">ns per call: <tspan fill="{OURS}" font-weight="bold">cudagen</tspan>, '
        '<tspan fill="#666" font-weight="bold">the faster cuda-bindings</tspan></text>',
    ]
    for index, (title, pair) in enumerate(rows.items()):
        top = 38 + ROW * index
        parts.append(f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{escape(title)}</text>')
        for y, value, colour in zip((top, top + 10), pair, (OURS, THEIRS), strict=True):
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{value * scale:.0f}" height="9" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + value * scale + 4:.0f}" y="{y + 8}" font-size="10">{value:.0f}</text>')
    return "\n".join([*parts, "</svg>", ""])
