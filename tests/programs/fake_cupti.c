// Stands in for both CUDA's driver and CUPTI, where there is no GPU. It replays the records in the file that
// RECORDS names, which bare_cupti.c wrote on a real GPU, and aborts on a call that the real ones forbid.
// Its callbacks are made when the program first waits for the GPU, and its records when they are flushed.
// FAULT is one of: no-device, taken, mismatch, unfinished, dropped, incomplete, fatal, queue-full, no-managed, old-gpu.
// API_VERSION is the release of CUPTI that it claims to be.
// Without RECORDS it replays nothing, and makes the callbacks and records of the few calls at the end of this file.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void (*callback)(void*, uint32_t, uint32_t, const void*);
static void (*request)(unsigned char**, size_t*, size_t*);
static void (*complete)(void*, uint32_t, unsigned char*, size_t, size_t);
static uint64_t (*their_clock)(void);
static uint64_t wanted, enabled;
static _Thread_local int in_exit_callback, in_resource_callback;
static int initialized, subscribed, is_pinned, is_capturing, has_failed, synchronized, dropped, hears_errors, all_syncs = 1;
static int called_back, counts_managed;
static size_t sizes[64];
static char* call_names[2][2048];
static char listening[4][2048], left_out[2][2048];

static void name_live_calls(void);
static int flush_live_records(int forced);
static void call_back(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, int result);

// What bare_cupti.c writes of a callback.
struct callback { uint32_t kind, domain, id, site, correlation, stream; uint64_t node, original; };

// Reads the next line of RECORDS, and returns the size of its record, or 0 at the end.
static size_t read_record(FILE* file, unsigned char* record, char* name) {
  char hex[1024];
  if (fscanf(file, "%1023s %255s", hex, name) != 2) return 0;
  for (size_t i = 0; hex[2 * i]; i++) sscanf(hex + 2 * i, "%2hhx", record + i);
  return strlen(hex) / 2;
}

static void read_call_names(void) {
  static int done;
  if (done++) return;
  if (!getenv("RECORDS")) return name_live_calls();
  FILE* file = fopen(getenv("RECORDS"), "r");
  char name[256];
  for (uint32_t record[128]; read_record(file, (unsigned char*)record, name);) {
    const int is_call = record[0] == 4 || record[0] == 5, is_callback = record[0] == 0 && record[1] < 3;
    char** known = is_call ? &call_names[record[0] - 4][record[1]] : is_callback ? &call_names[record[1] - 1][record[2]] : NULL;
    if (known && !*known) *known = strdup(name);
  }
  fclose(file);
}

// The function that every replayed call queues in a stream.
void queued_function(void* data) {}

// The handle of a stream, a node or a graph is its number. A graph's is in place of the stream.
static void make_callbacks(void) {
  FILE* file = fopen(getenv("RECORDS"), "r");
  char name[256];
  uint64_t known_graphs = 0;
  for (union { struct callback line; unsigned char bytes[512]; } record; read_record(file, record.bytes, name);) {
    const struct callback line = record.line;
    if (line.kind != 0 || !listening[line.domain][line.id]) continue;
    uint64_t graph[7] = {0, 0, line.node, line.original}, resource[3] = {0, 0, (uintptr_t)graph};
    uint64_t success = 0, parameters[2] = {line.stream, (uintptr_t)queued_function};
    const uint64_t handle = line.stream, is_timing_whole = enabled >> 51 & 1;
    if (strstr(name, "GraphInstantiate")) parameters[0] = (uintptr_t)&handle, known_graphs |= (line.site && is_timing_whole) << handle;
    if (strstr(name, "GraphLaunch") && line.site && is_timing_whole) assert(known_graphs >> handle & 1);
    uint64_t call[9] = {line.site, 0, (uintptr_t)parameters, (uintptr_t)&success, 0, 1, 0, 0, line.correlation};
    callback(NULL, line.domain, line.id, line.domain == 3 ? resource : call);
  }
  fclose(file);
}

static int fault(const char* name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }
static uint64_t now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000ull + t.tv_nsec; }

