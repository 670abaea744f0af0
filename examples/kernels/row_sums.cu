// Each thread sums a row of a square matrix.

// The matrix is stored by rows, so neighbouring threads read addresses a whole row apart.
extern "C" __global__ void row_sums(const float* matrix, float* sums, int size) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < size; column++)
    sum += matrix[row * size + column];
  sums[row] = sum;
}

// The matrix is stored by columns, so neighbouring threads read neighbouring addresses.
extern "C" __global__ void row_sums_fixed(const float* matrix, float* sums, int size) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < size; column++)
    sum += matrix[column * size + row];
  sums[row] = sum;
}
