// Notes the status of a process that ends without running its exit handlers, as the child of a fork often
// does.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "mock_hsa/supervision/exit_note.h"

namespace {

// Found at start-up, because a signal handler must not call dlsym. Another library's constructor can come
// first.
const auto gNextExit = reinterpret_cast<void (*)(int)>(::dlsym(RTLD_NEXT, "_exit"));

[[noreturn]] void noteAndExit(int status) {
  if (hsareplay_mock_note_exit != nullptr) hsareplay_mock_note_exit(status);
  if (gNextExit != nullptr) gNextExit(status);
  for (;;) ::syscall(SYS_exit_group, status);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void _exit(int status) { noteAndExit(status); }
extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept { noteAndExit(status); }
