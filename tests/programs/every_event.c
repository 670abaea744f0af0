/* Emits one of each kind of NVTX event, on two threads, for the Nsight Systems importer's tests. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxDomainHandle_t io;
static nvtxRangeId_t request;

static nvtxEventAttributes_t event(const char* name) {
  return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                 .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                 .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                 .message.ascii = name};
}

#define MARK_WITH(TYPE, FIELD, VALUE)                \
  do {                                               \
    nvtxEventAttributes_t mark = event(#TYPE);       \
    mark.payloadType = NVTX_PAYLOAD_TYPE_##TYPE;     \
    mark.payload.FIELD = VALUE;                      \
    nvtxMarkEx(&mark);                               \
  } while (0)

static void* worker(void* unused) {
  nvtxNameOsThreadA(syscall(SYS_gettid), "a worker with a long name");
  nvtxRangePushA("work");
  nvtxDomainRangeEnd(io, request);
  nvtxRangePop();
  return unused;
}

static void counters(void) {
  nvtxCounterAttr_t counter = {.structSize = sizeof counter, .name = "queue depth"};
  counter.schemaId = NVTX_PAYLOAD_ENTRY_TYPE_INT64;
  const uint64_t depth = nvtxCounterRegister(io, &counter);
  counter.name = "untyped";
  counter.schemaId = 0;
  nvtxCounterSampleInt64(io, nvtxCounterRegister(io, &counter), 9);
  counter.name = "loss";
  counter.schemaId = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE;
  const uint64_t loss = nvtxCounterRegister(NULL, &counter);
  for (int step = 1; step <= 3; step++) {
    nvtxCounterSampleInt64(io, depth, -step);
    nvtxCounterSampleFloat64(NULL, loss, step / 4.0);
  }

  const struct shape { int32_t rows; double fill; } shape = {7, 0.5};
  const nvtxPayloadSchemaEntry_t fields[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT32, .name = "rows"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, .name = "fill", .offset = offsetof(struct shape, fill)}};
  const nvtxPayloadSchemaAttr_t schema = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = fields,
      .numEntries = 2,
      .payloadStaticSize = sizeof shape};
  counter.name = "table";
  counter.schemaId = nvtxPayloadSchemaRegister(io, &schema);
  nvtxCounterSample(io, nvtxCounterRegister(io, &counter), &shape, sizeof shape);

  const nvtxPayloadData_t data = {counter.schemaId, sizeof shape, &shape};
  nvtxEventAttributes_t mark = event("fields");
  mark.payloadType = NVTX_PAYLOAD_TYPE_EXT;
  mark.reserved0 = 1;
  mark.payload.ullValue = (uintptr_t)&data;
  nvtxDomainMarkEx(io, &mark);
}

int main(void) {
  io = nvtxDomainCreateA("io");
  nvtxRangePushA("outer \xce\xbb");

  nvtxEventAttributes_t read = event(NULL);
  read.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  read.message.registered = nvtxDomainRegisterStringA(io, "read");
  read.category = 3;
  read.colorType = NVTX_COLOR_ARGB;
  read.color = 0xff336699;
  read.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
  read.payload.ullValue = 4096;
  nvtxDomainRangePushEx(io, &read);
  nvtxDomainRangePop(io);
  nvtxDomainNameCategoryA(io, 3, "disk");

  nvtxEventAttributes_t unnamed = event("in an unnamed category");
  unnamed.category = 3;
  nvtxMarkEx(&unnamed);
  MARK_WITH(UNSIGNED_INT64, ullValue, UINT64_MAX);
  MARK_WITH(INT64, llValue, -5);
  MARK_WITH(DOUBLE, dValue, 2.5);
  MARK_WITH(UNSIGNED_INT32, uiValue, UINT32_MAX);
  MARK_WITH(INT32, iValue, -6);
  MARK_WITH(FLOAT, fValue, 0.25f);

  nvtxResourceAttributes_t resource = {.version = NVTX_VERSION,
                                       .size = NVTX_RESOURCE_ATTRIB_STRUCT_SIZE,
                                       .identifierType = NVTX_RESOURCE_TYPE_GENERIC_HANDLE,
                                       .identifier.ullValue = 42,
                                       .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                       .message.ascii = "a handle"};
  nvtxDomainResourceCreate(io, &resource);

  const nvtxEventAttributes_t span = event("request");
  request = nvtxDomainRangeStartEx(io, &span);
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  counters();
  nvtxRangePop();

  nvtxRangePushA("never popped");
  nvtxRangeStartA("never ended");
  usleep(20000);
  nvtxMarkA("last");
}
