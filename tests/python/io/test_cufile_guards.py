"""The guards, on real releases of libcufile. Where the library alone crashes or hangs, that is shown first."""

import json
import os
import signal

import pytest

from cufile_child import RELEASES, Child
from harness import run_python

FIXED_ZERO_CACHE = (1, 19)


@pytest.fixture(params=RELEASES)
def child(request, tmp_path):
    return Child(request.param, tmp_path)


@pytest.fixture
def any_child(tmp_path):
    return Child("1.17.1.22", tmp_path)


def test_saving_and_restoring_the_cache_size_kills_the_library_alone(child):
    result = child.run(
        """
        size = ctypes.c_size_t()
        raw.cuFileGetParameterSizeT(7, ctypes.byref(size))
        raw.cuFileSetParameterSizeT(7, size)
        raw.cuFileDriverOpen()
        """,
        check=False,
    )
    assert result.returncode == (-signal.SIGFPE if child.release < FIXED_ZERO_CACHE else 0)


def test_valid_values_before_the_first_open_do_not_kill_the_library_alone(any_child):
    any_child.run("""
        for parameter, value in enumerate([1, 32, 4, 4, 4, 1024, 512, 128, 2048, 16, 64, 500]):
            assert raw.cuFileSetParameterSizeT(parameter, ctypes.c_size_t(value)) == 0
        assert raw.cuFileDriverOpen() == 0
        """)


def test_saving_and_restoring_every_parameter_changes_nothing(child):
    snapshot = """
        from cupola.bindings import cufile as low
        kinds = [
            (low.SizeTConfigParameter, low.get_parameter_size_t, low.set_parameter_size_t),
            (low.BoolConfigParameter, low.get_parameter_bool, low.set_parameter_bool),
        ]
        known = [(p, get, put) for enum, get, put in kinds for p in enum if "nothing" in refusal(get, p)]
        if os.environ["RESTORE"]:
            for parameter, get, put in known:
                put(parameter, get(parameter))
            for name in ("log_level", "log_file", "log_dir"):
                cufile.set(name, cufile.get(name))
        before = {parameter.name: get(parameter) for parameter, get, _ in known}
        low.driver_open()
        after = {parameter.name: get(parameter) for parameter, get, _ in known}
        assert before == after, {name: (before[name], after[name]) for name in after if before[name] != after[name]}
        print(after)
        """
    # The stock /etc/cufile.json sets nvtx, which newer releases no longer have.
    settings = """{
        "properties": {"io_batchsize": 32}, "execution": {"max_io_queue_depth": 16}, "profile": {"nvtx": false}
    }"""
    plain, restored = (child.run(snapshot, env={"RESTORE": flag}, json=settings).stdout for flag in ("", "1"))
    assert plain == restored
    assert "'PROPERTIES_IO_BATCHSIZE': 32" in plain and "'PROPERTIES_PER_BUFFER_CACHE_SIZE_KB': 1024" in plain


def test_values_are_refused_with_their_range_or_take_effect(child):
    child.run("""
        from cupola.bindings import cufile as low
        name, parameter = "per_buffer_cache_size_kb", low.SizeTConfigParameter.PROPERTIES_PER_BUFFER_CACHE_SIZE_KB
        for value in (0, 100, 16448):
            assert refusal(cufile.set, name, value) == (
                f"ValueError: {name} must be a multiple of 64 from 64 to 16384, not {value}"
            )
            text = refusal(low.set_parameter_size_t, parameter, value)
            assert text.startswith("cuFileError: INVALID_VALUE") and "from 64 to 16384" in text, text
        assert "from 64 to 16384, not -1" in refusal(cufile.set, name, -1)
        assert "must be a number" in refusal(cufile.set, name, "64")
        assert "one of ERROR" in refusal(cufile.set, "log_level", "loud")
        assert "it has: stats_level" in refusal(cufile.get, "cache")
        assert "from 64 to 16384" in refusal(low.driver_set_max_direct_io_size, 0)

        # The table's ranges are the library's: each end survives an open, which would replace a value beyond it.
        numbers = cufile.parameter_names()[1:12]
        for end in (0, 1):
            values = {name: cufile.limits(name)[end] for name in numbers if "device" not in name or end == 0}
            for name, value in values.items():
                cufile.set(name, value)
            cufile.open()
            assert {name: cufile.get(name) for name in values} == values
            assert "CU_FILE_DRIVER_ALREADY_OPEN" in refusal(cufile.set, "io_batchsize", 8)
            cufile.close()

        # A zero that another library set.
        raw.cuFileSetParameterSizeT(7, ctypes.c_size_t(0))
        cufile.open()
        assert cufile.get("per_buffer_cache_size_kb") == 1024
        """)


