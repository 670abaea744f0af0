// Waits once in each of the four ways that CUPTI tells apart, and polls an event that is not ready.
#include <cuda_runtime.h>

__global__ void spin(long cycles) { long start = clock64(); while (clock64() - start < cycles) {} }

int main() {
  cudaStream_t producer, consumer;
  cudaEvent_t produced;
  cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&produced, cudaEventDisableTiming);

  spin<<<1, 1, 0, producer>>>(200000000);  // About a tenth of a second.
  cudaEventRecord(produced, producer);
  cudaStreamWaitEvent(consumer, produced);
  spin<<<1, 1, 0, consumer>>>(1000000);
  for (int i = 0; i < 3; i++) cudaEventQuery(produced);
  cudaEventSynchronize(produced);
  cudaStreamSynchronize(consumer);
  return cudaDeviceSynchronize();
}
