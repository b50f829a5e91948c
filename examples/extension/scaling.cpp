// An extension module that takes Cupola's Python objects, uses them in C++, and gives others back.
//
//   scale = scaling.Scaler(Device(0))
//   doubled = scale(buffer, 2.0, stream)

#include <cupola/cupola.hpp>
#include <cupola/nanobind.hpp>

namespace nb = nanobind;
using namespace nb::literals;

namespace {

constexpr const char* kSource = R"(
__global__ void scale(const float* in, float factor, float* out, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) out[i] = factor * in[i];
})";

class Scaler {
 public:
  explicit Scaler(const cupola::Device& device) : kernel_(cupola::kernel(device, kSource, "scale")) {}

  cupola::Buffer operator()(const cupola::Buffer& input, float factor, const cupola::Stream& stream) const {
    if (input.size() % sizeof(float) != 0) throw cupola::ValueError("the buffer must hold a whole number of floats");
    const std::size_t count = input.size() / sizeof(float);
    cupola::Buffer output = cupola::allocate(input.size(), stream);
    cupola::launch(stream, {.grid = count / 256 + 1, .block = 256}, kernel_, input, factor, output, count);
    return output;
  }

  const cupola::Kernel& kernel() const { return kernel_; }

 private:
  cupola::Kernel kernel_;
};

}  // namespace

NB_MODULE(scaling, module) {
  cupola::init_nanobind();
  nb::class_<Scaler>(module, "Scaler", "Multiplies buffers of floats on one GPU.")
      .def(nb::init<const cupola::Device&>(), "device"_a)
      .def_prop_ro("kernel", &Scaler::kernel, "The kernel that it launches.")
      .def("__call__", &Scaler::operator(), "buffer"_a, "factor"_a, "stream"_a, "A new buffer, filled on `stream`.");
}