FATAL_SETTINGS = [
    ({"CUFILE_PER_BUFFER_CACHE_SIZE": "0"}, None, "CUFILE_PER_BUFFER_CACHE_SIZE must be a multiple of 64"),
    ({"CUFILE_PER_BUFFER_CACHE_SIZE": ""}, None, 'from 64 to 16384, not ""'),
    ({}, '{"properties": {// a comment\n"per_buffer_cache_size_kb": 0}}', "cufile.json must be a multiple of 64"),
    ({}, '{"properties": {"per_buffer_cache_size_kb": 0.5}}', "not 0.5"),
    ({}, '{"properties": {"per_buffer_cache_size_kb": false}}', "not false"),
    ({}, '{"properties": {"posix_pool_slab_size_kb": [4]}}', "equally long, not 1 and 3"),
    ({}, '{"execution": {"max_io_threads": 4294967296}}', "from 0 to 128, not 4294967296"),
    ({}, '{"properties": 5}', "must be an object, not 5"),
    ({}, "25", "must hold an object"),
    ({}, "[" * 5000, "nested more than 64 deep"),
]


@pytest.mark.parametrize(("env", "settings"), [case[:2] for case in FATAL_SETTINGS], ids=range(len(FATAL_SETTINGS)))
def test_these_settings_kill_the_library_alone(any_child, env, settings):
    assert any_child.run("raw.cuFileDriverOpen()", env=env, json=settings, check=False).returncode < 0


def test_a_number_for_a_switch_is_refused_as_cufile_refuses_it(any_child):
    code = """
        assert "properties.use_pci_p2pdma in" in refusal(cufile.get, "use_pci_p2pdma")
        print(raw.cuFileDriverOpen())
        """
    result = any_child.run(code, json='{"properties": {"use_pci_p2pdma": 0.0}}', check=False)
    assert "json type mismatch" in result.stdout


def test_fatal_settings_are_refused_by_every_way_of_opening(child):
    child.run(f"""
        from cupola.bindings import cufile as low
        path = os.environ["CUFILE_ENV_PATH_JSON"] = os.environ["TMPDIR"] + "/cufile.json"
        description = low.Descr()
        for env, settings, cause in {FATAL_SETTINGS!r}:
            os.environ.update(env)
            with open(path, "w") as file:
                file.write(settings or "{{}}")
            for way in [
                (cufile.open,), (low.driver_open,), (low.handle_register, description.ptr),
                (low.buf_register, 4096, 1, 0), (low.batch_io_set_up, 1), (low.stream_register, 0, 0),
                (cufile.FileHandle, 2),
            ]:
                assert cause in refusal(*way), refusal(*way)
            assert cause in io.support().reason
            for name in env:
                del os.environ[name]
        os.remove(path)
        os.mkfifo(path)
        assert "not a regular file" in refusal(cufile.open)
        os.environ["CUFILE_LOGFILE_PATH"] = os.environ.pop("CUFILE_ENV_PATH_JSON")
        assert "wait for ever" in refusal(cufile.open)
        del os.environ["CUFILE_LOGFILE_PATH"]
        cufile.open()
        """)


