// Paddle's own fake device, with the host's memory and a few kernels. fake_device.py lists what each is for.
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "paddle/common/exception.h"
#include "paddle/phi/backends/custom/fake_cpu_device.h"
#include "paddle/phi/capi/include/c_kernel_registry.h"

namespace {

using Half = phi::dtype::float16;
PD_Status status;

void RequireFloats(PD_DataType dtype) {
  if (dtype < FLOAT16 || dtype > FLOAT64) PD_THROW("(Unimplemented) the test device's kernels take only floats");
}

// A contiguous tensor of any float dtype, read and written as double.
struct Values {
  PD_Tensor* tensor;
  PD_DataType dtype = PD_TensorGetPDDataType(tensor, &status);
  int64_t size = PD_TensorGetElementCount(tensor, &status);
  void* data = nullptr;

  explicit Values(PD_Tensor* input) : tensor(input) {
    RequireFloats(dtype);
    data = size ? PD_TensorGetDataPointer(tensor, &status) : nullptr;
  }
  Values(PD_Tensor* output, PD_DeviceContext* context) : tensor(output) {
    RequireFloats(dtype);
    data = PD_DeviceContextAllocateTensor(context, tensor, 0, dtype, &status);
  }
  int64_t dim(size_t axis) const { return PD_TensorGetDim(tensor, axis, &status); }
  double operator[](int64_t i) const {
    if (dtype == FLOAT16) return static_cast<float>(static_cast<Half*>(data)[i]);
    return dtype == FLOAT32 ? static_cast<float*>(data)[i] : static_cast<double*>(data)[i];
  }
  void set(int64_t i, double value) {
    if (dtype == FLOAT16) static_cast<Half*>(data)[i] = Half(static_cast<float>(value));
    if (dtype == FLOAT32) static_cast<float*>(data)[i] = value;
    if (dtype == FLOAT64) static_cast<double*>(data)[i] = value;
  }
};

double Same(double x) { return x; }
double Tanh(double x) { return std::tanh(x); }
double TanhSlope(double out) { return 1 - out * out; }
double ShortSineSeries(double x) { return x - x * x * x / 6 + std::pow(x, 5) / 120; }
double Cos(double x) { return std::cos(x); }
double Exp(double x) { return std::exp(x); }
double WrongExpSlope(double out) { return out / 2; }
double AtanSlope(double x) { return 1 / (1 + x * x); }
double WobblyAtan(double x) {
  static std::mt19937 noise(std::random_device{}());
  return std::atan(x) * (1 + 2e-7 * std::uniform_real_distribution<>(-1, 1)(noise));
}

template <double (*function)(double)>
void Unary(PD_DeviceContext* context, PD_Tensor* input, PD_Tensor* output) {
  Values x(input);
  // An in-place cast frees the input when it allocates the output.
  std::vector<double> results(x.size);
  for (int64_t i = 0; i < x.size; ++i) results[i] = function(x[i]);
  Values out(output, context);
  for (int64_t i = 0; i < x.size; ++i) out.set(i, results[i]);
}

template <double (*slope)(double)>
void UnaryGrad(PD_DeviceContext* context, PD_Tensor* saved, PD_Tensor* out_grad, PD_Tensor* x_grad) {
  Values x(saved), upstream(out_grad), out(x_grad, context);
  for (int64_t i = 0; i < x.size; ++i) out.set(i, upstream[i] * slope(x[i]));
}

void Cast(PD_DeviceContext* context, PD_Tensor* x, int, PD_Tensor* out) { Unary<Same>(context, x, out); }

void Contiguous(PD_DeviceContext* context, PD_Tensor* input, PD_Tensor* output) {
  Values x(input);
  int64_t rank = PD_TensorGetNumDims(input, &status), step = 1;
  std::vector<int64_t> strides(rank);
  for (int64_t axis = rank - 1; axis >= 0; step *= x.dim(axis--)) strides[axis] = step;
  PD_TensorSetStrides(output, rank, strides.data(), &status);
  PD_TensorSetOffset(output, 0, &status);
  Values out(output, context);
  for (int64_t i = 0; i < x.size; ++i) {
    int64_t source = 0;
    for (int64_t axis = 0; axis < rank; ++axis) {
      source += i / strides[axis] % x.dim(axis) * PD_TensorGetStride(input, axis, &status);
    }
    out.set(i, x[source]);
  }
}

void Multiply(const Values& a, bool flip_a, const Values& b, bool flip_b, Values out) {
  int64_t rows = a.dim(flip_a), inner = a.dim(!flip_a), columns = b.dim(!flip_b);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < inner; ++k) {
        sum += a[flip_a ? k * rows + i : i * inner + k] * b[flip_b ? j * inner + k : k * columns + j];
      }
      out.set(i * columns + j, sum);
    }
  }
}

void RequirePlainMatrices(PD_Tensor* x, PD_Tensor* y, bool is_transposed) {
  if (is_transposed || PD_TensorGetNumDims(x, &status) != 2 || PD_TensorGetNumDims(y, &status) != 2) {
    PD_THROW("(Unimplemented) the test device multiplies only plain matrices");
  }
}

void Matmul(PD_DeviceContext* context, PD_Tensor* x, PD_Tensor* y, bool flip_x, bool flip_y, PD_Tensor* out) {
  RequirePlainMatrices(x, y, flip_x || flip_y);
  Multiply(Values(x), false, Values(y), false, Values(out, context));
}

