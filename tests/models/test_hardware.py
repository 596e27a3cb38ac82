import pytest
import torch

from vidmt.models import hardware


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="this torch has none")
def test_choosing_a_gpu_turns_off_the_kernels_that_need_a_c_compiler(monkeypatch):
    triton = torch.backends.python_native.triton
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    triton.enabled = True
    hardware.choose_device("cpu")
    assert triton.enabled
    hardware.choose_device("cuda")
    assert not triton.enabled
