// The least that any CUPTI profiler costs: an injection library that asks for the same activities as our
// recorder, and throws them away. WHOLE_GRAPHS times graphs whole. With DUMP set, it writes each record to that
// file as fake_cupti.c reads them, and also the callbacks and the managed-memory records that the recorder uses.
// BACKTRACE adds the plainest way to find call sites: glibc's `backtrace` in a callback of each launch.
#include <dlfcn.h>
#include <execinfo.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* cupti;
static FILE* dump;
#define CALL(name, ...) ((int (*)())dlsym(cupti, #name))(__VA_ARGS__)

static void request(char** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 8 << 20); *most = 0; }

// A line for each record: its bytes in hexadecimal, then its kernel's or its call's name.
static void write_line(const void* record, size_t size, const char* name) {
  flockfile(dump);
  for (size_t i = 0; i < size; i++) fprintf(dump, "%02x", ((const unsigned char*)record)[i]);
  fprintf(dump, " %s\n", name);
  funlockfile(dump);
}

static void write_record(unsigned char* record, size_t size) {
  const uint32_t kind = *(uint32_t*)record;
  const char* name = "-";
  if (kind == 10) { name = *(char**)(record + 104); memset(record + 104, 0, 8); }
  if (kind == 4 || kind == 5) CALL(cuptiGetCallbackName, kind - 3, *(uint32_t*)(record + 4), &name);
  write_line(record, size, name);
}

static void complete(void* context, uint32_t stream, unsigned char* buffer, size_t size, size_t valid) {
  (void)context, (void)stream, (void)size;
  for (unsigned char *record = NULL, *last = NULL; dump; last = record) {
    const int done = CALL(cuptiActivityGetNextRecord, buffer, valid, &record);
    if (last) write_record(last, (done ? buffer + valid : record) - last);
    if (done) break;
  }
  free(buffer);
}

static void count_managed_memory(void) {
  static int counting;
  uint32_t counters[][4] = {{2, 1, 0, 1}, {2, 2, 0, 1}, {2, 3, 0, 1}, {2, 4, 0, 1}};
  if (!counting++ && !CALL(cuptiActivityConfigureUnifiedMemoryCounter, counters, 4)) CALL(cuptiActivityEnable, 25);
}

// A callback is written as a record of kind 0, with CUPTI's numbers in place of handles.
static void on_callback(void* user, uint32_t domain, uint32_t id, void** data) {
  struct { uint32_t kind, domain, id, site, correlation, stream; uint64_t node, original; } line = {0, domain, id};
  const char* name = "-";
  (void)user;
  if (domain == 3) {
    void** graph = data[2];
    CALL(cuptiGetGraphNodeId, graph[2], &line.node);
    if (id == 20) CALL(cuptiGetGraphNodeId, graph[3], &line.original);
  } else {
    CALL(cuptiGetCallbackName, domain, id, &name);
    line.site = *(uint32_t*)data, line.correlation = *(uint32_t*)(data + 8);
    if (strstr(name, "Managed")) count_managed_memory();
    else CALL(cuptiGetStreamIdEx, data[5], *(void**)data[2], 0, &line.stream);
  }
  write_line(&line, sizeof line, name);
}

static void dump_callbacks(void) {
  // Graph nodes that are created and cloned; then host functions and managed memory, in the driver and the runtime.
  const int callbacks[][2] = {{3, 13}, {3, 20}, {1, 346}, {1, 527}, {1, 371}, {2, 197}, {2, 284}, {2, 206}};
  void* subscriber;
  if (CALL(cuptiSubscribe, &subscriber, on_callback, NULL)) abort();
  for (size_t i = 0; i < sizeof callbacks / sizeof *callbacks; i++)
    CALL(cuptiEnableCallback, 1, subscriber, callbacks[i][0], callbacks[i][1]);
}

static void take_backtrace(void* user, uint32_t domain, uint32_t id, const uint32_t* is_exit) {
  void* frames[512];
  (void)user, (void)domain, (void)id;
  if (!*is_exit && backtrace(frames, 512) < 4) abort();
}

static void take_backtraces(void) {
  void* subscriber;
  const char* name;
  if (CALL(cuptiSubscribe, &subscriber, take_backtrace, NULL)) abort();
  for (int id = 1; id < 2048; id++)
    if (!CALL(cuptiGetCallbackName, 2, id, &name) && strstr(name, "LaunchKernel")) CALL(cuptiEnableCallback, 1, subscriber, 2, id);
}

static void finish(void) { CALL(cuptiActivityFlushAll, 1); if (dump) fflush(dump); }

int InitializeInjection(void) {
  const char* path = getenv("NVTX_KIT_CUPTI");
  if (!(cupti = dlopen(path && *path ? path : "libcupti.so.13", RTLD_NOW)) && !(cupti = dlopen("libcupti.so.12", RTLD_NOW))) abort();
  if (getenv("DUMP")) dump = fopen(getenv("DUMP"), "w"), dump_callbacks();
  if (getenv("BACKTRACE")) take_backtraces();
  CALL(cuptiSetThreadIdType, 1);
  CALL(cuptiActivityRegisterCallbacks, request, complete);
  if (getenv("WHOLE_GRAPHS") && CALL(cuptiActivityEnable, 51)) abort();
  const int kinds[] = {1, 2, 4, 5, 10, 17, 22, 38, 49, 50};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) if (CALL(cuptiActivityEnable, kinds[i])) abort();
  // Early releases refuse these, which record events and time host functions.
  CALL(cuptiActivityEnable, 36);
  CALL(cuptiActivityEnable, 58);
  if (!getenv("WHOLE_GRAPHS")) CALL(cuptiActivityEnable, 56);
  if (dlsym(cupti, "cuptiActivityEnableAllSyncRecords")) CALL(cuptiActivityEnableAllSyncRecords, 0);
  atexit(finish);
  return 1;
}
