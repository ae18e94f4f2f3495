"""Checks of the 8-bit products that each need a process of their own."""

import itertools

import torch

from thinkin.core.products import int8
from thinkin.core.products.int8_prepacked import PrepackedCodes


def _assert_right(product, x, codes, given, tolerance):
    scale = torch.rand(len(codes)) / 1000
    expected = x.double() @ (codes.double() * scale[:, None]).T
    assert (product(x, given, scale) - expected).norm() < tolerance * expected.norm()


def _codes(*shape):
    torch.manual_seed(0)
    return torch.randint(-127, 128, shape, dtype=torch.int8)


def chosen_product_is_right():
    codes = _codes(1536, 1536)
    method = int8.choose_method(codes, torch.ones(1536), torch.float32)
    given = PrepackedCodes(codes.clone()) if method.prepacked else codes
    _assert_right(method.product, torch.randn(9, 1536).sign(), codes, given, 1e-5)


def kernel_is_right():
    from thinkin.core.products.int8_triton import in_one_kernel

    for count, shape in itertools.product((1, 17, 130), ((64, 512), (131, 300))):
        codes = _codes(*shape)
        _assert_right(in_one_kernel, torch.randn(count, shape[1]).half(), codes, codes, 5e-4)


def kernel_compiles():
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from thinkin.core.products.int8_triton import FEW_TOKENS, MANY_TOKENS, multiply

    cases = (80, "fp16"), (90, "bf16")
    for (architecture, half), tile in itertools.product(cases, (FEW_TOKENS, MANY_TOKENS)):
        names = multiply.arg_names
        constants = dict(zip(names[5:], (13824, 5120, *tile[:3]), strict=True))
        kinds = [f"*{half}", "*i8", "*fp32", f"*{half}", "i32", *["constexpr"] * len(constants)]
        aligned = {(number,): [["tt.divisibility", 16]] for number in range(4)}
        source = ASTSource(multiply, dict(zip(names, kinds, strict=True)), constants, aligned)
        target = GPUTarget("cuda", architecture, 32)
        kernel = triton.compile(source, target, {"num_warps": tile.warps})
        assert "mma" in kernel.asm["ptx"]  # the tensor cores
        assert kernel.metadata.shared <= 64 << 10  # what the smallest of these cards allows
