// RMSNorm and SwiGLU, forward and backward, for any floating-point type.

#include <cupola/kernel.cuh>
#include <type_traits>

// The 16-bit types compute in float.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
__device__ Wide<T> inverse_rms(const T* row, int width, double eps) {
  const Wide<T> squares = cupola::block_sum(width, [&](auto j) { return Wide<T>(row[j]) * Wide<T>(row[j]); });
  return rsqrt(squares / width + Wide<T>(eps));
}

// A block takes a row.
template <class T>
__global__ void rmsnorm(const T* x, const T* weight, T* y, int width, double eps) {
  const size_t start = size_t(blockIdx.x) * width;
  const Wide<T> scale = inverse_rms(x + start, width, eps);
  for (int j = threadIdx.x; j < width; j += blockDim.x) {
    y[start + j] = Wide<T>(x[start + j]) * scale * Wide<T>(weight[j]);
  }
}

// The weight's gradient is the sum of the rows of `dweight`.
template <class T>
__global__ void rmsnorm_backward(const T* dy, const T* x, const T* weight, T* dx, T* dweight, int width, double eps) {
  const size_t start = size_t(blockIdx.x) * width;
  const Wide<T> scale = inverse_rms(x + start, width, eps);
  const auto normal = [&](auto j) { return Wide<T>(x[start + j]) * scale; };
  const auto dnormal = [&](auto j) { return Wide<T>(dy[start + j]) * Wide<T>(weight[j]); };
  const Wide<T> mean = cupola::block_sum(width, [&](auto j) { return normal(j) * dnormal(j); }) / width;
  for (int j = threadIdx.x; j < width; j += blockDim.x) {
    dx[start + j] = scale * (dnormal(j) - normal(j) * mean);
    dweight[start + j] = Wide<T>(dy[start + j]) * normal(j);
  }
}

// A thread takes eight elements, in wide loads and stores where they are whole and aligned.
template <class T>
struct alignas(16) Eight {
  T at[8];
};

__device__ size_t first_of_eight() { return (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * 8; }

template <class T>
__device__ Eight<T> load(const T* x, size_t n) {
  const size_t i = first_of_eight();
  if (i + 8 <= n && size_t(x) % 16 == 0) return *reinterpret_cast<const Eight<T>*>(x + i);
  Eight<T> values;
  for (int j = 0; j < 8; ++j) values.at[j] = i + j < n ? x[i + j] : T(0.0F);
  return values;
}

template <class T, class Value>
__device__ void store(T* y, size_t n, Value value) {
  const size_t i = first_of_eight();
  Eight<T> values;
  for (int j = 0; j < 8; ++j) values.at[j] = value(j);
  if (i + 8 <= n && size_t(y) % 16 == 0) {
    *reinterpret_cast<Eight<T>*>(y + i) = values;
    return;
  }
  for (int j = 0; j < 8; ++j) {
    if (i + j < n) y[i + j] = values.at[j];
  }
}

template <class T>
__device__ Wide<T> sigmoid(T x) {
  // The fast forms are more exact than 16 bits can show.
  if constexpr (sizeof(T) == 2) return __fdividef(1, 1 + __expf(-float(x)));
  return 1 / (1 + exp(-Wide<T>(x)));
}

template <class T>
__global__ void swiglu(const T* gate, const T* up, T* y, size_t n) {
  const Eight<T> g = load(gate, n), u = load(up, n);
  store(y, n, [&](int j) { return Wide<T>(g.at[j]) * sigmoid(g.at[j]) * Wide<T>(u.at[j]); });
}

template <class T>
__global__ void swiglu_backward(const T* dy, const T* gate, const T* up, T* dgate, T* dup, size_t n) {
  const Eight<T> d = load(dy, n), g = load(gate, n), u = load(up, n);
  const auto common = [&](int j) { return Wide<T>(d.at[j]) * sigmoid(g.at[j]); };
  const auto slope = [&](int j) { return 1 + Wide<T>(g.at[j]) * (1 - sigmoid(g.at[j])); };
  store(dup, n, [&](int j) { return common(j) * Wide<T>(g.at[j]); });
  store(dgate, n, [&](int j) { return common(j) * Wide<T>(u.at[j]) * slope(j); });
}
