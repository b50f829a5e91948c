// A module, typed arrays, a deduced template and strided views, from C++.

#include <cupola/cupola.hpp>
#include <iostream>

constexpr const char* kSource = R"(
#include <cupola/kernel.cuh>
__constant__ int offset;
template <class T> __global__ void copy(cupola::view<const T, 2> from, cupola::view<T, 2> to) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < to.extent(0) && j < to.extent(1)) to(i, j) = from(i, j) + offset;
})";

int main() try {
  const cupola::Module ops(kSource);
  ops.variable("offset").copy_from(cupola::full({}, 10));

  const auto x = cupola::array(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  const auto y = cupola::empty<float>({3, 2});
  cupola::launch_over({3, 2}, ops["copy"], x.permute({1, 0}), y);

  for (const float value : y.to_vector<float>()) std::cout << value << ' ';
  std::cout << '\n';
} catch (const cupola::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
