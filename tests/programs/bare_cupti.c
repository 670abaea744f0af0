// The least that any CUPTI profiler costs: an injection library that asks for the same activities as our
// recorder, and throws them away. With DUMP set, it writes each record to that file, as fake_cupti.c reads them.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* cupti;
static FILE* dump;
#define CALL(name, ...) ((int (*)())dlsym(cupti, #name))(__VA_ARGS__)

static void request(char** buffer, size_t* size, size_t* most) { *buffer = malloc(*size = 8 << 20); *most = 0; }

// A line for each record: its bytes in hexadecimal, then its kernel's or its call's name.
static void write_record(unsigned char* record, size_t size) {
  const uint32_t kind = *(uint32_t*)record;
  const char* name = "-";
  if (kind == 10) { name = *(char**)(record + 104); memset(record + 104, 0, 8); }
  if (kind == 4 || kind == 5) CALL(cuptiGetCallbackName, kind - 3, *(uint32_t*)(record + 4), &name);
  for (size_t i = 0; i < size; i++) fprintf(dump, "%02x", record[i]);
  fprintf(dump, " %s\n", name);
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

static void finish(void) { CALL(cuptiActivityFlushAll, 1); if (dump) fflush(dump); }

int InitializeInjection(void) {
  const char* path = getenv("NVTX_KIT_CUPTI");
  if (!(cupti = dlopen(path ? path : "libcupti.so.13", RTLD_NOW)) && !(cupti = dlopen("libcupti.so.12", RTLD_NOW))) abort();
  if (getenv("DUMP")) dump = fopen(getenv("DUMP"), "w");
  CALL(cuptiSetThreadIdType, 1);
  CALL(cuptiActivityRegisterCallbacks, request, complete);
  const int kinds[] = {1, 2, 4, 5, 10, 17, 22, 38};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) if (CALL(cuptiActivityEnable, kinds[i])) abort();
  if (dlsym(cupti, "cuptiActivityEnableAllSyncRecords")) CALL(cuptiActivityEnableAllSyncRecords, 0);
  atexit(finish);
  return 1;
}
