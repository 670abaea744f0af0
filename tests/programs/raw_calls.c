/* The calls of annotated/raw.rs, through NVIDIA's headers. */
#include <nvtx3/nvToolsExtCounters.h>
#include <stdio.h>

int main(void) {
    int enabled = nvtxDomainIsEnabled(NULL);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("raw");
    int push = nvtxRangePushA("step");
    int pop = nvtxRangePop();
    int range = (int)nvtxRangeStartA("span");
    nvtxCounterSampleInt64(domain, 3, 4);
    int unfilled = nvtxRangePushPayload(domain, NULL, 0);
    printf("results %d %zu %d %d %d %d %zu\n", enabled, (size_t)domain, push, pop, range, unfilled,
           sizeof(nvtxEventAttributes_t));
    return 0;
}
