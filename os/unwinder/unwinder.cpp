// Lets a library load where there is no libgcc_s, and still unwind together with the program where there is.
//
// -static-libgcc alone gives a library an unwinder of its own. When the program's exception, or a thread's
// cancellation, passes through the library, the library's clean-up code then hands one unwinder's state to
// the other, which aborts. So the linker's --wrap sends each call here, and it goes on to the unwinder that
// the dynamic loader would have chosen. The linked copy serves only if the system has none.
#include <dlfcn.h>

// cmake/targets.cmake reads this list.
// clang-format off
#define HSAREPLAY_UNWINDER_FUNCTIONS(F) \
  F(Backtrace) F(DeleteException) F(ForcedUnwind) F(GetCFA) F(GetDataRelBase) F(GetGR) F(GetIP) F(GetIPInfo) \
  F(GetLanguageSpecificData) F(GetRegionStart) F(GetTextRelBase) F(RaiseException) F(Resume) \
  F(Resume_or_Rethrow) F(SetGR) F(SetIP)
// clang-format on

// A jump keeps the arguments, and adds no frame. A function starts as the linked copy, because another
// library's constructor can call into this library before chooseUnwinder() has run.
// clang-format off
#define HSAREPLAY_FORWARD(name) \
  [[gnu::visibility("hidden")]] extern void* gUnwind##name asm("hsareplay_unwind_" #name); \
  asm(".pushsection .data\n" \
      ".balign 8\n" \
      "hsareplay_unwind_" #name ": .quad __real__Unwind_" #name "\n" \
      ".text\n" \
      ".globl __wrap__Unwind_" #name "\n" \
      ".hidden __wrap__Unwind_" #name "\n" \
      "__wrap__Unwind_" #name ": jmp *hsareplay_unwind_" #name "(%rip)\n" \
      ".popsection");
// clang-format on
HSAREPLAY_UNWINDER_FUNCTIONS(HSAREPLAY_FORWARD)

namespace {

// Before the library's other constructors.
[[gnu::constructor(101)]] void chooseUnwinder() {
  void* scope = RTLD_DEFAULT;
  if (::dlsym(scope, "_Unwind_Resume") == nullptr) {
    // The program may load it later, as glibc does to cancel a thread.
    scope = ::dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    ::dlerror();
    if (scope == nullptr) return;
  }
#define HSAREPLAY_CHOOSE(name) \
  if (void* found = ::dlsym(scope, "_Unwind_" #name)) gUnwind##name = found;
  HSAREPLAY_UNWINDER_FUNCTIONS(HSAREPLAY_CHOOSE)
  ::dlerror();
}

}  // namespace
