// Waits on the GPU's own nanosecond timer.
__device__ unsigned long long now() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

extern "C" __global__ void spin(unsigned long long ns) {
  const unsigned long long start = now();
  while (now() - start < ns) {}
}
