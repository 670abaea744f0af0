// One fault for each of Compute Sanitizer's tools. `faults CASE` runs one; `faults CASE fixed` its cure.
#include <cstdlib>
#include <cstring>

__global__ void reverse(int* out, bool fixed) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  if (fixed) __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__device__ __noinline__ void store(int* out, int index) {
  out[index] = 1;
}

template <typename T>
__global__ void shift(T* out, bool fixed) {
  store(out, threadIdx.x + (fixed ? 0 : 4));
}

__global__ void add_one(int* out) {
  out[threadIdx.x] += 1;
}

__global__ void vote(int* out, bool fixed) {
  if (threadIdx.x < 17) {
    __syncwarp(fixed ? 0x1ffff : 0xffff);
    out[threadIdx.x] = 1;
  }
}

int main(int argc, char** argv) {
  bool fixed = argc > 2;
  auto is = [&](const char* name) { return !strcmp(argv[1], name); };
  int *out, host[64];
  cudaMalloc(&out, sizeof host);
  if (is("race")) for (int i = 0; i < 2; i++) reverse<<<2, 64>>>(out, fixed);
  if (is("bounds")) shift<<<1, 64>>>(out, fixed);
  if (is("uninit")) {
    if (fixed) cudaMemset(out, 0, sizeof host);
    add_one<<<1, 4>>>(out);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  }
  if (is("sync")) vote<<<1, 32>>>(out, fixed);
  if (is("api")) cudaFree(out + 1);
  cudaDeviceSynchronize();
  if (is("abort")) abort();
  if (!is("leak")) cudaFree(out);
  return is("fail") ? 7 : 0;
}
