import pytest

from harness import ROOT


@pytest.fixture
def device(monkeypatch):
    """Where a test's tensors go. torch.compile starts afresh."""
    import torch

    from frameworks import staging

    staging.stage(monkeypatch.setattr)
    torch.compiler.reset()
    torch.manual_seed(0)
    return staging.DEVICE


@pytest.fixture
def example(monkeypatch):
    """The transformer example's folder, from which its modules can be imported."""
    folder = ROOT / "examples" / "transformer"
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def run_staged(tmp_path):
    """Runs a program in a new process, which shares torch's caches with the test's earlier ones."""
    import os
    import textwrap

    from harness import run_python

    def run(code):
        start = "import torch, cupola\nfrom frameworks.staging import DEVICE, stage\nstage()\n"
        (tmp_path / "program.py").write_text(start + textwrap.dedent(code))
        folders = [os.environ.get("PYTHONPATH", ""), ROOT / "tests" / "python", ROOT / "examples" / "transformer"]
        env = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor"}
        return run_python("program.py", cwd=tmp_path, env=env).stdout.strip()

    return run
