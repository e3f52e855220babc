import os
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from conftest import require


@pytest.fixture(autouse=True)
def triton_installed():
    require(find_spec("triton"), "Triton")


def test_kernels_agree_with_the_oracle_in_the_interpreter():
    if version("triton").startswith("3.6."):
        pytest.skip("the interpreter of torch 2.11's Triton cannot run a loop under NumPy 2.5")
    script, environment = Path(__file__).with_name("triton_check.py"), {**os.environ, "TRITON_INTERPRET": "1"}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, timeout=300)
    assert done.stdout.strip() == "agree", done.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_kernels_agree_with_the_oracle_on_a_gpu():
    from triton_check import check

    check("cuda")


@pytest.mark.parametrize(("name", "setting"), [("knn", 1), ("knn", 16), ("farthest", False), ("farthest", True)])
def test_kernels_compile_for_sm_90(name, setting):
    import triton
    from triton.backends.compiler import GPUTarget

    from partlab.ops import cuda

    kernel = getattr(cuda, f"{name}_kernel")
    constants = cuda.knn_tiles(setting) if name == "knn" else {"POINTS": 2048, "SPILLS": setting}
    types = {
        "queries": "*fp32",
        "points": "*fp32",
        "squared": "*fp32",
        "spilled": "*i32",
        "out": "*i64",
        **dict.fromkeys(constants, "constexpr"),
    }
    signature = {arg: types.get(arg, "*i64" if arg.endswith("lengths") else "i32") for arg in kernel.arg_names}
    compiled = triton.compile(triton.compiler.ASTSource(kernel, signature, constants), target=GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"]
