// One of several processes that share a GPU: `tenant NAME STALL_US STEPS`.
// Each step stalls on the host, then clears, uploads, computes, replays a graph and downloads.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void scale(float* values) { values[threadIdx.x] *= 2; }
__global__ void shift(float* values) { values[threadIdx.x] += 1; }

struct Scope {
  explicit Scope(const char* name) { nvtxRangePushA(name); }
  ~Scope() { nvtxRangePop(); }
};

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::chrono::microseconds stall(atoi(argv[2]));
  const size_t bytes = 256 * sizeof(float);
  std::vector<float> pageable(256);
  float *pinned, *device;
  cudaStream_t stream;
  cudaMallocHost(&pinned, bytes);
  cudaMalloc(&device, bytes);
  cudaStreamCreate(&stream);
  nvtxNameCudaStreamA(stream, argv[1]);
  nvtxNameCudaDeviceA(0, "shared gpu");

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int node = 0; node < 3; node++) shift<<<1, 256, 0, stream>>>(device);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);

  // Processes started together begin their steps together, on a whole second.
  using std::chrono::system_clock;
  const auto go = std::chrono::ceil<std::chrono::seconds>(system_clock::now() + std::chrono::milliseconds(500));
  while (system_clock::now() < go) {}

  for (int step = atoi(argv[3]); step > 0; step--) {
    Scope whole(argv[1]);
    {
      Scope waiting("stall");
      for (const auto end = system_clock::now() + stall; system_clock::now() < end;) {}
    }
    Scope working("submit");
    cudaMemsetAsync(device, 0, bytes, stream);
    cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, stream);
    scale<<<1, 256, 0, stream>>>(device);
    cudaGraphLaunch(replay, stream);
    cudaMemcpyAsync(pageable.data(), device, bytes, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
  }
  if (cudaError_t error = cudaGetLastError()) return fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;
}
