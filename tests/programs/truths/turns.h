// How a program takes its turns: it prints "ready PID", reads the name of a form from each line of
// its input, runs that form's loop, and prints the step and the whole loop in nanoseconds.
#pragma once
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

inline long now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// Keeps the calling thread busy.
inline void stall(long us) {
  for (long end = now_ns() + us * 1000; now_ns() < end;) {}
}

inline void finish_gpu_work() {
  cudaDeviceSynchronize();
  if (cudaError_t error = cudaGetLastError()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
  }
}

struct Loop {
  std::function<void()> step;
  int steps = 60;
  int warm_up = 10;
};

// The step is the median time between two steps' starts. If the host ends more than two steps ahead
// of the GPU, those times say nothing, and the step is the whole loop over its steps.
inline void time_loop(const Loop& loop) {
  auto step = [&] {
    Range range("step");
    loop.step();
  };
  for (int i = 0; i < loop.warm_up; i++) step();
  finish_gpu_work();
  std::vector<long> times(loop.steps);
  long start = now_ns(), last = start;
  for (long& time : times) {
    step();
    time = now_ns() - last;
    last += time;
  }
  finish_gpu_work();
  long end = now_ns();
  std::sort(times.begin(), times.end());
  long median = times[times.size() / 2];
  printf("%ld %ld\n", end - last > 2 * median ? (end - start) / loop.steps : median, end - start);
}

inline void take_turns(const std::function<Loop(const std::string&)>& prepare) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  printf("ready %d\n", getpid());
  for (std::string form; std::getline(std::cin, form);) {
    // The CPU has been asleep.
    stall(10000);
    time_loop(prepare(form));
  }
}
