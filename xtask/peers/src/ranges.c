/* The cheapest named, coloured range that NVIDIA's headers offer: a registered string, with its
 * attributes built once. */
#include <nvtx3/nvToolsExt.h>

void c_ranges(uint64_t count) {
    static nvtxDomainHandle_t domain;
    static nvtxEventAttributes_t attributes;
    if (attributes.version == 0) {
        domain = nvtxDomainCreateA("c");
        attributes.version = NVTX_VERSION;
        attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
        attributes.colorType = NVTX_COLOR_ARGB;
        attributes.color = 0xff76b900;
        attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes.message.registered = nvtxDomainRegisterStringA(domain, "step");
    }
    for (uint64_t i = 0; i < count; i++) {
        nvtxDomainRangePushEx(domain, &attributes);
        __asm__ volatile("" ::: "memory");
        nvtxDomainRangePop(domain);
    }
}
