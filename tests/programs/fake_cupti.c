// Stands in for both CUDA's driver and CUPTI, where there is no GPU. It replays the records in the file that
// RECORDS names, which bare_cupti.c wrote on a real GPU, and aborts on a call that the real ones forbid.
// FAULT is one of: no-device, taken, mismatch, unfinished, dropped, incomplete, fatal, queue-full.
// API_VERSION is the release of CUPTI that it claims to be.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void (*callback)(void*, uint32_t, uint32_t, const void*);
static void (*request)(unsigned char**, size_t*, size_t*);
static void (*complete)(void*, uint32_t, unsigned char*, size_t, size_t);
static uint64_t (*their_clock)(void);
static uint64_t wanted, enabled;
static int initialized, subscribed, exit_callback, in_exit_callback, synchronized, dropped, hears_errors, all_syncs = 1;
static size_t sizes[64];
static char* call_names[2][2048];

static int fault(const char* name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }
static uint64_t now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000ull + t.tv_nsec; }

int cuInit(unsigned flags) { return fault("no-device") ? 100 : (initialized = 1, 0); }
int cuGetErrorName(int error, const char** name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { snprintf(name, size, "Replayed GPU"); return 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { for (int i = 0; i < 16; i++) uuid[i] = i * 17; return 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) { assert(attribute == 16); *value = 132; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { *active = 1; return 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { *context = &initialized; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxGetCurrent(void** context) { *context = NULL; return 0; }
int cuCtxPushCurrent_v2(void* context) { return 0; }
int cuCtxPopCurrent_v2(void** context) { return 0; }
int cuCtxSynchronize(void) { synchronized = 1; return 0; }
int cuProfilerStart(void) { puts("cuProfilerStart"); return fflush(stdout); }
int cuProfilerStop(void) { puts("cuProfilerStop"); return fflush(stdout); }
int cuDriverGetVersion(int* version) {
  *version = 13000;
  for (uint32_t site = 0; site < 2 && exit_callback; site++) { in_exit_callback = site; callback(NULL, 1, 2, &site); }
  return in_exit_callback = 0;
}

int cuptiGetVersion(uint32_t* version) { assert(initialized); *version = atoi(getenv("API_VERSION") ?: "130001"); return 0; }
int cuptiGetResultString(int result, const char** name) { *name = "CUPTI_ERROR_NOT_INITIALIZED"; return 0; }
int cuptiSubscribe(void** handle, void* function, void* user) {
  assert(initialized);
  if (subscribed || fault("taken")) return 39;
  if (fault("mismatch")) return 15;
  callback = function, subscribed = 1;
  return 0;
}
int cuptiUnsubscribe(void* handle) { assert(subscribed); return subscribed = exit_callback = 0; }
int cuptiEnableCallback(uint32_t on, void* handle, uint32_t domain, uint32_t id) {
  exit_callback |= domain == 1 && id == 2;
  hears_errors |= domain == 6 && id == 1;
  return 0;
}
int cuptiFinalize(void) {
  assert(in_exit_callback && !enabled);
  FILE* tally = getenv("FINALIZED") ? fopen(getenv("FINALIZED"), "a") : NULL;
  if (tally) fputc('.', tally), fclose(tally);
  their_clock = NULL;
  return cuptiUnsubscribe(NULL);
}
int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char** name) { *name = call_names[domain - 1][id]; return !*name; }
int cuptiSetThreadIdType(int type) { assert(type == 1 && !enabled); return 0; }
int cuptiGetStreamIdEx(void* context, void* stream, uint8_t per_thread, uint32_t* id) { abort(); }
int cuptiGetGraphNodeId(void* node, uint64_t* id) { *id = (uintptr_t)node; return 0; }
int cuptiActivityConfigureUnifiedMemoryCounter(void* counters, uint32_t count) { return 0; }
int cuptiActivityRegisterTimestampCallback(void* function) { assert(!enabled); their_clock = function; return 0; }
int cuptiActivityRegisterCallbacks(void* first, void* second) { request = first, complete = second; return 0; }
int cuptiActivitySetAttribute(int attribute, size_t* size, void* value) { return 0; }
int cuptiActivityEnable(int kind) { assert(subscribed && their_clock && request); wanted |= enabled |= 1ull << kind; synchronized = 0; return 0; }
int cuptiActivityDisable(int kind) { enabled &= ~(1ull << kind); return 0; }
int cuptiActivityEnableAllSyncRecords(uint8_t on) { all_syncs = on; return 0; }
int cuptiActivityGetNumDroppedRecords(void* context, uint32_t stream, size_t* count) { *count = dropped; return dropped = 0; }

int cuptiActivityGetNextRecord(unsigned char* buffer, size_t valid, unsigned char** record) {
  *record = *record ? *record + sizes[**record] : buffer;
  return *record >= buffer + valid ? 12 : fault("incomplete") && **record == 10 ? 21 : 0;
}

// Moves the recorded times, which are nanoseconds, onto the client's clock.
int cuptiActivityFlushAll(uint32_t forced) {
  assert(synchronized);
  if (fault("fatal")) {
    if (hears_errors) callback(NULL, 6, 1, &(struct { int result; char* message; }){8, "Out of device memory."});
    return subscribed = wanted = 0;
  }
  const uint64_t start = their_clock(), start_ns = now();
  while (now() - start_ns < 20000000) {}
  const double scale = (double)(their_clock() - start) / (now() - start_ns);
  unsigned char* buffer = NULL;
  size_t size, most, used = 0, kernels = 0;
  request(&buffer, &size, &most);
  assert(buffer && (uintptr_t)buffer % 8 == 0);
  FILE* file = fopen(getenv("RECORDS"), "r");
  char hex[1024], name[256];
  for (uint64_t first = 0; fscanf(file, "%1023s %255s", hex, name) == 2;) {
    unsigned char* record = buffer + used;
    for (size_t i = 0; hex[2 * i]; i++) sscanf(hex + 2 * i, "%2hhx", record + i);
    const int kind = record[0], call = kind == 4 || kind == 5;
    uint64_t* times = (uint64_t*)(record + (call || kind == 38 ? 8 : kind == 17 ? 24 : 16));
    if (!first) first = times[0] - 1000000000;
    for (int i = 0; i < 2; i++) times[i] = start + (times[i] - first) * scale;
    if (call && !call_names[kind - 4][*(uint32_t*)(record + 4)]) call_names[kind - 4][*(uint32_t*)(record + 4)] = strdup(name);
    if (kind == 10) { static char kernel[256]; *(char**)(record + 104) = strcpy(kernel, name); kernels++; }
    if (kind == 10 && fault("unfinished") && kernels > 2) times[1] = kernels == 3 ? 0 : times[0] - 1;
    if (kind == 17 && fault("queue-full") && wanted >> kind & 1) *(uint32_t*)(record + 4) = 6 << 16, *(void**)(record + 48) = malloc(12);
    sizes[kind] = strlen(hex) / 2;
    const int not_ready = kind == 38 && sizes[kind] > 48 && *(uint32_t*)(record + 48) == 600;
    if (wanted >> kind & 1 && (all_syncs || !not_ready)) used += sizes[kind];
  }
  fclose(file);
  wanted = 0, dropped = fault("dropped") ? 7 : 0;
  complete(NULL, 0, buffer, size, used);
  return 0;
}
