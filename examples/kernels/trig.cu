extern "C" __global__ void trig(double* a) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = cos(a[i]) + pow((double)i, 0.6) + tan(a[i]);
}
