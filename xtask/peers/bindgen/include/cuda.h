/* The handle types that NVTX's naming calls take, so that no CUDA toolkit is needed. */
typedef int CUdevice;
typedef void *CUcontext;
typedef void *CUstream;
typedef void *CUevent;
