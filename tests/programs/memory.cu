// Uses device memory in the way that its argument names. Every size is a different number of MiB, so that a
// figure tells which allocations it counts.
//   kinds   one allocation of each kind, all live at once and then freed
//   rare    graphs that allocate, a pool of the host's and a reset, after which 23 MiB are live
//   mixed   frees a block that came from no pool as if it had, which CUPTI 13 cannot record
//   leak    each step keeps 4 MiB, beside 16 MiB that it frees
//   fixed   the same, but it frees both
//   cache   the first 12 steps each keep 4 MiB
//   queue   each step keeps 4 MiB and frees the oldest of 64 that were allocated before the steps
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>

#define CHECK(call) \
  if (int error = (call)) fprintf(stderr, "line %d: error %d\n", __LINE__, error), exit(1)
// One of the driver's functions, without linking to the driver.
#define DRIVER(name) ((decltype(&name))driver_function(#name))

constexpr size_t MIB = 1 << 20;

struct Range {
  Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}

__device__ char variable[3 * MIB];
__global__ void use_variable() { variable[0] += 1; }

static void* driver_function(const char* name) {
  void* function;
  CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
  return function;
}

static void kinds(cudaStream_t stream) {
  void *plain, *pooled, *managed, *pinned;
  cudaArray_t array;
  CUmemGenericAllocationHandle physical;
  CUdeviceptr mapped;
  const CUmemAllocationProp on_device = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access = {on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const cudaChannelFormatDesc bytes = cudaCreateChannelDesc<char>();
  {
    Range range("allocate");
    CHECK(cudaMalloc(&plain, 1 * MIB));
    CHECK(cudaMallocAsync(&pooled, 2 * MIB, stream));
    CHECK(cudaMallocManaged(&managed, 4 * MIB));
    CHECK(DRIVER(cuMemCreate)(&physical, 8 * MIB, &on_device, 0));
    CHECK(DRIVER(cuMemAddressReserve)(&mapped, 128 * MIB, 0, 0, 0));
    CHECK(DRIVER(cuMemMap)(mapped, 8 * MIB, 0, physical, 0));
    CHECK(DRIVER(cuMemSetAccess)(mapped, 8 * MIB, &access, 1));
    CHECK(DRIVER(cuMemRelease)(physical));
    CHECK(cudaMallocArray(&array, &bytes, 4096, 4096));
    CHECK(cudaMallocHost(&pinned, 64 * MIB));
  }
  spin<<<1, 1, 0, stream>>>(1000);
  CHECK(cudaStreamSynchronize(stream));
  Range range("free");
  CHECK(cudaFree(plain));
  CHECK(cudaFreeAsync(pooled, stream));
  CHECK(cudaFree(managed));
  CHECK(DRIVER(cuMemUnmap)(mapped, 8 * MIB));
  CHECK(cudaFreeArray(array));
  CHECK(cudaFreeHost(pinned));
}

static void rare(cudaStream_t stream) {
  void* block;
  use_variable<<<1, 1, 0, stream>>>();
  cudaMemPool_t pool;
  const cudaMemPoolProps on_host = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeHostNuma}};
  if (!cudaMemPoolCreate(&pool, &on_host)) CHECK(cudaMallocFromPoolAsync(&block, 13 * MIB, pool, stream));
  for (const bool frees_it : {true, false}) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&block, 17 * MIB, stream));
    spin<<<1, 1, 0, stream>>>(1000);
    if (frees_it) CHECK(cudaFreeAsync(block, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph, 0));
    for (int launch = 0; launch < 2; launch++) {
      CHECK(cudaGraphLaunch(replay, stream));
      if (!frees_it) CHECK(cudaFreeAsync(block, stream));
    }
  }
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaMalloc(&block, 19 * MIB));
  CHECK(cudaDeviceReset());
  CHECK(cudaMalloc(&block, 23 * MIB));
}

static void mixed(cudaStream_t stream) {
  void* block;
  CHECK(cudaMalloc(&block, 7 * MIB));
  spin<<<1, 1, 0, stream>>>(1000);
  CHECK(cudaFreeAsync(block, stream));
}

static void steps(const std::string& mode, cudaStream_t stream) {
  void *weights, *scratch, *result;
  std::deque<void*> queue(mode == "queue" ? 64 : 0);
  CHECK(cudaMalloc(&weights, 32 * MIB));
  for (void*& entry : queue) CHECK(cudaMallocAsync(&entry, 4 * MIB, stream));
  Range loop("loop");
  for (int step = 0; step < 40; step++) {
    Range range("step");
    {
      Range range("forward");
      CHECK(cudaMallocAsync(&scratch, 16 * MIB, stream));
      spin<<<132, 256, 0, stream>>>(4000000);
      CHECK(cudaFreeAsync(scratch, stream));
    }
    Range keep("keep");
    CHECK(cudaMallocAsync(&result, 4 * MIB, stream));  // leaks
    if (mode == "queue") queue.push_back(result), result = queue.front(), queue.pop_front();
    if (mode != "leak" && (mode != "cache" || step >= 12)) CHECK(cudaFreeAsync(result, stream));
  }
}

int main(int count, char** arguments) {
  const std::string mode = count > 1 ? arguments[1] : "kinds";
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  if (mode == "kinds") kinds(stream);
  else if (mode == "rare") rare(stream);
  else if (mode == "mixed") mixed(stream);
  else steps(mode, stream);
  CHECK(cudaDeviceSynchronize());
}
