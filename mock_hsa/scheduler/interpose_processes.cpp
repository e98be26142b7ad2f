// Starting processes and waiting for them. fork needs nothing here, because it has handlers.
#include <spawn.h>
#include <sys/resource.h>

#include <cstdio>

#include "mock_hsa/scheduler/shared_call.h"

using namespace hsareplay;
using namespace hsareplay::mock;

namespace {

// `start` returns the child's id, 0 if that is not known, or -1. It calls no function of the program's.
template <class Start>
void startChild(Start start) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return static_cast<void>(start());
  int error = 0;
  {
    const QuietLock locked(*scheduler);
    scheduler->expectChild();
    const pid_t child = start();
    error = errno;
    if (child >= 0) scheduler->adoptChild(child, true);
  }
  errno = error;
}

template <class Spawn, class... Arguments>
int spawn(Spawn real, pid_t* result, Arguments... arguments) {
  int error = 0;
  startChild([&] {
    pid_t child = 0;
    error = real(&child, arguments...);
    if (error != 0) return -1;
    if (result != nullptr) *result = child;
    return child;
  });
  return error;
}

pid_t waitFor(Word caller, pid_t process, int* status, int options, rusage* usage) {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl(caller)) {
    if (const int error = SharedCall(*scheduler, caller).awaitChild(process, options)) return asResult(error);
  }
  return HSAREPLAY_REAL(wait4)(process, status, options, usage);
}

}  // namespace

// The child of vfork runs on its parent's memory. The runtime lock keeps it out of the scheduler.
extern "C" [[gnu::used]] ControlledScheduler* hsareplayBeforeVfork() {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  if (scheduler == nullptr) return nullptr;
  scheduler->lock();
  scheduler->expectChild();
  return scheduler;
}

extern "C" [[gnu::used]] pid_t hsareplayAfterVfork(long result, ControlledScheduler* scheduler) {
  if (scheduler != nullptr && result != 0) {
    if (result > 0) scheduler->adoptChild(static_cast<pid_t>(result), true);
    scheduler->unlock();
  }
  return result < 0 ? asResult(static_cast<int>(-result)) : static_cast<pid_t>(result);
}

// The child overwrites the stack below its caller's frame, so all that the parent needs waits in registers.
asm(R"(
  .pushsection .text
  .globl vfork
  .type vfork, @function
vfork:
  .cfi_startproc
  pushq %rax
  .cfi_adjust_cfa_offset 8
  call hsareplayBeforeVfork
  movq %rax, %rsi
  popq %rax
  popq %rdi
  .cfi_adjust_cfa_offset -16
  .cfi_register rip, rdi
  movl $58, %eax
  syscall
  pushq %rdi
  .cfi_adjust_cfa_offset 8
  .cfi_restore rip
  movq %rax, %rdi
  jmp hsareplayAfterVfork
  .cfi_endproc
  .size vfork, . - vfork
  .popsection
)");
static_assert(SYS_vfork == 58);

HSAREPLAY_INTERPOSE int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                                    const posix_spawnattr_t* attributes, char* const arguments[],
                                    char* const variables[]) {
  return spawn(HSAREPLAY_REAL(posix_spawn), child, path, actions, attributes, arguments, variables);
}

HSAREPLAY_INTERPOSE int posix_spawnp(pid_t* child, const char* name,
                                     const posix_spawn_file_actions_t* actions,
                                     const posix_spawnattr_t* attributes, char* const arguments[],
                                     char* const variables[]) {
  return spawn(HSAREPLAY_REAL(posix_spawnp), child, name, actions, attributes, arguments, variables);
}

HSAREPLAY_INTERPOSE FILE* popen(const char* command, const char* mode) {
  FILE* stream = nullptr;
  startChild([&] { return (stream = HSAREPLAY_REAL(popen)(command, mode)) != nullptr ? 0 : -1; });
  return stream;
}

// The child is adopted when its parent is found waiting for it (blocked_call.h).
HSAREPLAY_INTERPOSE int system(const char* command) {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl()) {
    const QuietLock locked(*scheduler);
    scheduler->expectChild();
  }
  return HSAREPLAY_REAL(system)(command);
}

HSAREPLAY_INTERPOSE pid_t wait(int* status) { return waitFor(HSAREPLAY_CALLER, -1, status, 0, nullptr); }

HSAREPLAY_INTERPOSE pid_t waitpid(pid_t process, int* status, int options) {
  return waitFor(HSAREPLAY_CALLER, process, status, options, nullptr);
}

HSAREPLAY_INTERPOSE pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return waitFor(HSAREPLAY_CALLER, -1, status, options, usage);
}

HSAREPLAY_INTERPOSE pid_t wait4(pid_t process, int* status, int options, rusage* usage) noexcept {
  return waitFor(HSAREPLAY_CALLER, process, status, options, usage);
}

HSAREPLAY_INTERPOSE int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER)) {
    if (const int error = SharedCall(*scheduler, HSAREPLAY_CALLER).awaitChild(type, id, options))
      return asResult(error);
  }
  return HSAREPLAY_REAL(waitid)(type, id, info, options);
}
