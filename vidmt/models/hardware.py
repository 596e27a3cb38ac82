"""Choosing a device, and the number format that is fast on it."""

import ctypes
import os
import platform
import shutil
import subprocess

import torch

from vidmt.errors import VidmtError

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4  # from glibc's malloc.h
MAX_CPU_KERNELS = 64


def choose_device(setting: str) -> torch.device:
    if setting == "auto":
        setting = "cuda" if torch.cuda.is_available() else "cpu"
        if setting == "cpu" and _machine_has_gpu():
            raise VidmtError(
                f"this machine has an NVIDIA GPU, but torch {torch.__version__} cannot use it; "
                "install a build of torch that suits its driver, or set device = 'cpu'"
            )
    device = torch.device(setting)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise VidmtError(
                f"device = '{setting}', but torch sees {torch.cuda.device_count()} GPUs; "
                "`vidmt doctor` checks the set-up"
            )
        avoid_triton()
    return device


def _machine_has_gpu() -> bool:
    """A scheduler that gives a job no GPU hides them all through this variable."""
    program = shutil.which("nvidia-smi")
    if not program or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return False
    return subprocess.run([program, "-L"], capture_output=True).stdout.startswith(b"GPU")


def avoid_triton() -> None:
    """Recent torch sends some matrix products to Triton, which crashes without a C compiler."""
    if native := getattr(torch.backends, "python_native", None):
        native.triton.enabled = False


def choose_devices(setting: str, count: int) -> list[torch.device]:
    """One for each of so many processes: successive GPUs, or the CPU for all."""
    first = choose_device(setting)
    if first.type == "cpu":
        return [first] * count
    return [choose_device(f"cuda:{(first.index or 0) + rank}") for rank in range(count)]


def working_dtype(device: torch.device, precision: str) -> torch.dtype:
    """bfloat16 in `fast`, where the hardware has instructions for it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = _cpu_has_bfloat16()
    return torch.bfloat16 if native and precision == "fast" else torch.float32


def _cpu_has_bfloat16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # torch 2.10 has no public way


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks; it otherwise maps and zeroes every big tensor afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(M_TOP_PAD, 2**26)  # the size of a thread's heap, which is then never unmapped


def limit_kernel_caches() -> None:
    """oneDNN and torch each keep 1,024 compiled kernels, which batches of many shapes soon fill.

    They read these settings when a model first runs in the process.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(MAX_CPU_KERNELS))


def release_freed_memory() -> None:
    """Return the gaps that tensors of other shapes have left in glibc's heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
