// A whole program for nvcc. existing_program.py runs its kernel, and leaves the file as it is.

#include <thrust/device_vector.h>

#include <iostream>

__global__ void add(const float* a, const float* b, float* sum, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}

int main() {
  thrust::device_vector<float> a(1000, 1), b(1000, 2), sum(1000);
  add<<<4, 256>>>(a.data().get(), b.data().get(), sum.data().get(), 1000);
  std::cout << sum[999] << '\n';
}