def test_a_value_that_makes_the_library_throw_becomes_an_error(child):
    settings = json.dumps({"fs": {"lustre": 5}})
    assert child.run("raw.cuFileDriverOpen()", json=settings, check=False).returncode == -signal.SIGABRT
    child.run(
        """
        for call in (cufile.open, cufile.open, cufile.close):
            assert "failed on a value in its cufile.json" in refusal(call)
        """,
        json=settings,
    )


def test_random_orders_end_well(child):
    child.run("""
        import contextlib, random
        from cupola.bindings import StatusError, cufile as low
        from cupola.core import CUDAError
        names = cufile.parameter_names()
        for seed in range(2):
            pick = random.Random(seed).choice
            numbers = [0, 1, 2, 3, 4, 64, 100, 1024, 16384, 2**32, 2**64 - 1]
            actions = [
                cufile.open, low.driver_open, cufile.close, cufile.close, low.driver_close, low.driver_close,
                lambda: cufile.get(pick(names)),
                lambda: cufile.set(name := pick(names), cufile.get(name)),
                lambda: cufile.set(pick(names[12:24]), pick([False, True])) ,
                lambda: low.set_parameter_size_t(pick(range(12)), pick(numbers)),
                lambda: low.set_parameter_size_t(pick(range(12)), pick(numbers)),
                lambda: low.get_parameter_min_max_value(pick(range(12))),
                lambda: low.driver_set_max_cache_size(pick(numbers)),
                lambda: low.set_stats_level(pick(range(5))),
                low.stats_start, low.stats_stop, low.stats_reset, cufile.statistics,
                lambda: low.get_bar_size_in_kb(0),
            ]
            for _ in range(100):
                with contextlib.suppress(StatusError, CUDAError, ValueError, RuntimeError):
                    pick(actions)()
            while cufile.use_count():
                cufile.close()
        """)
    assert os.listdir(child.cwd) == []


@pytest.mark.fake
def test_level_3_statistics_without_the_topology_are_refused_where_they_crash(tmp_path):
    child = Child("1.15.1.6", tmp_path)
    assert child.run("raw.cuFileSetStatsLevel(3); raw.cuFileDriverOpen()", check=False).returncode == -signal.SIGSEGV
    child.run("""
        cufile.set("stats_level", 3)
        assert "skip_topology_detection" in refusal(cufile.open)
        cufile.set("stats_level", 0)
        cufile.open()
        assert "skip_topology_detection" in refusal(cufile.start_statistics, 3)
        """)


def test_without_proc_modules_open_is_refused_rather_than_spinning(child):
    (child.proc / "modules").unlink()
    child.run("""
        from cupola.bindings import cufile as low
        assert "/proc/modules" in io.support().reason and not io.support().safe_to_open
        assert "CU_FILE_PLATFORM_NOT_SUPPORTED" in refusal(cufile.open)
        assert "/proc/modules" in refusal(low.driver_open)
        assert io.File(sys.executable).backend == "ring"
        """)


def test_without_proc_modules_the_library_alone_spins(any_child):
    (any_child.proc / "modules").unlink()
    code = "import signal; signal.setitimer(signal.ITIMER_VIRTUAL, 1); raw.cuFileDriverOpen()"
    assert any_child.run(code, check=False).returncode == -signal.SIGVTALRM


def test_standard_input_survives_nvidia_fs_without_its_devices(child):
    module = child.proc / "driver" / "nvidia-fs"
    module.mkdir(parents=True)
    (module / "devcount").write_text("16\n")
    (module / "version").write_text("2.26\n")
    (child.proc / "modules").write_text("nvidia_fs 262144 0 - Live 0x0000000000000000 (OE)\n")
    code = "cufile.open(); cufile.close(); print(sys.stdin.read())"
    assert child.run(code, input="still here").stdout.endswith("still here\n")


