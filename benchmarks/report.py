"""The results of races as Markdown tables and as a chart."""

import math
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean


@dataclass(frozen=True)
class Race:
    title: str
    job: str
    ours: str
    peers: list[str]
    """The best of these is the one to beat."""
    figure: str = "best"
    """The field of an outcome that counts."""
    shown: tuple[str, ...] = ()
    """Contenders that are measured and not raced."""

    @property
    def contenders(self) -> list[str]:
        return [self.ours, *self.peers, *self.shown]


@dataclass(frozen=True)
class Result:
    race: Race
    figures: dict[str, dict[str, float]]
    """Seconds or bytes, by table and contender."""

    @property
    def ratios(self) -> dict[str, float]:
        """By table, the best peer's figure over ours. Above 1, we win."""
        return {
            table: min(row[peer] for peer in self.race.peers) / row[self.race.ours]
            for table, row in self.figures.items()
        }


def markdown_table(rows: list[list[str]]) -> str:
    rule = [":--"] + ["--:"] * (len(rows[0]) - 1)
    widths = [max(map(len, column)) for column in zip(rule, *rows, strict=True)]
    lines = [
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in [rows[0], rule, *rows[1:]]
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def milliseconds(seconds: float) -> str:
    return three_digits(seconds * 1e3)


def markdown(result: Result) -> str:
    race, ratios = result.race, result.ratios
    is_size = race.figure == "size"

    def figure(value: float) -> str:
        return three_digits(value / 1e6) if is_size else milliseconds(value)

    def ratio(value: float) -> str:
        return f"{1 / value - 1:+.1%}" if is_size else f"{value:.2f}x"

    rows = [["Table", *race.contenders, "Change" if is_size else "Speed-up"]]
    for table, row in result.figures.items():
        rows.append([table, *(figure(row[name]) for name in race.contenders), ratio(ratios[table])])
    rows.append(["Geometric mean", *[""] * len(race.contenders), ratio(geometric_mean(ratios.values()))])
    return f"### {race.title}, {'MB' if is_size else 'ms'}\n\n{markdown_table(rows)}"


def chart(results: list[Result]) -> str:
    """An SVG with a row for each race: a dot for each table and a mark at their mean, on a logarithmic scale."""
    logs = [math.log2(ratio) for result in results for ratio in result.ratios.values()]
    low, high = math.floor(min(*logs, -1)), math.ceil(max(*logs, 1))
    left, right, top, step = 330, 820, 56, 30
    bottom = top + step * len(results)

    def x(ratio: float) -> float:
        return round(left + (math.log2(ratio) - low) / (high - low) * (right - left), 1)

    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="22" font-weight="bold">Times faster, or smaller, than the best peer</text>',
        '<text x="12" y="40" fill="#555">A dot is one table. The red mark is their geometric mean.</text>',
    ]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{x(ratio)} {top}V{bottom}" stroke="{"#333" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(ratio)}" y="{bottom + 18}" text-anchor="middle">{ratio:g}x</text>')
    for index, result in enumerate(results):
        y, mean = top + step * index + step // 2, geometric_mean(result.ratios.values())
        parts.append(f'<text x="12" y="{y + 4}">{escape(result.race.title)}</text>')
        for table, ratio in result.ratios.items():
            dot = f'<circle cx="{x(ratio)}" cy="{y}" r="4" fill="#2b6cb0" opacity="0.55">'
            parts.append(f"{dot}<title>{escape(table)}: {ratio:.2f}x</title></circle>")
        parts.append(f'<path d="M{x(mean)} {y - 10}v20" stroke="#c53030" stroke-width="3"/>')
        parts.append(f'<text x="{right + 16}" y="{y + 4}" font-weight="bold">{mean:.2f}x</text>')
    size = f'width="{right + 80}" height="{bottom + 30}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
