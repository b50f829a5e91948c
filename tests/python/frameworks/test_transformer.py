"""The example, which compares its own losses with the plain model's."""

import pytest

from harness import run_python

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("framework", "runs"), [("torch", 2), ("jax", 1)])
def test_it_trains(example, framework, runs, dtype):
    pytest.importorskip(framework)
    result = run_python(example / f"train_{framework}.py", dtype, env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    print(result.stdout)
    assert result.stdout.count("within") == runs


@pytest.mark.parametrize(("ranks", "dtype"), [(1, "bfloat16"), (2, "float32")])
def test_it_trains_under_torchrun(example, ranks, dtype):
    pytest.importorskip("torch")
    options = [
        "--nproc-per-node",
        ranks,
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    env = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    result = run_python("-m", "torch.distributed.run", *options, example / "train_torch.py", dtype, env=env)
    print(result.stdout)
    assert result.stdout.count("within") == 2 * ranks
