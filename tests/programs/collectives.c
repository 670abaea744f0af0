// Annotates as NCCL does: static schemas with ids of its own, an enum, and a payload on a push or on a pop.
// With an argument, it also sends what the recorder cannot keep.

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <stdint.h>

#define ID(number) (NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + (number))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static nvtxDomainHandle_t domain;

static uint64_t schema(const nvtxPayloadSchemaEntry_t *entries, size_t count, size_t size, uint64_t id) {
  const nvtxPayloadSchemaAttr_t attributes = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                   (id ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0),
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries,
      .numEntries = count,
      .payloadStaticSize = size,
      .schemaId = id};
  return nvtxPayloadSchemaRegister(domain, &attributes);
}

static void push(const char *name, const nvtxPayloadData_t *data) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, name);
  if (data) {
    event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    event.reserved0 = 1;
    event.payload.ullValue = (uintptr_t)data;
  }
  nvtxDomainRangePushEx(domain, &event);
}

static void reduce(void) {
  const nvtxPayloadEnum_t operations[] = {{"Sum", 0, 0}, {"Max", 2, 0}};
  const nvtxPayloadEnumAttr_t operation = {
      .fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                   NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE | NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID,
      .entries = operations,
      .numEntries = COUNT(operations),
      .sizeOfEnum = sizeof(int),
      .schemaId = ID(11)};
  nvtxPayloadEnumRegister(domain, &operation);

  struct call { uint64_t communicator; size_t bytes; int operation; };
  const nvtxPayloadSchemaEntry_t fields[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = "NCCL communicator ID"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_SIZE, .name = "Message size [bytes]", .offset = offsetof(struct call, bytes)},
      {.type = ID(11), .name = "Reduction operation", .offset = offsetof(struct call, operation)}};
  schema(fields, COUNT(fields), sizeof(struct call), ID(5));
  for (size_t bytes = 1024; bytes <= 4096; bytes *= 2) {
    const struct call call = {UINT64_MAX, bytes, 2};
    push("ncclAllReduce", &(nvtxPayloadData_t){ID(5), sizeof call, &call});
    nvtxDomainRangePop(domain);
  }
}

// These fields have no offsets, and an empty entry ends them.
static void start(void) {
  const struct { int8_t rank; double share; int16_t hidden; float scale; } call = {-3, 0.5, 9, 2};
  const nvtxPayloadSchemaEntry_t fields[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT8, .name = "a \"rank\"\n"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, .name = "share"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT16, .name = "hidden", .flags = NVTX_PAYLOAD_ENTRY_FLAG_HIDE},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_FLOAT},
      {0}};
  push("ncclCommInitRank", NULL);
  nvtxRangePopPayload(domain, &(nvtxPayloadData_t){schema(fields, 0, sizeof call, 0), sizeof call, &call}, 1);
}

static void send_the_unreadable(void) {
  struct call { int first; char text[4]; int after_text; int last; int past_the_size; };
  const struct call call = {1, "abc", 2, 3, 4};
  const nvtxPayloadSchemaEntry_t fields[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "first"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .name = "text", .arrayOrUnionDetail = 4},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "after_text"},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "last", .offset = offsetof(struct call, last)},
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "past_the_size"}};
  const uint64_t id = schema(fields, COUNT(fields), sizeof call, 0);
  push("in part", &(nvtxPayloadData_t){id, offsetof(struct call, past_the_size), &call});
  nvtxDomainRangePop(domain);
  const nvtxPayloadData_t unreadable[] = {{ID(99), sizeof call, &call}, {id, sizeof call, NULL}};
  for (size_t index = 0; index < COUNT(unreadable); index++) {
    push("not at all", &unreadable[index]);
    nvtxDomainRangePop(domain);
  }
}

int main(int count, char **arguments) {
  (void)arguments;
  domain = nvtxDomainCreateA("NCCL");
  start();
  reduce();
  if (count > 1) send_the_unreadable();
}
