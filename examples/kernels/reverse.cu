// Reverses 256 numbers through shared memory.

extern "C" __global__ void reverse(int* numbers) {
  __shared__ int staged[256];
  staged[threadIdx.x] = numbers[threadIdx.x];
  numbers[threadIdx.x] = staged[255 - threadIdx.x];
}

extern "C" __global__ void reverse_fixed(int* numbers) {
  __shared__ int staged[256];
  staged[threadIdx.x] = numbers[threadIdx.x];
  __syncthreads();
  numbers[threadIdx.x] = staged[255 - threadIdx.x];
}
