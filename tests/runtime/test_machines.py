"""Other processors, containers' limits, and compile caches in a bad state."""

import os
import runpy
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise.methods.linear import double_double
from leastwise.runtime import hashing, kernel_cache, memory, teams, threads
from leastwise.runtime.kernel import kernel


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path / "first", tmp_path / "second"])
    return tmp_path


def compiles_afresh():
    """Whether a new copy of a kernel, as in another process, has to compile. Either way it must be right."""
    copy = kernel(hashing._scramble_all.py_func)
    numbers = np.zeros(1, np.int64)
    copy(numbers)
    assert numbers[0] == 0xE220A8397B1DCDAF >> 1  # the first output of SplitMix64
    return bool(copy.stats.cache_misses)


def test_a_kernel_compiles_once(cache):
    assert [compiles_afresh(), compiles_afresh()] == [True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda stored: stored[:-100], lambda stored: stored[:500] + bytes(500) + stored[1000:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_file_costs_one_compile(cache, damage):
    compiles_afresh()
    (file,) = cache.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles_afresh(), compiles_afresh()] == [True, False]


def test_a_folder_that_cannot_be_written_is_passed_over(cache):
    (cache / "first").write_text("a file is in the way")
    assert [compiles_afresh(), compiles_afresh()] == [True, False]


def test_a_full_disk_costs_only_a_compile(cache, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert [compiles_afresh(), compiles_afresh()] == [True, True]
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("upgrade", [lambda file: file.write_text("def answer(): return 2"), Path.unlink])
def test_old_code_is_not_saved_under_the_name_of_an_upgrade(cache, upgrade):
    file = cache / "upgraded.py"
    file.write_text("def answer(): return 1")
    old = kernel(runpy.run_path(str(file))["answer"])
    upgrade(file)
    assert old() == 1
    assert not list(cache.rglob("*.nbc"))


def test_each_vector_width_has_kernels_of_its_own(cache, monkeypatch):
    for bits in (256, 512):
        monkeypatch.setattr(kernel_cache, "REGISTER_BITS", bits)
        assert compiles_afresh()


def printed_with(settings, code):
    ours = ("LEASTWISE_VECTOR_BITS", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OMP_NUM_THREADS")
    environment = {name: value for name, value in os.environ.items() if name not in ours} | settings
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    return (done.stdout or done.stderr).splitlines()[-1]


@pytest.mark.parametrize(
    ("settings", "printed"),
    [
        ({"NUMBA_CPU_NAME": "generic"}, "64"),
        ({"NUMBA_CPU_NAME": "generic", "LEASTWISE_VECTOR_BITS": "512"}, "128"),
        ({"LEASTWISE_VECTOR_BITS": "wide"}, "LEASTWISE_VECTOR_BITS is 'wide', and must be 256 or 512."),
    ],
)
def test_the_vector_width_follows_the_settings(settings, printed):
    assert printed_with(settings, "from leastwise.runtime import simd; print(simd.VECTOR_BYTES)").endswith(printed)


@pytest.mark.parametrize("setting", ["OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"])
def test_a_process_keeps_to_its_share_of_the_cores(setting):
    """The second setting goes the way of a container's quota, through joblib."""
    assert printed_with({setting: "1"}, "from leastwise.runtime import threads; print(threads.count())") == "1"


def test_the_share_that_a_local_cluster_sets_for_its_workers_is_not_ours():
    code = "import os, distributed; os.environ['OMP_NUM_THREADS'] = '1'"  # as Dask's nanny does
    code += "; from leastwise.runtime import threads; print(threads.count())"
    assert printed_with({}, code) == str(threads.cores())


def test_work_goes_on_alone_for_a_while_after_a_team_lost_time(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100.0)
    monkeypatch.setattr(teams, "time", clock)
    monkeypatch.setattr(teams, "_resting_until", 0.0)
    monkeypatch.setattr(threads, "cores", lambda: 4)
    with threads.limit(4):
        teams.note_loss(3600)
        assert teams.affordable_size() == 1
        clock.monotonic = lambda: 110.0
        assert teams.affordable_size() == 4


@numba.njit
def dekker_error(a, b):
    return double_double._dekker_error(a, b, a * b)


@given(*[st.floats(1e-100, 1e100) | st.floats(-2, -1)] * 2)
def test_a_products_error_is_exact_without_fused_instructions(a, b):
    assert Fraction(a * b) + Fraction(dekker_error(a, b)) == Fraction(a) * Fraction(b)


def version_2(folder, limit):
    return {f"{folder}/memory.max": limit, f"{folder}/memory.current": 300, f"{folder}/memory.stat": "inactive_file 50"}


VERSION_1 = {
    "memory/memory.limit_in_bytes": 1000,
    "memory/memory.usage_in_bytes": 300,
    "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50",
}


@pytest.mark.parametrize(
    ("memberships", "files", "available"),
    [
        ("0::/", version_2(".", 1000), 750),
        ("0::/", version_2(".", "max"), 5000),
        ("0::/", version_2(".", 10**6), 5000),
        ("0::/queue/job", version_2("queue", 1000) | version_2("queue/job", 2000), 750),
        ("5:cpu:/\n4:memory:/docker/not-mounted-here", VERSION_1, 750),
        (None, {}, 5000),
    ],
    ids=["container", "no limit", "loose limit", "enclosing group", "version 1", "not Linux"],
)
def test_free_memory_heeds_control_groups(tmp_path, monkeypatch, memberships, files, available):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    if memberships:
        (tmp_path / "own").write_text(memberships)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    assert memory.available_bytes() == available
