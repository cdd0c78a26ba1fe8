"""Turns compare.py's JSON lines into a Markdown table and an SVG chart. Each figure is the median of the passes."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from compare import STEPS
from harness import figure, table
from scripted_model import Json

NAMES = {"anyy": "Anyy", "zeroclaw": "ZeroClaw", "codex": "Codex", "hermes": "Hermes", "openclaw": "OpenClaw"}


@dataclass
class Measure:
    title: str
    test: str
    value: Callable[[Json], float]
    has_ratio: bool = True


def step(row: Json) -> float:
    if row["correct"] != STEPS:
        raise ValueError(f"{row['agent']} gave wrong results in {row['test']}")
    return float(row["p50_ms"])


MEASURES = [
    Measure("Cold start to first request, ms", "cold", lambda row: row["to_request_ms"]),
    Measure("File-read step, ms", "reads", step),
    Measure("Shell step, ms", "shells", step),
    Measure("Idle gateway, MiB", "daemon", lambda row: row["idle_rss_mib"]),
    Measure("Largest process under 200 MB of output, MiB", "flood", lambda row: row["largest_rss_mib"]),
    Measure("First request, kB", "prompt", lambda row: row["request_bytes"] / 1000),
    Measure("Step 200 less step 5, ms", "growth", lambda row: row["late_ms"] - row["early_ms"], False),
    Measure("Wake-ups in 10 idle seconds", "daemon", lambda row: row["wakeups_in_10_s"], False),
]


def figures(rows: list[Json], measure: Measure) -> dict[str, float]:
    passes = {name: [measure.value(row) for row in rows if (row["agent"], row["test"]) == (agent, measure.test)]
              for agent, name in NAMES.items()}
    return {name: median(values) for name, values in passes.items() if values}


def lead(found: dict[str, float]) -> str:
    """How many times Anyy's figure goes into the best peer's."""
    peers = [value for name, value in found.items() if name != "Anyy"]
    return f"{min(peers) / found['Anyy']:.1f}x" if peers else ""


def chart(panels: list[tuple[str, dict[str, float]]]) -> str:
    """Two columns of bar charts, each on a linear scale that cuts off bars past three times the best peer's."""
    height, parts = 46 + 22 * len(panels[0][1]), []
    for index, (title, found) in enumerate(panels):
        x, y = 20 + index % 2 * 420, 28 + index // 2 * height
        scale = min(max(found.values()), 3 * sorted(found.values())[min(1, len(found) - 1)])
        parts.append(f'<text x="{x}" y="{y}" font-weight="600">{title}</text>')
        for row, (name, value) in enumerate(found.items()):
            top, width = y + 10 + 22 * row, max(2.0, 250 * min(value / scale, 1))
            colour = "#0f766e" if name == "Anyy" else "#a8b0bb"
            parts.append(f'<text x="{x}" y="{top + 13}">{name}</text>'
                         f'<rect x="{x + 76}" y="{top}" width="{width:.0f}" height="16" rx="2" fill="{colour}"/>'
                         f'<text x="{x + 82 + width:.0f}" y="{top + 13}">{figure(float(value))}</text>')
            if value > scale:
                parts.append(f'<path d="M{x + 306} {top - 1}l-6 18" stroke="#fff" stroke-width="4"/>')
    size = f'width="850" height="{(len(panels) + 1) // 2 * height + 8}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
                      f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.results.read_text().splitlines()]
    measured = [(measure, found) for measure in MEASURES if (found := figures(rows, measure))]
    table(["", *measured[0][1], "Lead over the best"],
          [[measure.title, *found.values(), lead(found) if measure.has_ratio else ""] for measure, found in measured])
    if args.chart:
        args.chart.write_text(chart([(measure.title, found) for measure, found in measured if measure.has_ratio]))


if __name__ == "__main__":
    main()
