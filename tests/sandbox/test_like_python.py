"""A command behaves as it does under `python`, which is run beside it."""

import os

import pytest

from tests.sandbox.support import LAYERS, plain_python, run, sandbox_for, snapshot, succeeds, write

IDENTITY = """
    import __main__, sys
    print(sys.argv, sys.path, __name__, __file__, __package__, __doc__, getattr(sys, "orig_argv", None))
    print(__spec__ and __spec__.name, type(__loader__).__name__, vars(__main__) is globals(), __builtins__)
    print(sys._getframe().f_code.co_filename.endswith(__file__), sorted(set(globals()) - {"__annotations__"}))
"""
SCRIPTS = {
    "identity": IDENTITY,
    "status": "import sys; print('out'); print('err', file=sys.stderr); sys.exit(3)",
    "large status": "raise SystemExit(259)",
    "message": "raise SystemExit('no data')",
    "os._exit": "import os; print('kept', end='', flush=True); os._exit(5)",
    "signal": "import os, signal; os.kill(os.getpid(), signal.SIGTERM)",
    "interrupt": "raise KeyboardInterrupt",
    "syntax error": "x = 1\nif x\n",
    "annotations": "def f(x: int): pass\nprint(f.__annotations__)",
    "missing file": "open('absent/data.csv')",
    "no input": "input('name? ')",
    "traceback": """
        def fail():
            try:
                {}["key"]
            except KeyError as error:
                raise ValueError("outer") from error
        fail()
    """,
    "excepthook": """
        import sys, traceback
        sys.excepthook = lambda kind, error, trace: print(kind, [frame.name for frame in traceback.extract_tb(trace)])
        1 / 0
    """,
    "threads, then atexit": """
        import atexit, threading, time
        atexit.register(print, "atexit")
        threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
        threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
        raise ValueError
    """,
    "os.fork": """
        import os
        if os.fork():
            print(os.wait()[1])
        else:
            raise SystemExit(2)
    """,
    **{
        method: f"""
            import multiprocessing
            class Answer(int):
                pass
            def double(number):
                return Answer(2 * number)
            if __name__ == "__main__":
                with multiprocessing.get_context("{method}").Pool(1) as pool:
                    print(pool.map(double, [1, 2]))
        """
        for method in ("spawn", "fork", "forkserver")
    },
}


def compare(sandbox, project, *command):
    real = plain_python(project, *command)
    ours = run(sandbox)
    outputs = [ours.stderr, ours.stdout, real.stderr, real.stdout]
    if sandbox.interpreter().python_version.startswith("3.8."):
        # It alone leaves the script's path relative.
        outputs = [text.replace(f"{project}/", "") for text in outputs]
    assert (*outputs[:2], ours.status, ours.stopped) == (*outputs[2:], real.returncode, False)


@pytest.fixture(scope="module", params=["overlay", "landlock"])
def script(request, tmp_path_factory):
    project = tmp_path_factory.mktemp("my project é")
    command = ("src/train.py", "--epochs", "3", "-m", "two words")
    write(project, {"src/train.py": ""})
    with sandbox_for(project, *command, layer=request.param) as sandbox:
        yield sandbox, project, *command


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script(script, name):
    write(script[1], {"src/train.py": SCRIPTS[name]})
    compare(*script)


def test_the_scripts_code_has_an_absolute_file_name(script):
    sandbox, project = script[:2]
    path = project / "src/train.py"
    assert succeeds(run(sandbox, {path: "import sys; print(sys._getframe().f_code.co_filename)"})) == f"{path}\n"


def test_the_users_module_wins_over_one_that_the_server_has_loaded(script):
    project = script[1]
    write(project, {"src/train.py": IDENTITY + "    import random; print(random.MINE)", "src/random.py": "MINE = 1"})
    try:
        compare(*script)
    finally:
        (project / "src/random.py").unlink()


def test_a_variable_set_before_importing_torch_takes_effect(script):
    sandbox, project = script[:2]
    source = """
        import os, sys
        os.environ["OMP_NUM_THREADS"] = "1"
        loaded = "torch" in sys.modules
        import torch
        print(loaded, torch.get_num_threads(), "_autofix_tracer" in sys.modules)
    """
    assert succeeds(run(sandbox, {project / "src/train.py": source})) == "False 1 True\n"


def test_a_module(tmp_path):
    command = ("-m", "pkg.train", "--lr", "1")
    with sandbox_for(tmp_path, *command) as sandbox:
        compare(sandbox, tmp_path, *command)
        for name in ("identity", "traceback", "message", "spawn"):
            write(tmp_path, {"pkg/__init__.py": "import sys; print(sys.argv)", "pkg/train.py": SCRIPTS[name]})
            compare(sandbox, tmp_path, *command)


def test_pytest_sees_a_candidate_and_leaves_nothing(tmp_path):
    write(tmp_path, {"test_it.py": "def test_it():\n    assert 1 == 2\n"})
    before = snapshot(tmp_path)
    with sandbox_for(tmp_path, "-m", "pytest", "-q") as sandbox:
        failed = run(sandbox)
        passed = run(sandbox, {tmp_path / "test_it.py": "def test_it():\n    assert 2 == 2\n"})
    assert (failed.status, passed.status) == (1, 0)
    assert "assert 1 == 2" in failed.stdout
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("layer", LAYERS[:2])
def test_torchrun_starts_traced_ranks_that_see_the_candidate(tmp_path, layer):
    rank = """
        import os, sys, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        total = torch.tensor(dist.get_rank() + 1)
        dist.all_reduce(total)
        os.write(1, f"{total.item()} {sys.modules['_autofix_tracer']._recorder is not None}\\n".encode())
        dist.destroy_process_group()
    """
    write(tmp_path, {"train.py": "raise SystemExit(9)"})
    command = ("-m", "torch.distributed.run", "--standalone", "--nproc_per_node", "2", "train.py")
    with sandbox_for(tmp_path, *command, layer=layer) as sandbox:
        assert succeeds(run(sandbox, {tmp_path / "train.py": rank})).count("3 True\n") == 2


def test_the_users_own_sitecustomize_and_search_path_are_kept(tmp_path, monkeypatch, own_server):
    child = "import sys, sitecustomize; print(sitecustomize.MINE, sys.path)"
    script = f"{child}; import subprocess; sys.stdout.flush(); subprocess.run([sys.executable, '-c', {child!r}])"
    write(tmp_path, {"site/sitecustomize.py": "MINE = 1", "app/__main__.py": script})
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path / "site"))
    with sandbox_for(tmp_path, "app") as sandbox:
        compare(sandbox, tmp_path, "app")