int cuInit(unsigned flags) {
  if (fault("no-device")) return 100;
  const char* tool = initialized++ || getenv("RECORDS") ? NULL : getenv("CUDA_INJECTION64_PATH");
  if (tool) ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
  // The program's context is made.
  if (tool && subscribed && listening[3][1]) in_resource_callback = 1, callback(NULL, 3, 1, &(void*){&initialized}), in_resource_callback = 0;
  return 0;
}
int cuGetErrorName(int error, const char** name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int cuDeviceGetCount(int* count) { assert(!in_resource_callback); *count = 1; return 0; }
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
int cuCtxSynchronize(void) { assert(!is_capturing); if (enabled && getenv("RECORDS") && !called_back++) make_callbacks(); synchronized = 1; return has_failed; }
int cuProfilerStart(void) { puts("cuProfilerStart"); return fflush(stdout); }
int cuProfilerStop(void) { puts("cuProfilerStop"); return fflush(stdout); }
int cuDriverGetVersion(int* version) {
  *version = 13000;
  for (uint32_t site = 0; site < 2; site++) call_back(1, 2, site, 0, 0);
  return 0;
}

int cuptiGetVersion(uint32_t* version) { assert(initialized); *version = atoi(getenv("API_VERSION") ?: "130001"); return 0; }
int cuptiGetResultString(int result, const char** name) { *name = "CUPTI_ERROR_NOT_INITIALIZED"; return 0; }
int cuptiSubscribe(void** handle, void* function, void* user) {
  assert(initialized);
  if (subscribed || fault("taken")) return 39;
  if (fault("mismatch")) return 15;
  callback = function, subscribed = 1;
  memset(listening, 0, sizeof listening);
  return 0;
}
// The real one can crash another thread.
int cuptiUnsubscribe(void* handle) { abort(); }
int cuptiEnableCallback(uint32_t on, void* handle, uint32_t domain, uint32_t id) {
  hears_errors |= domain == 6 && id == 1;
  if (domain < 4) listening[domain][id] = on;
  return 0;
}
int cuptiEnableDomain(uint32_t on, void* handle, uint32_t domain) { memset(listening[domain], on, sizeof *listening); return 0; }
int cuptiComputeCapabilitySupported(int major, int minor, int* support) { *support = 1; return 0; }
int cuptiDeviceSupported(int device, int* support) { *support = !fault("old-gpu"); return 0; }
int cuptiActivityFlushPeriod(uint32_t ms) { return 0; }
int cuptiFinalize(void) {
  assert(in_exit_callback && !enabled);
  FILE* tally = getenv("FINALIZED") ? fopen(getenv("FINALIZED"), "a") : NULL;
  if (tally) fputc('.', tally), fclose(tally);
  their_clock = NULL, counts_managed = 0;
  return subscribed = 0;
}
int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char** name) {
  read_call_names();
  *name = call_names[domain - 1][id];
  return !*name;
}
int cuptiSetThreadIdType(int type) { assert(type == 1 && !enabled); return 0; }
int cuptiGetStreamIdEx(void* context, void* stream, uint8_t per_thread, uint32_t* id) { assert(context); *id = (uintptr_t)stream; return 0; }
int cuptiGetContextId(void* context, uint32_t* id) { *id = 1; return 0; }
int cuptiGetGraphNodeId(void* node, uint64_t* id) { *id = (uintptr_t)node; return 0; }
int cuptiActivityConfigureUnifiedMemoryCounter(void* counters, uint32_t count) { return fault("no-managed") ? 28 : (counts_managed = 1, 0); }
int cuptiActivityRegisterTimestampCallback(void* function) { assert(!enabled); their_clock = function; return 0; }
int cuptiActivityRegisterCallbacks(void* first, void* second) { request = first, complete = second; return called_back = 0; }
int cuptiActivitySetAttribute(int attribute, size_t* size, uint8_t* value) { is_pinned |= attribute == 8 && *value; return 0; }
int cuptiActivityEnable(int kind) {
  assert(subscribed && their_clock && request && (kind != 25 || counts_managed));
  // CUPTI 12 lacks the switch for timing events, and so is never asked for them.
  if (kind == 36 && atoi(getenv("API_VERSION") ?: "130001") < 130000) return 0;
  if (kind == 4 || kind == 5) memset(left_out[kind - 4], 0, sizeof *left_out);
  wanted |= enabled |= 1ull << kind, synchronized = 0;
  // Before 12.8, event records come with synchronisations.
  if (kind == 38 && atoi(getenv("API_VERSION") ?: "130001") < 26) wanted |= 1ull << 36;
  return 0;
}
int cuptiActivityEnableDriverApi(uint32_t id, uint8_t on) { left_out[0][id] = !on; return 0; }
int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t on) { left_out[1][id] = !on; return 0; }
int cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t on) { assert(!on); return 0; }
int cuptiActivityDisable(int kind) { enabled &= ~(1ull << kind); return 0; }
int cuptiActivityEnableAllSyncRecords(uint8_t on) { all_syncs = on; return 0; }
int cuptiActivityGetNumDroppedRecords(void* context, uint32_t stream, size_t* count) { *count = dropped; return dropped = 0; }

