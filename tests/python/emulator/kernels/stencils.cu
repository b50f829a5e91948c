__constant__ float kBlur[3][3] = {{1, 2, 1}, {2, 4, 2}, {1, 2, 1}};

__global__ void blur(const float* image, float* out, int width, int height) {
  __shared__ float tile[10][18];
  const int left = blockIdx.x * 16, top = blockIdx.y * 8;
  for (int i = threadIdx.y * 16 + threadIdx.x; i < 10 * 18; i += 16 * 8) {
    const int x = min(max(left + i % 18 - 1, 0), width - 1), y = min(max(top + i / 18 - 1, 0), height - 1);
    tile[i / 18][i % 18] = image[y * width + x];
  }
  __syncthreads();
  if (left + threadIdx.x >= width || top + threadIdx.y >= height) return;
  float sum = 0;
  for (int i = 0; i < 9; ++i) sum += kBlur[i / 3][i % 3] * tile[threadIdx.y + i / 3][threadIdx.x + i % 3];
  out[(top + threadIdx.y) * width + left + threadIdx.x] = sum;
}

// On a periodic cube, with blocks that are no multiple of a warp.
__global__ void laplacian(const double* u, double* out, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  const auto at = [=](int i, int j, int k) { return u[((z + k + n) % n * n + (y + j + n) % n) * n + (x + i + n) % n]; };
  out[(z * n + y) * n + x] =
      at(1, 0, 0) + at(-1, 0, 0) + at(0, 1, 0) + at(0, -1, 0) + at(0, 0, 1) + at(0, 0, -1) - 6 * at(0, 0, 0);
}

// Threads write neighbouring bytes.
__global__ void life(unsigned char* cells, int steps) {
  __shared__ unsigned char board[32][32];
  const int x = threadIdx.x, y = threadIdx.y;
  bool alive = cells[y * 32 + x];
  while (steps-- > 0) {
    board[y][x] = alive;
    __syncthreads();
    int around = -alive;
    for (int i = 0; i < 9; ++i) around += board[(y + i / 3 + 31) % 32][(x + i % 3 + 31) % 32];
    alive = around == 3 || (alive && around == 2);
    __syncthreads();
  }
  cells[y * 32 + x] = alive;
}

// A wavefront over the table's diagonals, for two texts as long as the block.
__global__ void edit_distance(const char* a, const char* b, int* distance) {
  __shared__ short table[65][65];
  const int i = threadIdx.x + 1, n = blockDim.x;
  table[0][0] = 0;
  table[i][0] = table[0][i] = i;
  for (int j = 2 - i; j <= 2 * n - i; ++j) {
    __syncthreads();
    if (j < 1 || j > n) continue;
    table[i][j] = min(table[i - 1][j - 1] + (a[i - 1] != b[j - 1]), min(table[i - 1][j], table[i][j - 1]) + 1);
  }
  if (i == n) *distance = table[n][n];
}

__global__ void fft(float2* x, int bits) {
  extern __shared__ float2 points[];
  const int t = threadIdx.x;
  for (int i = t; i < 1 << bits; i += blockDim.x) points[__brev(i) >> (32 - bits)] = x[i];
  for (int half = 1; half < 1 << bits; half *= 2) {
    __syncthreads();
    const int low = t / half * 2 * half + t % half;
    float sine, cosine;
    sincospif(-float(t % half) / half, &sine, &cosine);
    const float2 a = points[low], b = points[low + half];
    const float2 turned = {b.x * cosine - b.y * sine, b.x * sine + b.y * cosine};
    points[low] = {a.x + turned.x, a.y + turned.y};
    points[low + half] = {a.x - turned.x, a.y - turned.y};
  }
  __syncthreads();
  for (int i = t; i < 1 << bits; i += blockDim.x) x[i] = points[i];
}

// The fourth number of a body is its mass.
__global__ void gravity(const float4* bodies, float3* pulls) {
  __shared__ float4 tile[64];
  const float4 self = bodies[blockIdx.x * 64 + threadIdx.x];
  float3 pull = {};
  for (int start = 0; start < gridDim.x * 64; start += 64) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (const float4& other : tile) {
      const float x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
      const float scale = other.w * powf(x * x + y * y + z * z + 0.1f, -1.5f);
      pull = {pull.x + x * scale, pull.y + y * scale, pull.z + z * scale};
    }
    __syncthreads();
  }
  pulls[blockIdx.x * 64 + threadIdx.x] = pull;
}

__global__ void shift_image(cudaTextureObject_t image, float* out, float dx, float dy) {
  out[threadIdx.y * blockDim.x + threadIdx.x] = tex2D<float>(image, threadIdx.x + 0.5f + dx, threadIdx.y + 0.5f + dy);
}

__global__ void mirror_image(cudaSurfaceObject_t image) {
  const float texel = surf2Dread<float>(image, 4 * threadIdx.x, threadIdx.y);
  __syncthreads();
  surf2Dwrite(texel, image, 4 * (blockDim.x - 1 - threadIdx.x), threadIdx.y);
}
