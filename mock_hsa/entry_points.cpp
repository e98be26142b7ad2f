// The symbols of libhsa-runtime64.so.1.
#include <dlfcn.h>

#include <cstdio>

#include "mock_hsa/process.h"
#include "trace/api_thunks.h"

namespace hsareplay::mock {
namespace {

Process& process();

struct ToProcess {
  template <FunctionId Id, class... Words>
  static Word call(Word /*caller*/, Words... words) {
    return process().call(trace::describe(Id), {words...});
  }
};

trace::ApiEntries gEntries;

Scheduler& findScheduler() {
  auto* controlled = reinterpret_cast<SchedulerFunction*>(::dlsym(RTLD_DEFAULT, kSchedulerSymbol));
  if (Scheduler* scheduler = controlled != nullptr ? controlled() : nullptr) return *scheduler;
  static_cast<void>(std::fputs("hsareplay: the mock runtime was loaded without its scheduler\n", stderr));
  std::abort();
}

// Never destroyed: programs call in from their exit handlers.
Process& process() {
  static Process& instance = *new Process(findScheduler(), gEntries);
  return instance;
}

}  // namespace

// Where each export finds its function's address.
extern "C" {
std::array<const trace::Entry*, trace::kFunctionIdLimit> hsareplaySlots;
}

namespace {

[[gnu::constructor]] void fillSlots() {
  gEntries = trace::makeThunks<ToProcess>();
  for (const trace::Function& function : trace::kFunctions)
    hsareplaySlots[indexOf(function.id)] = &gEntries[function.id];
}

}  // namespace

// A jump, whatever the parameters, which also leaves the caller's return address for a tool to see.
#define HSA_FUNCTION(id, name, ...)        \
  asm(".pushsection .text\n"               \
      ".globl " #name                      \
      "\n"                                 \
      ".type " #name ", @function\n" #name \
      ":\n"                                \
      "  movq hsareplaySlots + 8 * " #id   \
      "(%rip), %rax\n"                     \
      "  jmp *(%rax)\n"                    \
      ".size " #name ", . - " #name        \
      "\n"                                 \
      ".popsection");
#include "trace/api_functions.def"
#undef HSA_FUNCTION

extern "C" [[gnu::visibility("default")]] Control* hsareplay_mock_control() { return &process(); }

}  // namespace hsareplay::mock
