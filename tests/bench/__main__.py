"""Runs the benchmarks and prints one table. doc/performance.md gives the method."""

import argparse
import os
import sys

from bench import (accuracy, blocking, cost, fleet, floods, growth, history, known, logs, offline,
                   scale, sight, synguard, xdp_program)
from bench.table import Row, progress, show


def verdicts(_rounds):
    for firewall, work in ("drop", "behind the firewall"), ("none", "with no firewall"):
        for name, (scans, of_scans, quiet, of_quiet) in accuracy.measure(firewall=firewall).items():
            yield Row(f"cases judged rightly, {work}", name, [scans + quiet],
                      f"of {of_scans + of_quiet}",
                      note=f"{scans} of {of_scans} scans, {quiet} of {of_quiet} quiet")


PARTS = {part.__name__: part for part in (
    floods.floods, cost.ordinary,
    xdp_program.xdp_program, sight.sight, synguard.synguard, offline.engine, offline.replay,
    logs.logs, logs.check, blocking.latency, blocking.deadlines, blocking.batches,
    scale.busy, scale.changes, growth.feeds, growth.commands, known.known,
    history.history, history.reports, history.background, fleet.fleet,
    cost.idle, verdicts)}


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="paired runs of each (3)")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if "SCANWARD_CLOSED_NETWORK" not in os.environ:
        sys.exit("these benchmarks flood: start them with tests/bench/run")
    rows = []
    try:
        for name in arguments.parts or PARTS:
            progress(name)
            for row in PARTS[name](arguments.rounds):
                progress("    " + " | ".join(row.cells()[1:]))
                rows.append(row)
    finally:
        show(rows)


main()
