"""`autofix.watch()` in a real ipykernel."""

from tests.live.programs import OVERWRITES, marked
from tests.notebooks.test_magic import Kernel


def test_the_culprit_is_shown_under_the_failed_cell_only(tmp_path):
    kernel = Kernel(tmp_path)
    try:
        kernel.run("import autofix; autofix.watch()")
        kernel.run("import torch\nnet = torch.nn.Linear(3, 1)")
        for count in (3, 6):
            failed = kernel.run(OVERWRITES)
            assert marked(failed.printed) == ("inplace-operator", "y += 1  # culprit")
            assert f"In [{count}]" in failed.printed
            assert kernel.run("1 / 0").printed == kernel.run("len([])").printed == ""
    finally:
        kernel.client.stop_channels()
        kernel.manager.shutdown_kernel(now=True)
    assert not list(tmp_path.glob("*.trace"))
