// out = scale * log(x), with its gradient, on the CPU.
#include <cmath>
#include <vector>

#include "paddle/extension.h"

std::vector<paddle::Tensor> Forward(const paddle::Tensor& x, float scale) {
  PD_CHECK(x.is_cpu(), "(Unimplemented) scaled_log has a kernel only for the CPU");
  auto out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.type(), "scaled_log", ([&] {
    for (int64_t i = 0; i < x.numel(); ++i) {
      out.data<data_t>()[i] = scale * std::log(x.data<data_t>()[i]);
    }
  }));
  return {out};
}

std::vector<paddle::Tensor> Backward(const paddle::Tensor& x, const paddle::Tensor& out_grad, float scale) {
  auto x_grad = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.type(), "scaled_log_grad", ([&] {
    for (int64_t i = 0; i < x.numel(); ++i) {
      x_grad.data<data_t>()[i] = out_grad.data<data_t>()[i] * scale / x.data<data_t>()[i];
    }
  }));
  return {x_grad};
}

PD_BUILD_OP(scaled_log).Inputs({"X"}).Outputs({"Out"}).Attrs({"scale: float"}).SetKernelFn(PD_KERNEL(Forward));

PD_BUILD_GRAD_OP(scaled_log)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"scale: float"})
    .SetKernelFn(PD_KERNEL(Backward));
