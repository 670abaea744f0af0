// A kernel with one slow line, a scattered read, and one that is fine. Each runs in a range of its own.
#include <nvtx3/nvToolsExt.h>

extern "C" __global__ void fill(float* data, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] = i;
}

template <typename T, int Rounds>
__global__ void gather(const T* data, T* out, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  T sum = 0;
#pragma unroll 1
  for (int round = 0; round < Rounds; round++) {
    unsigned scattered = (i * 7919u + round * 104729u) & (n - 1);
    sum += data[scattered];  // the slow line
  }
  out[i] = sum;
}

int main() {
  const unsigned n = 1 << 24;
  float *data, *out;
  cudaMalloc(&data, n * sizeof(float));
  cudaMalloc(&out, n * sizeof(float));
  nvtxRangePushA("app::prepare");
  fill<<<n / 256, 256>>>(data, n);
  nvtxRangePop();
  nvtxDomainHandle_t domain = nvtxDomainCreateA("app");
  nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "app::step<f32, [u8; 4]>");
  nvtxDomainRangePushEx(domain, &event);
  gather<float, 8><<<n / 1024, 256>>>(data, out, n);
  nvtxDomainRangePop(domain);
  return cudaDeviceSynchronize();
}
