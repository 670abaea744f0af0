/* As cuda.h, for the runtime API. */
typedef void *cudaStream_t;
typedef void *cudaEvent_t;
