"""Sharing a machine: a job's memory limit, a cache that cannot be trusted, and HiGHS's threads."""

import errno
import importlib.util
import sys
from types import SimpleNamespace

import numba
import psutil
import pytest
from numba.core.caching import IndexDataCacheFile

import gpufs
from gpufs._utils import memory
from gpufs.backends import host
from tests import problems

V1_UNLIMITED = 9223372036854771712


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Describe a machine with 10,000 free bytes by its cgroup files, and return what is free."""
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))

    def free_bytes(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        return host.free_bytes()

    return free_bytes


def test_a_version_2_limit_on_an_ancestor_counts_all_but_cached_files(machine):
    files = {
        "membership": "0::/slurm/job_7/step_0",
        "slurm/job_7/step_0/memory.max": "max",
        "slurm/job_7/memory.max": 4000,
        "slurm/job_7/memory.current": 3000,
        "slurm/job_7/memory.stat": "anon 2200\nfile 800\nactive_file 200\ninactive_file 500",
        "slurm/job_8/memory.max": 10,
    }
    assert machine(files) == 4000 - 3000 + 700


def test_the_tightest_version_1_limit_holds(machine):
    files = {
        "membership": "5:cpu,cpuacct:/other\n4:memory:/slurm/job:7\n0::/",
        "memory/memory.limit_in_bytes": V1_UNLIMITED,
        "memory/other/memory.limit_in_bytes": 10,
        "memory/slurm/memory.limit_in_bytes": 9000,
        "memory/slurm/memory.usage_in_bytes": 8000,
        "memory/slurm/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
        "memory/slurm/job:7/memory.limit_in_bytes": 5000,
        "memory/slurm/job:7/memory.usage_in_bytes": 1000,
    }
    assert machine(files) == 9000 - 8000 + 300


def test_a_container_sees_its_own_cgroup_as_the_root(machine):
    files = {
        "membership": "4:memory:/docker/1f2e",
        "memory/memory.limit_in_bytes": 5000,
        "memory/memory.usage_in_bytes": 1000,
    }
    assert machine(files) == 4000


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 10_000),
        ({"membership": "0::/", "memory.max": 50_000, "memory.current": 100}, 10_000),
        ({"membership": "0::/", "memory.max": 500, "memory.current": 600}, 0),
    ],
)
def test_free_memory_lies_between_zero_and_the_machines(machine, files, expected):
    assert machine(files) == expected


@pytest.fixture
def fresh_function(tmp_path, monkeypatch):
    """Return a way to get one compiled function as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "cached_module.py"
    source.write_text(
        "from gpufs.backends.numba.runtime import compiled\n"
        "@compiled\n"
        "def double(x): return 2 * x\n"
    )

    def load():
        spec = importlib.util.spec_from_file_location(source.stem, source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, source.stem, module)
        spec.loader.exec_module(module)
        return module.double

    return load


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("n_bytes_kept", [0, 40])
def test_a_damaged_cache_costs_one_compilation(fresh_function, tmp_path, suffix, n_bytes_kept):
    fresh_function()(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:n_bytes_kept])
    for n_hits in (0, 1):
        double = fresh_function()
        assert double(21) == 42
        assert len(double.stats.cache_hits) == n_hits


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_cache_costs_a_compilation_and_leaves_no_wrong_code(fresh_function, tmp_path, step):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    fresh_function()(1)  # leaves code for integers in the file that the next save will name
    next(tmp_path.rglob("*.nbi")).unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(IndexDataCacheFile, step, refuse)
        assert fresh_function()(1.25) == 2.5
    assert fresh_function()(1.25) == 2.5


@pytest.fixture
def highspy():
    module = pytest.importorskip("highspy")
    yield module
    module.Highs.resetGlobalScheduler(True)


def run_own_highs(highspy, n_threads):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", n_threads)
    highs.addVar(0, 1)
    return highs.run()


def test_the_users_own_highs_and_ours_both_work_in_either_order(highspy):
    X, y = [[-1.0], [-2.0], [1.0], [2.0]], [0, 0, 1, 1]  # one problem, so this thread solves it
    for n_threads in (3, 2):
        assert run_own_highs(highspy, n_threads) == highspy.HighsStatus.kOk
        assert gpufs.L1SVC(10, solver="simplex").fit(X, y).coef_.item() == pytest.approx(1)
    assert run_own_highs(highspy, 4) == highspy.HighsStatus.kOk


def test_every_run_of_highs_asks_for_one_thread(highspy, monkeypatch):
    run, asked = highspy.Highs.run, set()

    def recorded(highs):
        asked.add(highs.getOptions().threads)
        return run(highs)

    monkeypatch.setattr(highspy.Highs, "run", recorded)
    gpufs.L1SVC(solver="simplex").fit(*problems.study(0))
    gpufs.l1svm_bounds(*problems.study(0))
    assert asked == {1}
