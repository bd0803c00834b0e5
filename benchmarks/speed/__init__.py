"""How long autofix takes, beside a plain run and anomaly mode. Run it as `python -m benchmarks.speed`."""
