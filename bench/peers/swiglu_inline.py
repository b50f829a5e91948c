"""The SwiGLU of examples/transformer, as an operator that `load_inline` builds from the same kernels."""

import torch
from torch.utils.cpp_extension import load_inline

HOST = """
#include <ATen/cuda/CUDAContext.h>
using T = __nv_bfloat16;
static T* data(const at::Tensor& x) { return reinterpret_cast<T*>(x.data_ptr<at::BFloat16>()); }
at::Tensor forward(const at::Tensor& gate, const at::Tensor& up) {
  at::Tensor y = at::empty(gate.sizes(), gate.options());
  swiglu<T><<<(y.numel() + 2047) / 2048, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      data(gate.contiguous()), data(up.contiguous()), data(y), y.numel());
  return y;
}
std::tuple<at::Tensor, at::Tensor> backward(const at::Tensor& dy, const at::Tensor& gate, const at::Tensor& up) {
  at::Tensor dgate = at::empty_like(dy), dup = at::empty_like(dy);
  swiglu_backward<T><<<(dy.numel() + 2047) / 2048, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      data(dy), data(gate.contiguous()), data(up.contiguous()), data(dgate), data(dup), dy.numel());
  return {dgate, dup};
}
TORCH_LIBRARY(bench_inline, library) {
  library.def("swiglu(Tensor gate, Tensor up) -> Tensor");
  library.def("swiglu_backward(Tensor dy, Tensor gate, Tensor up) -> (Tensor, Tensor)");
}
TORCH_LIBRARY_IMPL(bench_inline, CUDA, library) {
  library.impl("swiglu", forward);
  library.impl("swiglu_backward", backward);
}
"""


def build(kernels: str, include: str, folder: str):
    """With only the headers that it needs, which is the quickest that `load_inline` can be."""
    source = f"#include <cuda_bf16.h>\n#include <ATen/ATen.h>\n#include <torch/library.h>\n{kernels}{HOST}"
    load_inline(
        "bench_inline",
        [],
        [source],
        extra_cuda_cflags=["-O3", "-std=c++20", "-U__CUDA_NO_BFLOAT16_CONVERSIONS__", "-U__CUDA_NO_HALF_CONVERSIONS__"],
        extra_include_paths=[include],
        build_directory=folder,
        is_python_module=False,
        no_implicit_headers=True,
    )
    ops = torch.ops.bench_inline
    torch.library.register_fake("bench_inline::swiglu", lambda gate, up: gate.new_empty(gate.shape))
    torch.library.register_fake("bench_inline::swiglu_backward", lambda dy, gate, up: (dy.clone(), dy.clone()))
    torch.library.register_autograd(
        "bench_inline::swiglu",
        lambda ctx, dy: ops.swiglu_backward(dy.contiguous(), *ctx.saved_tensors),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    return ops.swiglu.default
