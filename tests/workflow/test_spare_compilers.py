"""Other processes compile while a first comparison does. They must never matter to its result, nor outlive it."""

import subprocess
import sys

import pytest
from simulated import houses

import leastwise as lw
from leastwise.catalogue.listing import CATALOGUE, PILOT, choose_methods
from leastwise.options import Options
from leastwise.runtime import kernel_cache, threads
from leastwise.runtime.kernel import kernel
from leastwise.search.progress import Progress
from leastwise.workflow import spare_compilers as module
from leastwise.workflow.spare_compilers import spare_compilers

ALL = choose_methods(Options())


def compile_something():
    assert kernel(eval("lambda: 1"))() == 1  # with no file, it is never found in the cache


@pytest.fixture
def started(monkeypatch):
    """On eight cores with ample memory, the processes that were started. Each only sleeps."""
    processes = []

    def start(names):
        processes.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", *names]))
        return processes[-1]

    monkeypatch.setattr(module, "_start", start)
    monkeypatch.setattr(module, "available_bytes", lambda: 2**36)
    monkeypatch.setattr(threads, "cores", lambda: 8)
    with threads.limit(8):
        yield processes


def names_of(processes):
    return [name for process in processes for name in process.args[3:]]


def test_none_starts_while_nothing_is_missing(started):
    with spare_compilers(ALL):
        pass
    assert not started


def test_each_later_method_is_given_to_one_process(started):
    with spare_compilers(ALL):
        compile_something()
        compile_something()
    later = [method.name for method in ALL if method is not PILOT and not method.is_naive]
    assert len(started) == 4
    assert sorted(names_of(started)) == sorted(later)


@pytest.mark.parametrize(("n_threads", "n_processes"), [(1, 0), (2, 1), (3, 2)])
def test_they_keep_within_the_threads_that_were_allowed(started, n_threads, n_processes):
    with threads.limit(n_threads), spare_compilers(ALL):
        compile_something()
    assert len(started) == n_processes


def test_none_starts_for_one_method(started):
    with spare_compilers([CATALOGUE["ridge"]]):
        compile_something()
    assert not started


def test_none_starts_where_memory_is_short(started, monkeypatch):
    monkeypatch.setattr(module, "available_bytes", lambda: 2**29)
    with spare_compilers(ALL):
        compile_something()
    assert not started


def test_none_starts_if_its_work_could_not_be_kept(started, monkeypatch, tmp_path):
    (tmp_path / "a file").touch()
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path / "a file" / "compiled"])
    with spare_compilers(ALL):
        compile_something()
    assert not started


@pytest.mark.parametrize("program", ["", "/usr/bin/uwsgi"])
def test_a_program_that_embeds_python_is_not_started_again(started, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    with spare_compilers(ALL):
        compile_something()
    assert not started


def test_a_process_that_cannot_start_costs_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(threads, "cores", lambda: 2)
    with threads.limit(2), spare_compilers(ALL):
        compile_something()


def test_they_are_stopped_when_the_comparison_is(started):
    def interrupted():
        with spare_compilers(ALL):
            compile_something()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert {process.returncode is not None for process in started} == {True}


def test_every_method_can_be_rehearsed_and_the_working_folder_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", tmp_path, *sys.path])  # Python ignores an entry that is not a string
    assert module._start([method.name for method in ALL]).wait() == 0


def test_a_process_leaves_its_methods_kernels_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    module._start(["isotonic"]).wait()
    assert list(tmp_path.glob("leastwise/_pool_violators-*.nbc"))


def test_a_comparison_starts_them(started):
    class Compiling(Progress):
        def advance(self, share, doing):
            if not started:
                compile_something()

    lw.compare(houses(60), "price", method=["linear", "ridge", "lasso"], progress=Compiling())
    assert names_of(started) == ["linear", "lasso", "ridge"]