void MatmulGrad(PD_DeviceContext* context, PD_Tensor* x, PD_Tensor* y, PD_Tensor* upstream, bool, bool,
                PD_Tensor* x_grad, PD_Tensor* y_grad) {
  if (x_grad) Multiply(Values(upstream), false, Values(y), true, Values(x_grad, context));
  if (y_grad) Multiply(Values(x), true, Values(upstream), false, Values(y_grad, context));
}

// Eager mode calls a kernel with its arguments, and a graph's executor with a context that holds them.
PD_DeviceContext* Device(PD_KernelContext* call) { return PD_KernelContextGetDeviceContext(call); }
PD_Tensor* In(PD_KernelContext* call, size_t i) { return PD_KernelContextInputAt(call, i); }
PD_Tensor* Out(PD_KernelContext* call, size_t i) { return PD_KernelContextOutputAt(call, i); }

template <typename Kernel>
void Register(const char* name, size_t inputs, std::vector<PD_KernelArgumentType> attributes, size_t outputs,
              Kernel kernel, void (*in_graph)(PD_KernelContext*)) {
  std::vector<PD_KernelArgumentType> tensors(3, PD_ARG_TYPE_TENSOR);
  for (PD_DataType dtype : {FLOAT16, FLOAT32, FLOAT64}) {
    PD_RegisterPhiKernel(name, DEVICE_TYPE, dtype, ALL_LAYOUT, inputs, tensors.data(), attributes.size(),
                         attributes.data(), outputs, tensors.data(), [](const PD_KernelKey*, PD_Kernel*) {}, in_graph,
                         reinterpret_cast<void*>(kernel));
  }
}

template <double (*function)(double)>
void RegisterUnary(const char* name) {
  Register(name, 1, {}, 1, Unary<function>, [](PD_KernelContext* c) { Unary<function>(Device(c), In(c, 0), Out(c, 0)); });
}

template <double (*slope)(double)>
void RegisterGrad(const char* name) {
  Register(name, 2, {}, 1, UnaryGrad<slope>,
           [](PD_KernelContext* c) { UnaryGrad<slope>(Device(c), In(c, 0), In(c, 1), Out(c, 0)); });
}

void RegisterKernels() {
  RegisterUnary<Same>("assign");
  Register("contiguous", 1, {}, 1, Contiguous, [](PD_KernelContext* c) { Contiguous(Device(c), In(c, 0), Out(c, 0)); });
  RegisterUnary<Tanh>("tanh");
  RegisterGrad<TanhSlope>("tanh_grad");
  RegisterUnary<ShortSineSeries>("sin");
  RegisterGrad<Cos>("sin_grad");
  RegisterUnary<Exp>("exp");
  RegisterGrad<WrongExpSlope>("exp_grad");
  RegisterUnary<Cos>("cos");
  RegisterUnary<WobblyAtan>("atan");
  RegisterGrad<AtanSlope>("atan_grad");
  Register("cast", 1, {PD_ARG_TYPE_DATA_TYPE}, 1, Cast, [](PD_KernelContext* c) { Cast(Device(c), In(c, 0), 0, Out(c, 0)); });
  Register("matmul", 2, {PD_ARG_TYPE_BOOL, PD_ARG_TYPE_BOOL}, 1, Matmul, [](PD_KernelContext* c) {
    Matmul(Device(c), In(c, 0), In(c, 1), PD_KernelContextBoolAttrAt(c, 0), PD_KernelContextBoolAttrAt(c, 1), Out(c, 0));
  });
  Register("matmul_grad", 3, {PD_ARG_TYPE_BOOL, PD_ARG_TYPE_BOOL}, 2, MatmulGrad, [](PD_KernelContext* c) {
    MatmulGrad(Device(c), In(c, 0), In(c, 1), In(c, 2), false, false, Out(c, 0), Out(c, 1));
  });
}

size_t Cards() {
  const char* count = getenv("FAKE_DEVICE_CARDS");
  return count ? atoi(count) : 1;
}

C_Status CopyUnlessLost(C_Device card, void* to, const void* from, size_t size) {
  const char* folder = getenv("FAKE_DEVICE_LOST");
  if (folder && access((folder + ("/" + std::to_string(card->id))).c_str(), F_OK) == 0) return C_FAILED;
  return MemCpy(card, to, from, size);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void InitPlugin(CustomRuntimeParams* params) {
  InitFakeCPUDevice(params);
  // The header's device has one card, with 1 MiB.
  C_DeviceInterface* device = params->interface;
  static int current = 0;
  device->set_device = [](C_Device card) { return current = card->id, C_SUCCESS; };
  device->get_device = [](C_Device card) { return card->id = current, C_SUCCESS; };
  device->get_device_count = [](size_t* count) { return *count = Cards(), C_SUCCESS; };
  device->get_device_list = [](size_t* ids) {
    for (size_t i = 0; i < Cards(); ++i) ids[i] = i;
    return C_SUCCESS;
  };
  device->device_memory_allocate = device->host_memory_allocate = [](C_Device, void** memory, size_t size) {
    return (*memory = malloc(size)) ? C_SUCCESS : C_FAILED;
  };
  device->device_memory_stats = [](C_Device, size_t* total, size_t* free) { return *total = *free = 1UL << 30, C_SUCCESS; };
  device->device_max_alloc_size = [](C_Device, size_t* size) { return *size = 1UL << 30, C_SUCCESS; };
  device->memory_copy_h2d = CopyUnlessLost;
  device->async_memory_copy_h2d = [](C_Device card, C_Stream, void* to, const void* from, size_t size) {
    return CopyUnlessLost(card, to, from, size);
  };
  RegisterKernels();
}
