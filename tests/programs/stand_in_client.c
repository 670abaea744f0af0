// Calls fake_cupti.c as a program calls CUDA, in the way that its first argument names.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned flags), cudaStreamSynchronize(void* stream), launch(const char* kernel, unsigned stream);

static void launch_steps(int count) {
  while (count--) launch("step", 7);
}

int main(int argc, char** argv) {
  const char* mode = argv[1];
  cuInit(0);
  launch_steps(100);
  if (!strcmp(mode, "beside-endless") || !strcmp(mode, "killed-beside-endless")) {
    launch("endless", 8);
    launch_steps(1000);
    // It goes on when its input ends.
    while (getchar() != EOF) {}
    if (mode[0] == 'k') raise(SIGKILL);
  }
  if (!strncmp(mode, "fails", 5)) {
    nvtxRangePushA("lookup");
    launch("fails", 7);
    nvtxRangePop();
    launch_steps(2);
    if (!strcmp(mode, "fails-in-two-streams")) launch("other", 9);
    if (cudaStreamSynchronize(NULL) && !strcmp(mode, "fails-and-aborts")) abort();
  }
  if (!strcmp(mode, "annotates-during-flush")) {
    alarm(20);
    while (access(getenv("SLOW_FLUSH"), F_OK)) usleep(1000);
    nvtxRangePushA("window");
    launch_steps(5);
    nvtxRangePop();
    remove(getenv("SLOW_FLUSH"));
  }
  if (!strcmp(mode, "loads") && !dlopen(argv[2], RTLD_NOW)) return puts(dlerror()), 1;
  return 0;
}
