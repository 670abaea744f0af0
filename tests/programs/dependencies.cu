// Makes each record of what waits for what: an event, two host callbacks, a graph, and managed memory's
// faults and migrations. tests/src/dependencies.rs says what a capture of it must hold.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <cstring>
#include <unistd.h>

struct Range { Range(const char* name) { nvtxRangePushA(name); } ~Range() { nvtxRangePop(); } };

extern "C" __global__ void produce() {}
extern "C" __global__ void consume() {}
extern "C" __global__ void replayed() {}
extern "C" __global__ void touch(char* bytes) { bytes[blockIdx.x * 4096]++; }
static void decode(void*) { usleep(2000); }
static void notify(cudaStream_t, cudaError_t, void*) {}

int main() {
  const size_t size = 16 * 4096;
  cudaStream_t producer, consumer;
  cudaEvent_t produced;
  char *buffer, *managed;
  int device;
  cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&produced, cudaEventDisableTiming);
  cudaMalloc(&buffer, 2 * size);
  cudaGetDevice(&device);

  produce<<<dim3(2, 3, 4), dim3(8, 4, 2), 0, producer>>>();
  cudaLaunchHostFunc(producer, decode, nullptr);
  cudaEventRecord(produced, producer);
  cudaStreamWaitEvent(consumer, produced);
  consume<<<1, 1, 0, consumer>>>();
  cudaStreamAddCallback(consumer, notify, nullptr, 0);
  cudaStreamSynchronize(consumer);

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamBeginCapture(producer, cudaStreamCaptureModeGlobal);
  { Range range("memset"); cudaMemsetAsync(buffer, 1, size, producer); }
  { Range range("kernel"); replayed<<<1, 1, 0, producer>>>(); }
  { Range range("copy"); cudaMemcpyAsync(buffer + size, buffer, size, cudaMemcpyDeviceToDevice, producer); }
  cudaLaunchHostFunc(producer, decode, nullptr);
  cudaStreamEndCapture(producer, &graph);
  cudaGraphInstantiate(&replay, graph, 0);
  for (int i = 0; i < 2; i++) cudaGraphLaunch(replay, producer);
  cudaStreamSynchronize(producer);

  cudaMallocManaged(&managed, size);
  memset(managed, 1, size);
  touch<<<size / 4096, 1, 0, consumer>>>(managed);
  cudaStreamSynchronize(consumer);
#if CUDART_VERSION >= 13000
  cudaMemPrefetchAsync(managed, size, cudaMemLocation{cudaMemLocationTypeHost, 0}, 0, consumer);
#else
  cudaMemPrefetchAsync(managed, size, cudaCpuDeviceId, consumer);
#endif
  return cudaDeviceSynchronize() || cudaGetLastError() || managed[0] != 2;
}
