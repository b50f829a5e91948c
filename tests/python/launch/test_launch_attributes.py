"""The fields of a LaunchConfig that cuda.core lacks."""

import pickle

import numpy as np
import pytest

import cupola
from cupola.bindings import driver
from cupola.core import AccessPolicyWindow, CUDAError, Device, DeviceUpdatableNode, LaunchConfig, launch
from cupola.core.graph import GraphDefinition, capture

ops = cupola.module("__global__ void add(float* x) { x[threadIdx.x] += 1; }")
HINTS = {"mem_sync_domain": "remote", "mem_sync_domain_map": (0, 0), "preferred_shared_memory_carveout": 25}


@pytest.fixture
def stream():
    return Device().create_stream()


@pytest.fixture
def x():
    return cupola.zeros(4, "float32")


def test_they_are_part_of_the_value(x):
    config = LaunchConfig(grid=1, block=4, shared_memory_mode="allow_oversized", **HINTS)
    assert pickle.loads(pickle.dumps(config)) == config != LaunchConfig(grid=1, block=4)
    assert "mem_sync_domain_map=(0, 0), preferred_shared_memory_carveout=25" in repr(config)
    config.access_policy_window = AccessPolicyWindow(x[2::-1], 0.5)
    assert (config.access_policy_window.base_ptr, config.access_policy_window.num_bytes) == (x.ptr, 12)
    with pytest.raises(ValueError, match="mem_sync_domain"):
        config.mem_sync_domain = "far"
    with pytest.raises(ValueError, match="a GPU can reach"):
        AccessPolicyWindow(np.zeros(4))


def test_hints_change_no_result_in_a_launch_a_node_or_a_replay(stream, x):
    gpu = Device()
    gpu.persisting_l2_cache_size = 1 << 20
    assert gpu.persisting_l2_cache_size >= 1 << 20
    config = LaunchConfig(grid=1, block=4, access_policy_window=AccessPolicyWindow(x), **HINTS)
    launch(stream, config, ops.add, x)
    graph = GraphDefinition()
    node = graph.launch(config, ops.add, x)
    window = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
    assert driver.checked.cuGraphKernelNodeGetAttribute(node.handle, window).accessPolicyWindow.num_bytes == 16
    assert node.config.access_policy_window == config.access_policy_window and node.config.mem_sync_domain == "remote"
    graph.instantiate().launch(stream)
    node.update(config=LaunchConfig(grid=1, block=4))
    assert node.config == LaunchConfig(grid=1, block=4)
    cupola.graphed(lambda y: launch(stream, config, ops.add, y))(x)
    stream.sync()
    assert x.numpy().tolist() == [3] * 4
    gpu.reset_persisting_l2_cache()
    gpu.persisting_l2_cache_size = 0
    with pytest.raises(ValueError, match="can set aside at most"):
        gpu.persisting_l2_cache_size = 1 << 40


@pytest.mark.parametrize("name", ["programmatic_event", "launch_completion_event"])
def test_a_launch_records_an_event(stream, x, name):
    event = Device().create_event()
    config = LaunchConfig(grid=1, block=4, **{name: event})
    with capture(stream) as builder:
        launch(stream, config, ops.add, x)
        fork = Device().create_stream()
        fork.wait(event)
        assert driver.checked.cuStreamIsCapturing(fork.handle) == 1
        stream.wait(fork)
    builder.close()
    launch(stream, config, ops.add, x)
    event.sync()
    stream.sync()
    assert x.numpy().tolist() == [1] * 4
    with pytest.raises(cupola.RecordingError, match="with an event"):
        cupola.graphed(lambda: launch(stream, config, ops.add, x))()
    setattr(config, name, Device().create_event({"timing_enabled": True}))
    with pytest.raises(ValueError, match="neither timing nor IPC"):
        launch(stream, config, ops.add, x)


@pytest.mark.gpu
def test_a_captured_launch_gives_its_device_node(stream, x):
    node = DeviceUpdatableNode()
    config = LaunchConfig(grid=1, block=4, device_updatable_node=node)
    with pytest.raises(CUDAError, match="only for a capture"):
        launch(stream, config, ops.add, x)
    with capture(stream):
        launch(stream, config, ops.add, x)
    assert node.handle != 0


@pytest.mark.gpu
@pytest.mark.parametrize(
    "fields",
    [
        {"nvlink_util_centric_scheduling": True},
        {"cluster": 1, "preferred_cluster": 2},
        {"cluster": 2, "portable_cluster_size_mode": "allow_non_portable"},
        {"shared_memory_mode": "allow_non_portable"},
    ],
    ids=str,
)
def test_a_newer_attribute_runs_or_is_refused_by_name(stream, x, fields):
    try:
        launch(stream, LaunchConfig(grid=2, block=4, **fields), ops.add, x)
    except CUDAError as error:
        print(error)
        assert list(fields)[-1] in str(error)
    else:
        stream.sync()
        assert x.numpy().min() >= 1


def test_the_driver_is_given_the_priority_and_the_cluster_policy(stream, x):
    config = LaunchConfig(grid=1, block=4, priority=-1, cluster_scheduling_policy_preference="SPREAD")
    launch(stream, config, ops.add, x)
    with capture(stream) as builder:
        launch(stream, config, ops.add, x)
    [node] = builder.graph_definition.nodes()
    names, read = driver.CUlaunchAttributeID, driver.checked.cuGraphKernelNodeGetAttribute
    assert read(node.handle, names.CU_LAUNCH_ATTRIBUTE_PRIORITY).priority == -1
    policy = read(node.handle, names.CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
    assert policy.clusterSchedulingPolicyPreference.name == "CU_CLUSTER_SCHEDULING_POLICY_SPREAD"
    builder.complete().launch(stream)
    stream.sync()
    assert x.numpy().tolist() == [2] * 4