int cuptiActivityGetNextRecord(unsigned char* buffer, size_t valid, unsigned char** record) {
  *record = *record ? *record + sizes[**record] : buffer;
  return *record >= buffer + valid ? 12 : fault("incomplete") && **record == 10 ? 21 : 0;
}

// Moves the recorded times, which are nanoseconds, onto the client's clock.
int cuptiActivityFlushAll(uint32_t forced) {
  if (!getenv("RECORDS")) return flush_live_records(forced);
  assert(synchronized);
  if (!wanted) return 0;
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
  static char kernel_names[64][256];
  char name[256];
  _Alignas(8) unsigned char record[512];
  for (uint64_t first = 0, length; (length = read_record(file, record, name));) {
    const int kind = record[0], call = kind == 4 || kind == 5, is_timed = kind != 0 && kind != 36;
    const int times_at = call || kind == 38 || kind == 48 || kind == 51 ? 8 : kind == 54 ? 48 : kind == 17 ? 24 : kind == 58 ? 32 : kind == 56 ? 40 : kind == 49 ? 32 : kind == 50 ? 56 : 16;
    uint64_t* times = (uint64_t*)(record + times_at);
    if (!first && is_timed) first = times[0] - 1000000000;
    for (int i = 0; i < (kind == 49 || kind == 50 ? 1 : 2) && is_timed; i++) if (times[i]) times[i] = start + (times[i] - first) * scale;
    if (call && left_out[kind - 4][*(uint32_t*)(record + 4)]) continue;
    if (kind == 10) *(char**)(record + 104) = strcpy(kernel_names[kernels++ % 64], name);
    if (kind == 10 && fault("unfinished") && kernels > 2) times[1] = kernels == 3 ? 0 : times[0] - 1;
    if (kind == 17 && fault("queue-full") && wanted >> kind & 1) *(uint32_t*)(record + 4) = 6 << 16, *(void**)(record + 48) = malloc(12);
    sizes[kind] = length;
    const int not_ready = kind == 38 && sizes[kind] > 48 && *(uint32_t*)(record + 48) == 600;
    if (!(wanted >> kind & 1) || (not_ready && !all_syncs)) continue;
    if (used + length > size) complete(NULL, 0, buffer, size, used), request(&buffer, &size, &most), used = 0;
    memcpy(buffer + used, record, length);
    used += length;
  }
  fclose(file);
  wanted = 0, dropped = fault("dropped") ? 7 : 0;
  complete(NULL, 0, buffer, size, used);
  return 0;
}