def test_the_log_goes_only_where_it_is_asked_to(any_child, tmp_path):
    any_child.run("raw.cuFileDriverOpen()")
    (any_child.cwd / "cufile.log").unlink()

    any_child.run("cufile.open(); assert os.system('test -z \"$CUFILE_LOGFILE_PATH\"') == 0")
    any_child.run("cufile.open()", env={"CUFILE_LOGFILE_PATH": tmp_path / "by variable.log"})
    any_child.run("cufile.set('log_file', os.environ['TMPDIR'] + '/by parameter.log'); cufile.open()")
    (tmp_path / "logs").mkdir()
    any_child.run("cufile.open()", json=json.dumps({"logging": {"dir": str(tmp_path / "logs")}}))
    notice = any_child.run("cufile.open()", env={"CUFILE_LOGGING_LEVEL": "INFO"}).stderr
    (verbose,) = tmp_path.glob("cufile_*.log")
    assert str(verbose) in notice
    for log in (tmp_path / "by variable.log", tmp_path / "by parameter.log", *(tmp_path / "logs").iterdir(), verbose):
        assert "compatible mode" in log.read_text()
    assert os.listdir(any_child.cwd) == [] and len(os.listdir(tmp_path / "logs")) == 1


def test_errors_quote_the_log(child):
    child.run("""
        from cupola.bindings import cufile as low
        pipe, _ = os.pipe()
        assert "cuFile logged: cufio" in refusal(cufile.FileHandle, pipe), refusal(cufile.FileHandle, pipe)
        description = low.Descr()
        description.type = low.FileHandleType.OPAQUE_FD
        description.handle.fd = pipe
        assert "cuFile logged: cufio" in refusal(low.handle_register, description.ptr)
        """)
    assert os.listdir(child.cwd) == []


def test_opens_are_counted_and_refused_after_a_fork(child):
    child.run("""
        from cupola.bindings import cufile as low
        assert io.support().mode in ("direct", "compatibility", "unsupported") and cufile.use_count() == 0
        assert "NOT_INITIALIZED" in refusal(cufile.close)
        cufile.open()
        low.driver_open()
        assert cufile.use_count() == 2
        assert cufile.bar_size(0) == low.get_bar_size_in_kb(0) * 1024
        if (pid := os.fork()) == 0:
            calls = [(cufile.close,), (low.driver_open,), (low.read, 1, 4096, 1, 0, 0)]
            os._exit(not all("forked child" in refusal(*call) for call in calls))
        assert os.waitpid(pid, 0)[1] == 0
        low.driver_close()
        assert cufile.use_count() == 1
        """)


@pytest.mark.fake
def test_without_a_gpu_only_newer_releases_open(child):
    output = child.run("print(refusal(cufile.open))", env={"FAKE_CUDA_DEVICES": 0}).stdout
    assert ("needs a GPU" if child.release < (1, 16) else "nothing was raised") in output


def test_the_doctor_shows_storage_without_loading_cufile():
    code = """
        from cupola._cli import main
        main(["doctor", "--json"])
        assert "libcufile" not in open("/proc/self/maps").read()
        """
    storage = json.loads(run_python(code=code).stdout)["storage"]
    assert storage["cufile"] in ("direct", "compatibility", "unsupported")
    assert storage["reason"] and storage["bar_size"]


def test_a_file_that_cufile_refuses_is_neither_left_behind_nor_lost(any_child):
    any_child.run(
        """
        open("old", "w").close()
        for name, mode in [("new", "x"), ("new", "w"), ("new", "a"), ("old", "w")]:
            assert "must hold an object" in refusal(io.File, name, mode, backend="cufile")
        assert os.listdir() == ["old"]
        """,
        json="[]",
    )


def test_a_graphed_function_cannot_submit_a_batch(any_child):
    any_child.run("""
        from cupola import graphed
        from cupola.bindings import cufile as low
        assert "a call of batch_io_submit" in refusal(graphed(lambda: low.batch_io_submit(0, 0, 0, 0)))
        """)
