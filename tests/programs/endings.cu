// Programs that end badly, or share the process with another CUPTI client. The first argument chooses one.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__global__ void spin(unsigned long long ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
}

// Counts itself in the host's memory, where no profiler is needed to see it.
__global__ void tick(volatile unsigned* count, unsigned ns) {
  __nanosleep(ns);
  *count = *count + 1;
}

__global__ void checks_index(int index) { assert(index < 10); }
__global__ void writes_nowhere(int* address) { *address = 1; }

static volatile unsigned* count;

static cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

static void steps(cudaStream_t stream, int steps) {
  for (int step = 0; step < steps; step++) {
    tick<<<1, 1, 0, stream>>>(count, 0);
    cudaStreamSynchronize(stream);
  }
}

// Runs `tick` from the main thread in one of five shapes. After `ms`, prints how many have finished, and a second
// later dies of SIGKILL.
static void until_killed(cudaStream_t stream, const std::string& shape, int ms) {
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  if (shape == "graph") {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int node = 0; node < 10; node++) tick<<<1, 1, 0, stream>>>(count, 100000);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&replay, graph);
  }
  if (shape == "threads") std::thread([] { for (auto own = new_stream();; cudaStreamSynchronize(own)) spin<<<1, 1, 0, own>>>(20000); }).detach();
  if (shape == "long-kernel") std::thread([] { spin<<<1, 1, 0, new_stream()>>>(20000000000); }).join();
  std::thread([=] {
    usleep(1000 * ms);
    printf("%u\n", *count);
    fflush(stdout);
    sleep(1);
    raise(SIGKILL);
  }).detach();
  nvtxRangePushA("doomed");
  for (;;) {
    if (shape == "graph") cudaGraphLaunch(replay, stream);
    else if (shape == "queue") tick<<<1, 1, 0, stream>>>(count, 1000000);
    else steps(stream, 1);
  }
}

// Records activities without subscribing, as PyTorch's profiler does from 2.15.
static void other_client(cudaStream_t stream, const char* library) {
  void* cupti = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
  assert(cupti);
  auto function = [&](const char* name) { return (int (*)(...))dlsym(cupti, name); };
  void (*request)(void**, size_t*, size_t*) = [](void** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 1 << 20), *most = 0; };
  void (*complete)() = [] {};
  function("cuptiActivityRegisterCallbacks")(request, complete);
  function("cuptiActivityEnable")(10);
  steps(stream, 100);
  function("cuptiActivityDisable")(10);
  function("cuptiActivityFlushAll")(1);
  steps(stream, 100);
}

int main(int argc, char** argv) {
  const std::string ending = argv[1];
  cudaMallocHost((void**)&count, sizeof *count);
  *count = 0;
  // Loading a kernel waits for those that run.
  spin<<<1, 1>>>(0), checks_index<<<1, 1>>>(0);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, tick), cudaFuncGetAttributes(&attributes, writes_nowhere);
  cudaDeviceSynchronize();
  cudaStream_t stream = new_stream();
  if (ending == "killed") until_killed(stream, argv[2], atoi(argv[3]));
  steps(stream, 100);
  if (ending == "assert" || ending == "assert-abort" || ending == "bad-address") {
    nvtxRangePushA("lookup");
    if (ending == "bad-address") writes_nowhere<<<1, 1, 0, stream>>>(nullptr);
    else checks_index<<<1, 1, 0, stream>>>(10);
    nvtxRangePop();
    if (cudaStreamSynchronize(stream) != cudaSuccess && ending == "assert-abort") abort();
  }
  if (ending == "still-running") spin<<<1, 1, 0, new_stream()>>>(1000000000), steps(stream, 100);
  if (ending == "reset") {
    cudaDeviceReset();
    cudaMallocHost((void**)&count, sizeof *count);
    steps(new_stream(), 100);
  }
  if (ending == "other-client") other_client(stream, argv[2]);
  if (ending == "exit-beside-threads") {
    for (int thread = 0; thread < 4; thread++) std::thread([] { for (auto own = new_stream();; cudaStreamSynchronize(own)) spin<<<1, 1, 0, own>>>(0); }).detach();
    usleep(30000);
  }
}
