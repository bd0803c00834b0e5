"""Finds the cause of a PyTorch autograd error, repairs the source and checks the repair."""


def load_ipython_extension(shell: object) -> None:
    """`%load_ext autofix` adds the `%autofix` magic."""
    from autofix.fronts.magic import load

    load(shell)


def unload_ipython_extension(shell: object) -> None:
    from autofix.fronts.magic import unload

    unload(shell)
