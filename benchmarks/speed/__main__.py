"""Prints the tables of docs/speed.md."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from benchmarks.speed import agents, chart, checking, device, footprint, scaling, timing, watching
from benchmarks.speed.workloads import FAULTS, MODELS, steps_for

_PARTS = ("early", "late", "check", "agents", "watch", "footprint", "device", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--rounds", type=int, default=3, help="rounds of the quick measures; the median counts")
    parser.add_argument("--late-rounds", type=int, default=1)
    parser.add_argument("--late-seconds", type=float, default=20, help="training time before a late failure")
    parser.add_argument("--chart", type=Path, help="draw the timings into this PNG file")
    args = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    jobs = [(model, 2, args.rounds) for model in MODELS if "early" in args.only]
    jobs += [(model, steps_for(model, args.late_seconds), args.late_rounds) for model in MODELS if "late" in args.only]
    rows = []
    if jobs:
        print(timing.HEADER)
    for model, fails_at, rounds in jobs:
        for fault in FAULTS:
            rows.append(timing.measure(model, fault, fails_at, rounds))
            print(rows[-1], flush=True)
    if args.chart and rows:
        chart.draw(rows, args.chart)
    if "check" in args.only:
        print("", *checking.rows(args.rounds), sep="\n", flush=True)
    if "agents" in args.only:
        print("", *agents.rows(args.rounds), sep="\n", flush=True)
    if "footprint" in args.only:
        print("", *footprint.rows(), sep="\n", flush=True)
    if "device" in args.only:
        print("", *device.rows(), sep="\n", flush=True)
    if "scaling" in args.only:
        print("", *scaling.rows(args.rounds), sep="\n")
    if "watch" in args.only:
        print("", *watching.rows(args.rounds), sep="\n")


main()
