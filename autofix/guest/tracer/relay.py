"""Lets the recorders of a distributed job's ranks talk, through the job's own rendezvous.

The host runs this file as a script. Each line of input is a request, and each gets one line of JSON.
"""

from __future__ import annotations

import json
import os
import sys
from datetime import timedelta


def serve(seconds: float) -> None:
    # Native code may print, and must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from torch.distributed import PrefixStore  # type: ignore[attr-defined]
    from torch.distributed.rendezvous import rendezvous

    shared, _, _ = next(rendezvous("env://", timeout=timedelta(seconds=seconds)))
    shared.set_timeout(timedelta(seconds=seconds))
    # The launcher's store outlives a restart of its workers.
    store = PrefixStore(f"autofix/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", shared)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        answer = getattr(store, method)(*arguments)
        print(json.dumps(answer.decode() if isinstance(answer, bytes) else answer), file=answers, flush=True)


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    serve(float(sys.argv[1]))