// The calls that are made live. Their ids are this file's own. Their buffers behave as the real ones were seen to: work
// is marked unfinished until a flush, which times it up to the first in each buffer that still runs, and buffers come
// back in order.
enum { DRIVER = 1, RUNTIME = 2, ALLOCATE = 10, FILL, LAUNCH, WAIT, BEGIN_CAPTURE, END_CAPTURE, UPLOAD, LAUNCH_GRAPH, FREE_ASYNC, ASSERT_FAILED = 710 };
static const uint32_t UNFINISHED = 1u << 31;
struct live_call { uint32_t kind, id; uint64_t start, end; uint32_t process, thread, correlation, result; };
struct live_memset { uint32_t kind, value; uint64_t bytes, start, end; uint32_t device, context, stream, correlation; uint64_t rest[5]; };
struct live_copy { uint32_t kind; uint8_t direction, from, to, flags; uint64_t bytes, start, end; uint32_t device, context, stream, correlation; uint64_t rest[6]; };
struct live_kernel { uint32_t kind, a[3]; uint64_t start, end, ends; uint32_t device, context, stream, b[10], correlation, c[2]; const char* name; uint64_t rest[13]; };

static pthread_mutex_t live_lock = PTHREAD_MUTEX_INITIALIZER;
static struct { unsigned char* start; size_t size, used; } lent[1 << 16];
static size_t first_lent, lent_count;
static _Atomic uint32_t last_correlation;
static _Thread_local uint8_t source_kind;

static void name_live_calls(void) {
  call_names[0][ALLOCATE] = "cuMemAlloc_v2", call_names[0][FILL] = "cuMemsetD8_v2", call_names[1][FILL] = "cudaMemset_v3020";
  call_names[0][LAUNCH] = "cuLaunchKernel", call_names[0][WAIT] = "cuStreamSynchronize", call_names[1][WAIT] = "cudaStreamSynchronize_v3020";
  call_names[0][BEGIN_CAPTURE] = "cuStreamBeginCapture_v2", call_names[0][END_CAPTURE] = "cuStreamEndCapture";
  call_names[0][LAUNCH_GRAPH] = "cuGraphLaunch";
  call_names[0][UPLOAD] = "cuMemcpyHtoDAsync_v2";
  call_names[0][FREE_ASYNC] = "cuMemFreeAsync";
}

// Returns whether nothing in the buffer is left unfinished.
static int time_work(unsigned char* buffer, size_t used, int forced) {
  for (unsigned char* record = buffer; record < buffer + used; record += sizes[*record]) {
    struct live_kernel* kernel = (struct live_kernel*)record;
    if (!(kernel->kind & UNFINISHED)) continue;
    const int is_known = kernel->ends && (is_pinned || !has_failed);
    if (!is_known && !forced) return 0;
    if (is_known) kernel->start = kernel->ends - 1, kernel->end = kernel->ends;
    __atomic_store_n(&kernel->kind, 10, __ATOMIC_RELEASE);
  }
  return 1;
}

// SLOW_FLUSH names a file. It is made when a flush begins, and the flush lasts until it is gone.
static int flush_live_records(int forced) {
  const char* slow = forced ? NULL : getenv("SLOW_FLUSH");
  if (slow) for (fclose(fopen(slow, "w")); !access(slow, F_OK);) usleep(1000);
  pthread_mutex_lock(&live_lock);
  if (fault("dropped") && first_lent < lent_count) dropped = 7;
  for (size_t i = first_lent; i < lent_count; i++) {
    if (time_work(lent[i].start, lent[i].used, forced) && i == first_lent) complete(NULL, 0, lent[i].start, lent[i].size, lent[i].used), first_lent++;
  }
  return pthread_mutex_unlock(&live_lock);
}

static void add_record(const void* record, size_t size) {
  const uint32_t kind = *(const uint32_t*)record;
  if (!(enabled >> (kind & ~UNFINISHED) & 1)) return;
  pthread_mutex_lock(&live_lock);
  if (first_lent == lent_count || lent[lent_count - 1].used + size > lent[lent_count - 1].size) {
    assert(lent_count < sizeof lent / sizeof *lent);
    request(&lent[lent_count].start, &lent[lent_count].size, &(size_t){0}), lent_count++;
  }
  unsigned char* place = lent[lent_count - 1].start + lent[lent_count - 1].used;
  lent[lent_count - 1].used += sizes[kind & ~UNFINISHED] = size;
  memcpy(place + 4, (const char*)record + 4, size - 4);
  __atomic_store_n((uint32_t*)place, kind, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&live_lock);
}

