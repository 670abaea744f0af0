// Launches a kernel inside each range name read from standard input, in five ways.
// The grid says which: x is the name's line, and y the way.
#include <nvtx3/nvToolsExt.h>
#include <iostream>
#include <string>

__global__ void probe() {}

int main() {
  nvtxDomainHandle_t domains[] = {nullptr, nvtxDomainCreateA("app"), nvtxDomainCreateA("d@m,[x]/")};
  std::string name;
  for (unsigned line = 1; std::getline(std::cin, name); line++) {
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = name.c_str();
    unsigned way = 1;
    for (nvtxDomainHandle_t domain : domains) {
      nvtxDomainRangePushEx(domain, &event);
      nvtxRangePushA("inner");
      probe<<<dim3(line, way++), 1>>>();
      nvtxRangePop();
      nvtxDomainRangePop(domain);
    }
    for (nvtxDomainHandle_t domain : {domains[0], domains[1]}) {
      nvtxRangeId_t id = nvtxDomainRangeStartEx(domain, &event);
      probe<<<dim3(line, way++), 1>>>();
      nvtxDomainRangeEnd(domain, id);
    }
  }
  return cudaDeviceSynchronize();
}
