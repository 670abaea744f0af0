// Serves requests on fake_cupti.c until its input ends. It obeys each line of that, and then answers with its id.
//   slow    makes the next request slow     crowd   starts a second thread that launches
//   errand  runs a short-lived process      leave   ends the main thread
//   setuid  becomes another user            litter  registers new names, and leaves ranges open
//   fork    starts a worker process         graph   launches a graph in every later request
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int has_graph;

int cuInit(unsigned flags), cuGraphLaunch(void), launch(const char* kernel, unsigned stream);

static void serve(int is_slow) {
  nvtxRangePushA("request");
  nvtxRangePushA("tokenize");
  if (is_slow) usleep(600000);
  nvtxRangePop();
  launch("step", 7);
  if (has_graph) cuGraphLaunch();
  nvtxRangePop();
}

static void* launch_for_ever(void* unused) {
  for (;; usleep(1000)) launch("other", 8);
}

static void work_for_ever(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  nvtxRangePushA("job");
  printf("%d\n", getpid());
  for (;; usleep(1000)) nvtxRangePop(), nvtxRangePushA("job");
}

static void run_errand(void) {
  if (!fork()) nvtxRangePushA("errand"), nvtxRangePop(), nvtxRangePushA("request"), _exit(0);
  wait(NULL);
}

static void litter(void) {
  static int count;
  char name[32];
  for (int i = 0; i < 100000; i++) sprintf(name, "request %d", count++), nvtxDomainRegisterStringA(NULL, name), nvtxRangePushA("request");
}

int main(void) {
  setbuf(stdin, NULL), setbuf(stdout, NULL);
  nvtxNameOsThreadA(getpid(), "acceptor");
  nvtxRangePushA("serving");
  cuInit(0);
  serve(0);
  for (char line[16];; serve(0)) {
    if (poll(&(struct pollfd){0, POLLIN}, 1, 1) <= 0) continue;
    if (!fgets(line, sizeof line, stdin)) return 0;
    has_graph |= !strcmp(line, "graph\n");
    if (!strcmp(line, "slow\n")) serve(1);
    if (!strcmp(line, "errand\n")) run_errand();
    if (!strcmp(line, "litter\n")) litter();
    if (!strcmp(line, "setuid\n") && setuid(65534)) return 1;
    if (!strcmp(line, "crowd\n")) pthread_create(&(pthread_t){0}, NULL, launch_for_ever, NULL);
    if (strcmp(line, "fork\n")) printf("%d\n", getpid());
    else if (!fork()) work_for_ever();
    if (!strcmp(line, "leave\n")) pthread_exit(NULL);
  }
}