static void call_back(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, int result) {
  in_exit_callback = site;
  if (subscribed && listening[domain][id]) callback(NULL, domain, id, (uint64_t[9]){site, [3] = (uintptr_t)&result, [8] = correlation});
  in_exit_callback = 0;
}

// As in CUDA, the runtime's call makes the driver's with the same correlation id, and only the outer one has a record.
static int make_live_call(uint32_t domain, uint32_t id, const char* kernel, uint32_t stream) {
  const uint32_t correlation = ++last_correlation, is_recorded = enabled != 0;
  const int result = id == WAIT ? has_failed : 0;
  const uint64_t start = is_recorded ? their_clock() : 0;
  for (uint32_t inner = domain; inner >= DRIVER; inner--) call_back(inner, id, 0, correlation, 0);
  const uint64_t submitted = is_recorded ? their_clock() : 0;
  for (uint32_t outer = DRIVER; outer <= domain; outer++) call_back(outer, id, 1, correlation, result);
  if (!is_recorded) return result;
  const uint64_t end = their_clock();
  if (kernel) {
    if (!strcmp(kernel, "fails")) has_failed = ASSERT_FAILED;
    const uint64_t ends = has_failed || !strcmp(kernel, "endless") ? 0 : end + 1;
    add_record(&(struct live_kernel){10 | UNFINISHED, .ends = ends, .stream = stream, .correlation = correlation, .name = kernel}, sizeof(struct live_kernel));
  }
  add_record(&(struct live_call){3 + domain, id, start, end, getpid(), gettid(), correlation, result}, sizeof(struct live_call));
  if (id == FILL) add_record(&(struct live_memset){2, 0, 1, submitted, end + 1, 0, 1, 7, correlation}, sizeof(struct live_memset));
  if (id == UPLOAD) add_record(&(struct live_copy){1, 1, source_kind, 3, 0, 1, submitted, end + 1, 0, 1, 7, correlation}, sizeof(struct live_copy));
  return result;
}

int cuMemAlloc_v2(uint64_t* address, size_t size) { *address = 4096; return make_live_call(DRIVER, ALLOCATE, NULL, 0); }
int cuMemsetD8_v2(uint64_t address, unsigned char value, size_t count) { return make_live_call(DRIVER, FILL, NULL, 0); }
int cudaMemset(uint64_t address, int value, size_t count) { return make_live_call(RUNTIME, FILL, NULL, 0); }
int cudaStreamSynchronize(void* stream) { return make_live_call(RUNTIME, WAIT, NULL, 0); }
int cuStreamBeginCapture_v2(void) { return make_live_call(DRIVER, BEGIN_CAPTURE, NULL, 0), is_capturing = 1, 0; }
int cuStreamEndCapture(void) { return is_capturing = 0, make_live_call(DRIVER, END_CAPTURE, NULL, 0); }
int upload(int is_pageable) { return source_kind = is_pageable ? 1 : 2, make_live_call(DRIVER, UPLOAD, NULL, 0); }
int cuGraphLaunch(void) { return make_live_call(DRIVER, LAUNCH_GRAPH, "node", 7); }
// An odd address is a pool's, and has no context. CUPTI 13 crashes if it makes a record of any other being freed so.
int cuPointerGetAttribute(void** context, int attribute, uint64_t address) { *context = address & 1 ? NULL : &initialized; return attribute != 1; }
int cuMemFreeAsync(uint64_t address) {
  if (subscribed && listening[DRIVER][FREE_ASYNC]) callback(NULL, DRIVER, FREE_ASYNC, (uint64_t[9]){[2] = (uintptr_t)&address});
  assert(address & 1 || !(enabled >> 49 & 1));
  return 0;
}
// A kernel ends at once, unless it is called `endless` or `fails`.
int launch(const char* kernel, uint32_t stream) { return make_live_call(DRIVER, LAUNCH, kernel, stream); }
