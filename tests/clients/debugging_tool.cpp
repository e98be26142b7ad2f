// A client of dbgapi 0.65 that stays attached, and prints what the library answers at a kernel's exception.
// With DISMISS set, it lets the kernel go on without the exception.
#include <dlfcn.h>
#include <poll.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

using Id = std::uint64_t;

template <class... Arguments>
int call(const std::string& name, const char* version, Arguments... arguments) {
  static void* const kLibrary = dlopen("librocm-dbgapi.so.0", RTLD_NOW);
  void* function =
      dlvsym(kLibrary, ("amd_dbgapi_" + name).c_str(), (std::string("AMD_DBGAPI_") + version).c_str());
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : 1;
}

Id nextEvent(Id process, int& kind) {
  Id event = 0;
  call("process_next_pending_event", "0.54", process, &event, &kind);
  return event;
}

void examine(Id process, Id event) {
  Id wave = 0;
  Id pc = 0;
  Id next = 0;
  int kind = 0;
  std::uint32_t reason = 0;
  call("event_get_info", "0.54", event, 3, sizeof wave, &wave);
  call("wave_get_info", "0.64", wave, 2, sizeof reason, &reason);
  call("wave_get_info", "0.64", wave, 10, sizeof pc, &pc);
  std::printf("reason %#x\n", reason);
  std::printf("wrong size %d\n", call("wave_get_info", "0.64", wave, 10, sizeof reason, &reason));
  std::printf("no such wave %d\n", call("wave_stop", "0.54", wave + 1000));
  std::printf("stop again %d\n", call("wave_stop", "0.54", wave));
  std::printf("resume early %d\n", call("wave_resume", "0.58", wave, 0, 0));
  call("event_processed", "0.54", event);
  call("wave_resume", "0.58", wave, 1, 0);
  std::printf("pc while stepping %d\n", call("wave_get_info", "0.64", wave, 10, sizeof next, &next));
  call("event_processed", "0.54", nextEvent(process, kind));
  call("wave_get_info", "0.64", wave, 10, sizeof next, &next);
  std::printf("stepped %d\n", static_cast<int>(next - pc));
  static_cast<void>(std::fflush(stdout));
  call("wave_resume", "0.58", wave, 0, std::getenv("DISMISS") != nullptr ? 0 : 1 << 4);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad() {
  struct {
    decltype(&std::malloc) allocate = std::malloc;
    decltype(&std::free) deallocate = std::free;
    int (*processId)() = [] { return 0; };
    int (*insertBreakpoint)() = processId;
    int (*removeBreakpoint)() = processId;
    void (*log)(int, const char*) = [](int, const char* text) { std::puts(text); };
  } callbacks;
  Id process = 0;
  pollfd notifier{-1, POLLIN, 0};
  std::printf("too soon %d\n", call("process_attach", "0.56", &process, &process));
  call("set_log_level", "0.54", 3);
  call("initialize", "0.54", &callbacks);
  call("process_attach", "0.56", &process, &process);
  call("process_get_info", "0.56", process, 1, sizeof notifier.fd, &notifier.fd);
  std::thread([=]() mutable {
    for (int kind = 0; poll(&notifier, 1, -1) > 0;) {
      if (const Id event = nextEvent(process, kind); kind == 1) return examine(process, event);
    }
  }).detach();
  return true;
}
