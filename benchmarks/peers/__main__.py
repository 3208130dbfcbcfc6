"""Time fastml beside its peers, and check that their results agree.

A run of all cases writes the table in docs/speed.md, and its chart.
"""

import argparse
import sys

from benchmarks.peers.cases import CASES, Case
from benchmarks.peers.machine import NAMES, describe
from benchmarks.peers.race import ROOT, Disagreement, Outcome, race
from benchmarks.peers.report import figure, publish


def choose_cases() -> list[Case]:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose title has them all")
    words = [word.lower() for word in parser.parse_args().words]
    cases = [case for case in CASES if all(word in case.title.lower() for word in words)]
    if not cases:
        parser.error("\n  ".join(["no title has all those words:", *(c.title for c in CASES)]))
    return cases


def run(case: Case) -> Outcome:
    print(case.title, flush=True)
    outcome = race(case)
    for library, seconds in outcome.seconds.items():
        print(f"    {NAMES[library]:13}{figure(1000 * seconds):>7} ms")
    print(f"    fastml is {figure(outcome.ratio)} times as fast as {NAMES[outcome.rival]}")
    return outcome


def main() -> None:
    cases = choose_cases()
    try:
        outcomes = list(map(run, cases))
    except Disagreement as error:
        sys.exit(str(error))
    setting = describe({kernel for outcome in outcomes for kernel in outcome.kernels})
    print(setting)
    if cases == CASES:
        publish(outcomes, setting, ROOT / "docs")
        print("Wrote the table and the chart in docs/speed.md")


if __name__ == "__main__":
    main()
