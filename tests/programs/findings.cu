// One flaw for each kind of finding, and the program that follows its advice.
// Usage: findings KIND flawed|fixed. Prints the wall time of its loop in nanoseconds.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

static long now_ns() { timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000L + t.tv_nsec; }
static void stall(long us) { long end = now_ns() + us * 1000; while (now_ns() < end) {} }
struct Range { Range(const char* name) { nvtxRangePushA(name); } ~Range() { nvtxRangePop(); } };

// What the allocator hook and the GC hook emit: a range in their domain, with a byte count.
static void hook_pause(nvtxDomainHandle_t domain, const char* name) {
  nvtxEventAttributes_t event = {};
  event.version = NVTX_VERSION; event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII; event.message.ascii = name;
  event.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64; event.payload.ullValue = 1 << 20;
  nvtxDomainRangePushEx(domain, &event); stall(200); nvtxDomainRangePop(domain);
}

__global__ void compute(long cycles) { long start = clock64(); while (clock64() - start < cycles) {} }
__global__ void tiny(float* a) { a[threadIdx.x] += 1; }
template <int N> __global__ void variant(float* a) { a[threadIdx.x] = sinf(a[threadIdx.x]) + N; }
template <int... N> static std::vector<void (*)(float*)> variants(std::integer_sequence<int, N...>) { return {variant<N>...}; }

int main(int argc, char** argv) {
  if (argc != 3) { fprintf(stderr, "usage: findings KIND flawed|fixed\n"); return 2; }
  const std::string kind = argv[1];
  const bool fixed = std::string(argv[2]) == "fixed";
  const size_t SIZE = 8 << 20;
  char *device, *pinned; cudaMalloc(&device, SIZE); cudaMallocHost(&pinned, SIZE);
  std::vector<char> pageable(SIZE, 1);
  cudaStream_t stream; cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  auto launch = [&](long us) { Range r("launch"); compute<<<1, 1, 0, stream>>>(us * 1755); };
  auto wait = [&] { Range r("wait"); cudaStreamSynchronize(stream); };
  auto upload = [&](const char* from, size_t offset, size_t bytes) {
    cudaMemcpyAsync(device + offset, from + offset, bytes, cudaMemcpyHostToDevice, stream);
  };
  auto load = [](auto kernel) { cudaFuncAttributes attributes; cudaFuncGetAttributes(&attributes, kernel); };
  // Host code goes before the launch, or after it while the kernel runs.
  auto around_launch = [&](std::function<void()> host) {
    return [&, host](int) { if (!fixed) host(); launch(300); if (fixed) host(); wait(); };
  };
  { Range r("setup"); load(compute); load(tiny); }

  int steps = 30;
  std::function<void(int)> step;
  if (kind == "pageable_copies") {
    step = [&](int) { { Range r("upload"); upload(fixed ? pinned : pageable.data(), 0, SIZE); } launch(100); };
  } else if (kind == "small_copies") {
    step = [&](int) {
      { Range r("upload"); if (fixed) upload(pinned, 0, 40 * 256); else for (int i = 0; i < 40; i++) upload(pinned, i * 256, 256); }
      launch(30);
    };
  } else if (kind == "synchronization") {
    steps = 200;
    step = [&](int) { launch(30); if (!fixed) wait(); };
  } else if (kind == "allocation") {
    step = [&](int) {
      void* scratch = nullptr;
      if (!fixed) { Range r("scratch"); cudaMalloc(&scratch, 64 << 20); }
      launch(200);
      if (!fixed) { Range r("scratch"); cudaFree(scratch); }
    };
  } else if (kind == "tiny_kernels") {
    auto launches = [&] { for (int i = 0; i < 40; i++) tiny<<<1, 32, 0, stream>>>((float*)device); };
    cudaGraph_t graph; cudaGraphExec_t replay = nullptr;
    if (fixed) {
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal); launches(); cudaStreamEndCapture(stream, &graph);
      cudaGraphInstantiate(&replay, graph); cudaGraphUpload(replay, stream);
    }
    step = [&, launches, replay](int) { Range r("update"); if (fixed) cudaGraphLaunch(replay, stream); else launches(); };
  } else if (kind == "module_loading") {
    auto kernels = variants(std::make_integer_sequence<int, 30>());
    if (fixed) for (auto kernel : kernels) load(kernel);
    step = [&, kernels](int i) { kernels[i]<<<1, 32, 0, stream>>>((float*)device); };
  } else if (kind == "host_work") {
    step = around_launch([] { Range r("prepare"); stall(200); });
  } else if (kind == "host_allocator") {
    step = around_launch([domain = nvtxDomainCreateA("alloc")] { hook_pause(domain, "alloc"); });
  } else if (kind == "gc_pause") {
    step = around_launch([domain = nvtxDomainCreateA("gc")] { hook_pause(domain, "full"); });
  } else if (kind == "unseen_wait") {
    step = [&](int) { if (fixed) stall(200); else cudaLaunchHostFunc(stream, [](void*) { stall(200); }, nullptr); launch(300); };
  } else if (kind == "slow_calls") {
    step = [&](int) { size_t free, total; if (!fixed) for (int i = 0; i < 8; i++) cudaMemGetInfo(&free, &total); launch(30); };
  } else if (kind == "profiler_overhead") {
    // A profiler sets up buffers for each new thread.
    step = [&](int) { if (fixed) launch(100); else std::thread(launch, 100).join(); };
  } else {
    fprintf(stderr, "unknown kind %s\n", kind.c_str());
    return 2;
  }

  compute<<<1, 1, 0, stream>>>(1); cudaStreamSynchronize(stream);
  long start = now_ns();
  for (int i = 0; i < steps; i++) { Range r("step"); step(i); }
  if (cudaError_t error = cudaDeviceSynchronize()) { fprintf(stderr, "%s\n", cudaGetErrorString(error)); return 1; }
  printf("%s %s %ld\n", argv[1], argv[2], now_ns() - start);
}
