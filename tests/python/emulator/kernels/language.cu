#include <cassert>

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void recursion(int* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 12); }

__global__ void collatz(int* steps) {
  int count = 0;
  for (unsigned long long n = threadIdx.x + 1; n != 1; ++count) n = n % 2 ? 3 * n + 1 : n / 2;
  steps[threadIdx.x] = count;
}

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int negate(int x) { return -x; }
__device__ int (*functions[])(int) = {twice, square, negate};

__global__ void function_pointers(int* out) { out[threadIdx.x] = functions[threadIdx.x % 3](threadIdx.x); }

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
};

struct Square : Shape {
  int side;
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};

struct Strip : Shape {
  int length;
  __device__ explicit Strip(int length) : length(length) {}
  __device__ int area() const override { return 2 * length; }
};

// One launch makes the shapes on the heap, and the next uses and deletes them.
__device__ Shape* shapes[64];

__global__ void make_shapes() {
  const int t = threadIdx.x;
  shapes[t] = t % 2 ? static_cast<Shape*>(new Square(t)) : new Strip(t);
}

__global__ void measure_shapes(int* areas) {
  areas[threadIdx.x] = shapes[threadIdx.x]->area();
  delete shapes[threadIdx.x];
}

__global__ void linked_lists(int* sums) {
  struct Node {
    Node* next;
    int value;
  };
  Node* head = nullptr;
  for (int i = 0; i < threadIdx.x % 8; ++i) {
    Node* node = static_cast<Node*>(malloc(sizeof(Node)));
    assert(node != nullptr);
    *node = {head, i};
    head = node;
  }
  int sum = 0;
  while (Node* node = head) {
    sum += node->value;
    head = node->next;
    free(node);
  }
  sums[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// Each thread runs its own program of 16 steps.
__global__ void stack_machine(const unsigned char* programs, unsigned* out) {
  unsigned stack[17] = {threadIdx.x};
  int top = 0;
  for (int step = 0; step < 16; ++step) {
    switch (programs[16 * threadIdx.x + step]) {
      case 0: stack[++top] = step; break;
      case 1: stack[top] += stack[0]; break;
      case 2: stack[top] *= 77; break;
      case 3: stack[top] = ~stack[top]; break;
      case 4: stack[top] /= 3; break;
      case 5: stack[top] <<= 5; break;
      case 6: top /= 2; break;
      default: stack[top] ^= 0x55;
    }
  }
  out[threadIdx.x] = stack[top];
}

struct alignas(16) Padded {
  char tag;
  short small;
  double large;
};

__device__ __noinline__ Padded doubled(Padded record) {
  return {record.tag, short(2 * record.small), 2 * record.large};
}

// The padding is never written, and is copied all the way to the host.
__global__ void padded_structs(Padded first, Padded* out) {
  __shared__ Padded records[32];
  records[threadIdx.x].tag = first.tag + threadIdx.x;
  records[threadIdx.x].small = first.small;
  records[threadIdx.x].large = first.large + threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = records[31 - threadIdx.x];
  out[32 + threadIdx.x] = doubled(records[threadIdx.x]);
}

// Lanes past the end pass on values that were never written, which no result depends on.
__global__ void masked_lanes(int n, int* out) {
  __shared__ int values[32];
  if (threadIdx.x < n) values[threadIdx.x] = threadIdx.x + 1;
  __syncwarp();
  int sum = static_cast<volatile int*>(values)[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    const int other = __shfl_down_sync(0xffffffff, sum, step);
    if (threadIdx.x + step < n) sum += other;
  }
  if (threadIdx.x == 0) *out = sum;
}

// The threads that have returned do not hold up the barrier.
__global__ void early_return(int n, int* out) {
  __shared__ int values[128];
  if (threadIdx.x >= n) return;
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = values[n - 1 - threadIdx.x];
}

// The two branches meet at different calls of one intrinsic.
__global__ void shuffle_across_branches(int* out) {
  if (threadIdx.x % 2) {
    out[threadIdx.x] = __shfl_xor_sync(0xffffffff, 10 * threadIdx.x, 1);
  } else {
    atomicExch(&out[threadIdx.x], -__shfl_xor_sync(0xffffffff, threadIdx.x, 1));
  }
}

__global__ void modular_powers(const unsigned long long* bases, unsigned long long modulus, unsigned long long* out) {
  unsigned __int128 result = 1, base = bases[threadIdx.x];
  for (int exponent = 1000 + threadIdx.x; exponent > 0; exponent /= 2, base = base * base % modulus) {
    if (exponent % 2) result = result * base % modulus;
  }
  out[threadIdx.x] = result;
}

__global__ void packed_bytes(const unsigned* a, const unsigned* b, uint4* out) {
  const unsigned x = a[threadIdx.x], y = b[threadIdx.x];
  out[threadIdx.x] = {__vaddus4(x, y), __vabsdiffu4(x, y), __vmaxu4(x, y), __vsadu4(x, y)};
}

template <class T>
__device__ void mathematics(const T* in, T* out) {
  const T x = in[threadIdx.x];
  const T results[] = {sin(x),  cos(x * T(1e9)), tan(x),   asin(x / 8), atan2(x, T(2)), exp(x),           expm1(x),
                       log(x),  log1p(x),        log10(x), sqrt(x),     cbrt(x),        pow(x, T(2.5)),   sinh(x),
                       tanh(x), erf(x),          erfc(x),  tgamma(x),   hypot(x, T(3)), fmod(x, T(0.75)), rint(x)};
  for (int i = 0; i < sizeof results / sizeof x; ++i) out[i * blockDim.x + threadIdx.x] = results[i];
}

__global__ void float_mathematics(const float* x, float* out) { mathematics(x, out); }
__global__ void double_mathematics(const double* x, double* out) { mathematics(x, out); }

__global__ void print(const char* word) {
  if (threadIdx.x % 32 != 1) return;
  printf("%s %3d %#x %lld %.2f %e %c %-4s|%%\n", word, threadIdx.x, 255, -1ll << 40, 0.125f * threadIdx.x, 1e100, 'z',
         "ab");
}
