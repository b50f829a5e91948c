import time
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cupola.core import LegacyPinnedMemoryResource
from emulator.kernels.source import output


@pytest.mark.parametrize("name", ["spin_lock", "ticket_lock", "shared_lock", "block_lock", "semaphore_lock"])
def test_lock(source, name):
    assert source.run(name, 5, 70, np.zeros(2, "i4"), np.zeros(1, "i4")) == 350


def test_hash_table(source, random):
    keys, slots = random.integers(1, 200, 1024, "u4"), np.zeros(251, "u4")
    counts = source.run("count_keys", 8, 128, keys, slots, np.zeros(251, "i4"), 251)
    assert dict(zip(slots[slots > 0], counts[slots > 0], strict=True)) == Counter(keys)


def test_sum_tree(source, random):
    nodes = random.integers(0, 99, 1024, "i4")
    source.run("sum_tree", 8, 64, nodes, np.zeros(512, "i4"))
    assert_array_equal(nodes[1:512], nodes[2::2] + nodes[3::2])


@pytest.mark.parametrize("means", ["named_barriers", "mbarriers", "flag"])
def test_hand_over(source, random, means):
    x = random.integers(0, 99, (9, 32), "i4")
    assert_array_equal(source.run(f"hand_over_by_{means}", 1, 64, x, 9, output(32)), x.sum(0))


def test_a_barrier_between_blocks(source):
    x = np.arange(6 * 64, dtype="i4")
    source.run("rotate_over_own_barrier", 6, 64, x, np.zeros(1, "u4"))
    assert_array_equal(x, np.roll(np.arange(6 * 64), -64))


def test_a_kernel_that_waits_for_the_host(source):
    buffer = LegacyPinnedMemoryResource().allocate(12)
    mailbox = np.frombuffer(buffer, "i4")
    mailbox[:] = 0
    source.kernel("answer_the_host")[1, 1, source.stream](buffer)
    while mailbox[0] == 0:
        time.sleep(0.001)
    mailbox[1] = 21
    source.stream.sync()
    assert mailbox[2] == 42
