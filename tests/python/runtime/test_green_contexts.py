import gc

import numpy as np
import pytest

import cupola
from cupola.core import Device, SMResourceOptions
from harness import run_python


def green(core, count=16):
    device = core.Device(0)
    (group,), _ = device.resources.sm.split(core.SMResourceOptions(count=count))
    return device.create_context(core.ContextOptions(resources=[group]))


def test_a_split_accounts_for_every_sm(core):
    device = core.Device(0)
    whole = device.resources.sm
    assert device.resources is device.resources
    assert whole.sm_count == device.properties.multiprocessor_count
    for dry_run in (False, True):
        groups, rest = whole.split(core.SMResourceOptions(count=(16, 16)), dry_run=dry_run)
        assert [group.sm_count for group in groups] == [16, 16]
        assert rest.sm_count == whole.sm_count - 32
    with pytest.raises(ValueError, match="dry-run"):
        device.create_context(core.ContextOptions(groups))


@pytest.mark.parametrize(
    "options",
    [
        {"count": -8},
        {"count": []},
        {"count": 8, "coscheduled_sm_count": (2, 2)},
        {"count": (8, 8), "coscheduled_sm_count": (2, 2, 2)},
    ],
)
def test_bad_splits(core, options):
    with pytest.raises(ValueError, match="count"):
        core.Device(0).resources.sm.split(core.SMResourceOptions(**options))


def test_bad_contexts(core):
    device = core.Device(0)
    for options in (None, core.ContextOptions([]), {"resources": None}):
        with pytest.raises(ValueError, match="resources"):
            device.create_context(options)
    with pytest.raises(TypeError, match="int"):
        device.create_context({"resources": [1]})
    with pytest.raises(RuntimeError, match="green"):
        device.context.create_stream()
    with pytest.raises(ValueError, match="non-blocking"):
        green(core).create_stream(core.StreamOptions(nonblocking=False))


def test_a_stream_keeps_its_green_context(core):
    context = green(core)
    stream = context.create_stream()
    assert stream.context == context
    context.close()
    assert stream.context.is_green
    assert stream.resources.sm.sm_count == 16
    stream.record().sync()


def test_making_one_current(core):
    device, context = core.Device(0), green(core)
    previous = device.set_current(context)
    try:
        assert device.create_stream().context == device.context == context
        with pytest.raises(RuntimeError, match="while it is current"):
            context.close()
    finally:
        assert device.set_current(previous) == context
    assert not device.context.is_green


@pytest.mark.fake
def test_unequal_groups_and_workqueues(core):
    device = core.Device(0)
    options = core.SMResourceOptions(count=(10, 12, None), coscheduled_sm_count=(2, 8, 8), backfill=(0, 1, 0))
    groups, rest = device.resources.sm.split(options)
    assert [(g.sm_count, g.coscheduled_alignment, g.flags) for g in groups] == [(10, 2, 0), (12, 8, 1), (104, 8, 0)]
    assert rest.sm_count == 6
    queues = device.resources.workqueue
    queues.configure(core.WorkqueueResourceOptions("green_ctx_balanced", 4))
    given = device.create_context(core.ContextOptions([groups[0], queues])).resources.workqueue
    assert given.sharing_scope is core.typing.WorkqueueSharingScopeType.GREEN_CTX_BALANCED
    assert (given.concurrency_limit, given.device) == (4, device)
    for bad in ({"sharing_scope": "mine"}, {"concurrency_limit": 0}):
        with pytest.raises(ValueError, match=r"mine|>= 1"):
            core.WorkqueueResourceOptions(**bad)


def test_nothing_is_left_behind(fake):
    before = fake.ledger()
    stream = green(cupola.core).create_stream()
    buffer = Device(0).allocate(64, stream=stream)
    del stream
    assert "green context: 1" in fake.ledger()
    del buffer
    gc.collect()
    assert fake.ledger() == before


@pytest.mark.fake
def test_a_driver_before_13_1_makes_equal_groups():
    code = """
        import pytest
        from cupola.core import CUDAError, Device
        resources = Device(0).resources
        groups, rest = resources.sm.split({"count": (12, 12)})
        assert [group.sm_count for group in [*groups, rest]] == [16, 16, 100]
        with pytest.raises(CUDAError, match="2 would fit"):
            resources.sm.split({"count": (64, 64, 64)})
        for options in ({"count": (8, 16)}, {"coscheduled_sm_count": 2}):
            with pytest.raises(RuntimeError, match="13.1 or later, and this one is for CUDA 12.4"):
                resources.sm.split(options)
        with pytest.raises(RuntimeError, match="13.1"):
            resources.workqueue
        stream = Device(0).create_context({"resources": groups[:1]}).create_stream()
        Device(0).set_current(stream.context)
    """
    assert run_python(code=code, env={"FAKE_CUDA_VERSION": 12040}).stderr == ""


@pytest.mark.gpu
def test_kernels_stay_inside_their_partition():
    record = cupola.kernel(
        """
        extern "C" __global__ void record(int* used) {
          unsigned sm;
          asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
          used[sm] = 1;
          for (const long long start = clock64(); clock64() - start < 20000;) {}
        }
        """,
        "record",
    )
    device = Device(0)

    def sms_used(stream):
        buffer = cupola.core.LegacyPinnedMemoryResource().allocate(4096)
        used = np.from_dlpack(buffer).view(np.int32)
        used[:] = 0
        cupola.core.launch(stream, cupola.core.LaunchConfig(grid=4096, block=1024), record, buffer)
        stream.sync()
        return set(np.flatnonzero(used))

    groups, rest = device.resources.sm.split(SMResourceOptions(count=(16, 16)))
    parts = [*groups, rest]
    used = [sms_used(device.create_context({"resources": [part]}).create_stream()) for part in parts]
    assert [len(sms) for sms in used] == [part.sm_count for part in parts]
    assert set.union(*used) == sms_used(device.create_stream())
    assert len(set.union(*used)) == sum(map(len, used))
