"""The table and the chart that the docs show."""

import textwrap
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.peers.machine import NAMES
from benchmarks.peers.race import Outcome

START = "<!-- make bench-peers writes from here -->"
END = "<!-- make bench-peers writes up to here -->"
_CHART = "peers.svg"


def publish(outcomes: list[Outcome], setting: str, docs: Path) -> None:
    """Write the chart, and replace what lies between the markers in speed.md."""
    page = docs / "speed.md"
    before, _, rest = page.read_text("utf-8").partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page} must hold {START} and then {END}.")
    picture = f"![How many times as fast as the fastest peer]({_CHART})"
    parts = [before + START, picture, table(outcomes), textwrap.fill(setting, 100), END + after]
    page.write_text("\n\n".join(parts), "utf-8")
    with matplotlib.rc_context({"svg.hashsalt": "peers"}):  # the same times give the same file
        chart(outcomes).savefig(docs / _CHART, metadata={"Date": None, "Creator": None})


def table(outcomes: list[Outcome]) -> str:
    """Milliseconds, with the fastest peer's in bold."""

    def cell(outcome: Outcome, library: str) -> str:
        if library not in outcome.seconds:
            return ""
        text = figure(1000 * outcome.seconds[library])
        return f"**{text}**" if library == outcome.rival else text

    rows = [["Job", "Data", *(f"{name}, ms" for name in NAMES.values()), "Ratio"]]
    rows.append(["---", "---", *["---:"] * (len(NAMES) + 1)])
    for outcome in outcomes:
        cells = [cell(outcome, library) for library in NAMES]
        rows.append([outcome.case.task, outcome.case.data, *cells, figure(outcome.ratio)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(outcomes: list[Outcome]) -> Figure:
    """A bar for each case, from level with the fastest peer to its ratio."""
    ratios = [outcome.ratio for outcome in outcomes]
    picture = Figure((9, 0.9 + 0.3 * len(outcomes)), layout="constrained")
    ax = picture.subplots()
    for place, (outcome, ratio) in enumerate(zip(outcomes, ratios, strict=True)):
        ax.barh(place, ratio - 1, left=1, color="C0" if ratio >= 1 else "C1")
        note = f"  {figure(ratio)}x {NAMES[outcome.rival]}"
        ax.text(max(ratio, 1), place, note, va="center", size=9)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_xscale("log", base=2)
    ax.set(xlim=(0.8 * min(1, *ratios), 3.5 * max(1, *ratios)), ylim=(len(ratios) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("fastml: times as fast as the fastest peer")
    ax.set_yticks(range(len(outcomes)), [outcome.case.title for outcome in outcomes], size=9)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "right", "top"]].set_visible(False)
    return picture


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
