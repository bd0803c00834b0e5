"""Plants faults in the programs of corpus/healthy, and counts how many autofix repairs rightly.

Exits 0 if at least 95% are repaired rightly, with or without a question, none wrongly, and no healthy
program gets a finding.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

from autofix.model.report import KINDS
from benchmarks.planted.planter import Plant, Planter
from benchmarks.planted.programs import healthy_programs
from benchmarks.planted.results import headline, keep_alarm, keep_miss, table
from benchmarks.planted.runner import Runner
from benchmarks.planted.trial import Trial, attempt, is_clean, open_tool

PLANTED_KINDS = list(KINDS[: KINDS.index("leaked-gradient")])
"""The later kinds have no pattern."""
GOAL = 0.95


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def kinds(text: str) -> list[str]:
    chosen = list(dict.fromkeys(text.split(",")))
    if strange := [kind for kind in chosen if kind not in PLANTED_KINDS]:
        raise argparse.ArgumentTypeError(f"no kind {strange[0]!r}; choose from {', '.join(PLANTED_KINDS)}")
    return chosen


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the faults and their disguises (default: 0)")
    parser.add_argument("--count", type=positive, default=400, help="the most faults to plant (default: 400)")
    parser.add_argument("--kinds", type=kinds, metavar="A,B", help="only these kinds, and no healthy programs")
    parser.add_argument("--only", action="append", metavar="ID", help="only this fault; may be repeated")
    parser.add_argument("--jobs", type=positive, default=1, help="programs to work on at once (default: 1)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write each miss there as a folder")
    return parser


def draw(args: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Plant]:
    with Runner() as runner:
        planter = Planter(runner, args.seed)
        if not args.only:
            return list(islice(planter.sample(args.kinds or PLANTED_KINDS), args.count))
        plants = []
        for wanted in args.only:
            plant = planter.plant(planter.candidates[wanted]) if wanted in planter.candidates else None
            plants.append(plant or parser.error(f"there is no planted fault {wanted!r}"))
        return plants


def work(plants: Sequence[Plant], healthy: Sequence[str], keep: Path | None) -> tuple[list[Trial], list[str]]:
    """The trials of these plants, and the names of those healthy programs that autofix does not call healthy."""
    trials, alarms, programs = [], [], healthy_programs()
    with Runner() as runner, open_tool() as tool:
        for name in healthy:
            if not is_clean(report := tool.propose(programs[name])):
                alarms.append(name)
                print(f"{name}: false alarm", file=sys.stderr)
                if keep:
                    keep_alarm(name, programs[name], report, keep)
        for plant in plants:
            trials.append(trial := attempt(plant, tool, runner))
            print(headline(trial), file=sys.stderr)
            if keep and trial.is_miss:
                keep_miss(trial, keep)
    return trials, alarms


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    if args.keep:
        try:
            args.keep.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot make {args.keep}: {error.strerror}")
    plants = draw(args, parser)
    healthy = [] if args.only or args.kinds else list(healthy_programs())
    jobs = min(args.jobs, len(plants))
    with ProcessPoolExecutor(jobs) as pool:
        shares = [pool.submit(work, plants[job::jobs], healthy[job::jobs], args.keep) for job in range(jobs)]
        trials = [trial for share in shares for trial in share.result()[0]]
        alarms = [name for share in shares for name in share.result()[1]]
    verdicts = [trial.verdict for trial in trials]
    rightly = verdicts.count("right") / len(trials)
    print(table(trials))
    print(f"\nRepaired rightly: {rightly:.1%}")
    print(f"Right repairs that leave a needless retain_graph=True: {sum(t.retains_needlessly for t in trials)}")
    if healthy:
        print(f"False alarms: {len(alarms)} in {len(healthy)} healthy programs", *alarms, sep="\n  ")
    return 0 if rightly >= GOAL and "wrong" not in verdicts and not alarms else 1


if __name__ == "__main__":
    sys.exit(main())
