// Keeps the GPU busy with 5 ms kernels for three seconds, prints how many have finished, and dies of SIGKILL.
#include <nvtx3/nvToolsExt.h>
#include <csignal>
#include <cstdio>

__global__ void spin(unsigned long long ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns);
}

int main() {
  cudaEvent_t done[2];
  for (auto& event : done) cudaEventCreate(&event);
  nvtxRangePushA("doomed");
  const int kernels = 600;
  for (int i = 0; i <= kernels; i++) {
    spin<<<1, 1>>>(5000000);
    cudaEventRecord(done[i % 2]);
    if (i > 0) cudaEventSynchronize(done[1 - i % 2]);
  }
  printf("%d\n", kernels);
  fflush(stdout);
  raise(SIGKILL);
}
