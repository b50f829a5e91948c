"""Several processes that append, and each way that a process ends with a write under way."""

import collections
import signal
import textwrap

import pytest

from harness import run_python

SIZE = 1 << 24
PRELUDE = f"""
import concurrent.futures, multiprocessing, os, sys, threading, time
from cupola import io

def save(path="out"):
    global file
    file = io.File(path, "w", threads=1, chunk_size=4096)
    file.write_async(b"x" * {SIZE})

def save_from_a_thread(path):
    threading.Timer(0.1, save, [path]).start()

def save_and_fail(path):
    save(path)
    sys.exit(3)

def in_worker(method, function, path):
    worker = multiprocessing.get_context(method).Process(target=function, args=[path])
    worker.start()
    worker.join()
    return worker.exitcode
"""


@pytest.fixture
def run(tmp_path):
    def run(main, definitions=""):
        main = textwrap.indent(textwrap.dedent(main), "    ")
        (tmp_path / "main.py").write_text(
            f"{PRELUDE}{textwrap.dedent(definitions)}\nif __name__ == '__main__':\n{main}"
        )
        return run_python("main.py", cwd=tmp_path, check=False)

    return run


@pytest.mark.parametrize(
    ("main", "status"),
    [
        ("sys.exit(in_worker('fork', save, 'out'))", 0),
        ("sys.exit(in_worker('forkserver', save, 'out'))", 0),
        ("sys.exit(in_worker('spawn', save, 'out'))", 0),
        ("sys.exit(in_worker('fork', save_from_a_thread, 'out'))", 0),
        ("sys.exit(in_worker('fork', save_and_fail, 'out'))", 3),
        ("save('other'); sys.exit(in_worker('fork', save, 'out'))", 0),
        ("with multiprocessing.Pool(1) as pool: pool.apply(save)", 0),
        ("with multiprocessing.Pool(1) as pool: pool.apply(save); pool.apply_async(time.sleep, [60])", 0),
        ("with concurrent.futures.ProcessPoolExecutor(1) as pool: pool.submit(save)", 0),
        ("save(); os._exit(0)", 0),
    ],
)
def test_a_write_under_way_is_finished(run, tmp_path, main, status):
    result = run(main)
    assert (result.returncode, result.stderr) == (status, "")
    assert (tmp_path / "out").read_bytes().count(b"x") == SIZE


@pytest.mark.parametrize(
    ("main", "status"),
    [
        ("save('/dev/full')", 1),
        ("save('/dev/full'); time.sleep(0.1)", 1),
        ("save('/dev/full'); time.sleep(0.1); del file", 1),
        ("future = io.File('/dev/full', 'a').write_async(b'x'); concurrent.futures.wait([future])", 1),
        ("save_and_fail('/dev/full')", 3),
        ("sys.exit(in_worker('fork', save, '/dev/full'))", 1),
        ("save('/dev/full'); time.sleep(0.1); sys.exit(5 + in_worker('fork', save, 'out'))", 5),
    ],
)
def test_a_failure_that_nobody_heard_is_printed_once_and_sets_the_status(run, main, status):
    result = run(main)
    assert (result.returncode, result.stderr.count("No space left on device")) == (status, 1)


@pytest.mark.parametrize(
    "main",
    [
        "io.File('/dev/full', 'w').write_async(b'x').exception()",
        "save('/dev/full')\ntry: file.close()\nexcept OSError: pass",
    ],
)
def test_a_failure_that_was_heard_does_neither(run, main):
    result = run(main)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_main_process_still_ends_at_once_on_sigterm(run):
    result = run("save(); os.kill(os.getpid(), 15); time.sleep(60)")
    assert result.returncode == -signal.SIGTERM


def test_records_that_processes_append_stay_whole(run, tmp_path):
    definitions = """
        def append(letter):
            from cupola.core import Device
            stream = Device(0).create_stream()
            record = Device(0).allocate(1 << 18, stream=stream)
            record.fill(ord(letter), stream=stream)
            with inherited if letter in "ab" else io.File("log", "a", chunk_size=4096) as file:
                barrier.wait()
                for _ in range(10):
                    file.write_async(record)
                    file.write(letter.encode() * record.size)
        """
    main = """
        context = multiprocessing.get_context("fork")
        inherited, barrier = io.File("log", "a", chunk_size=4096), context.Barrier(3)
        for letter in "abc":
            context.Process(target=append, args=[letter]).start()
        """
    assert run(main, definitions).stderr == ""
    log = (tmp_path / "log").read_bytes()
    records = collections.Counter(bytes(set(log[at : at + (1 << 18)])) for at in range(0, len(log), 1 << 18))
    assert records == {b"a": 20, b"b": 20, b"c": 20}


def test_appends_lose_nothing_to_pythons_own(run, tmp_path):
    main = """
        with io.File("log", "a") as ours, open("log", "ab", buffering=0) as theirs:
            for _ in range(8):
                ours.write_async(b"a" * (3 << 20))
                theirs.write(b"b" * (3 << 20))
        """
    assert run(main).stderr == ""
    log = (tmp_path / "log").read_bytes()
    records = collections.Counter(log[at : at + (3 << 20)].count(b"a") for at in range(0, len(log), 3 << 20))
    assert records == {0: 8, 3 << 20: 8}


@pytest.mark.parametrize("mode", ["w", "a"])
def test_an_append_lands_after_an_earlier_write_that_makes_the_file_longer(run, tmp_path, mode):
    main = f"""
        with io.File("out", {mode!r}, threads=1, chunk_size=4096) as first, io.File("out", "a") as second:
            first.write_async(b"x" * {SIZE})
            second.write(b"tail")
        """
    assert run(main).stderr == ""
    written = (tmp_path / "out").read_bytes()
    assert (len(written), written.find(b"tail")) == (SIZE + 4, SIZE)


def test_a_forked_child_may_not_write_at_its_parents_position(run, tmp_path):
    main = """
        file = io.File("out", "w")
        file.write(b"head")
        assert in_worker("fork", file.write, b"lost") == 1
        assert in_worker("fork", lambda text: (file.seek(8), file.write(text)), b"tail") == 0
        file.write(b"body")
        """
    result = run(main)
    assert result.returncode == 0 and "a forked child has only a copy of its parent's position" in result.stderr
    assert (tmp_path / "out").read_bytes() == b"headbodytail"
