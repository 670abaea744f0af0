// Ranges of each kind that NVIDIA's C headers offer, on two threads.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>

static void* work(void* domain) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered<f32, [u8; 4]>");
  for (int step = 0; step < 100; step++) {
    char name[32];
    snprintf(name, sizeof name, "batch %d, \"µs\"", step % 3);
    nvtxRangePushA(name);
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePushW(L"wide");
    nvtxRangePop();
    nvtxDomainRangePop(domain);
    nvtxRangePop();
  }
  return NULL;
}

int main(void) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxRangeId_t whole = nvtxRangeStartA("started");
  pthread_t other;
  pthread_create(&other, NULL, work, domain);
  work(domain);
  pthread_join(other, NULL);
  nvtxRangeEnd(whole);
  puts("output");
  fputs("complaint\n", stderr);
}
