// One thread loops in malloc, which looks like spinning, while another checks that it never runs in the
// middle of an allocation. The first thread then really spins.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "slow_allocator.h"

namespace {

int gRoundsLeft = 400'000;
volatile bool gCheckerIsDone;
void* (*volatile gAllocate)(std::size_t) = std::malloc;

void check() {
  // The scheduler pauses a spinning thread for twice as long each time, so each check meets another switch.
  for (useconds_t pause = 10; pause < 1'000'000; pause *= 2) {
    if (isAllocatorBusy()) {
      std::puts("a thread was switched out in the allocator");
      static_cast<void>(std::fflush(stdout));
      _exit(1);
    }
    usleep(pause);
  }
  gCheckerIsDone = true;
}

}  // namespace

int main() {
  std::thread checker(check);
  // The count stays out of the registers.
  for (bool isOver = false; !isOver && !gCheckerIsDone;) {
    gAllocate(kSlowSize);
    asm volatile(".rept 8; lfence; pause; .endr; decl %0" : "+m"(gRoundsLeft), "=@ccz"(isOver));
  }
  while (!gCheckerIsDone) {
  }
  checker.join();
  std::puts("PASS");
}
