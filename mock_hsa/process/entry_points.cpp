// The symbols of libhsa-runtime64.so.1.
#include <dlfcn.h>
#include <link.h>

#include "mock_hsa/process/unlisted_images.h"
#include "mock_hsa/scheduler/free_scheduler.h"
#include "mock_hsa/supervision/supervision.h"
#include "rocm/api/thunks.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*): the names are the
// sanitizer's.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_disable();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_enable();
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl*)

namespace hsareplay::mock {

namespace {

constinit Callers gCallers;

Process& process();

Word callHooked(const Function& function, const Args& args, const Caller& caller) {
  Process& mock = process();
  if (const TestPort::Hook* hook = mock.hookOf(function.id)) [[unlikely]]
    return (*hook)(args, [&](const Args& passed) { return mock.call(function, passed, caller); });
  return mock.call(function, args, caller);
}

[[gnu::noinline]] Word callProcess(const Function& function, const Args& args, Word address) {
  return callHooked(function, args, gCallers.atRuntime(function, address, args[0]));
}

struct ToProcess {
  template <FunctionId Id, class... Words>
  static Word call(Word caller, Words... words) {
    if constexpr (Id == FunctionId::hsa_executable_symbol_get_info) {
      const Caller from = gCallers.atRuntime(describe(Id), caller, std::array{words...}[0]);
      Process& mock = process();
      return mock.hookOf(Id) == nullptr ? mock.querySymbol(words..., from)
                                        : callHooked(describe(Id), {words...}, from);
    }
    return callProcess(describe(Id), {words...}, caller);
  }

  // A hook gets the C function's own arguments.
  static Word callBatch(const Function& function, Word address, const Args& arguments) {
    const Caller caller = gCallers.atRuntime(function, address, arguments[0]);
    const auto call = [&](const Args& passed) { return process().callBatch(function, passed, caller); };
    const TestPort::Hook* hook = process().hookOf(function.id);
    return hook != nullptr ? (*hook)(arguments, call) : call(arguments);
  }
};

const ApiEntries& entries() {
  static const ApiEntries kEntries = makeThunks<ToProcess>();
  return kEntries;
}

Scheduler* controlledScheduler() {
  auto* find = reinterpret_cast<SchedulerFunction*>(::dlsym(RTLD_DEFAULT, kSchedulerSymbol));
  ::dlerror();
  return find != nullptr ? find() : nullptr;
}

ToolTables& tables() {
  static ToolTables instance(entries());
  return instance;
}

// Never destroyed: programs call in from their exit handlers.
Process& process() {
  static Process& instance = []() -> Process& {
    Scheduler* controlled = controlledScheduler();
    auto* created = new Process(controlled != nullptr ? *controlled : *new FreeScheduler, entries(),
                                new Process::Tools{tables(), gCallers});
    startSupervision(*created);
    return *created;
  }();
  return instance;
}

// OpenMP's runtime opens ROCr by its name without a version. If the library that does so has a DT_RPATH, as
// conda's and Spack's have, the loader would look there first and load the real ROCr beside the mock. Once
// the loader has found that name to be this library, it no longer searches for the name.
[[gnu::constructor]] void claimUnversionedName() {
  // LeakSanitizer knows the loader's memory by the caller of malloc, which under a seed is the scheduler.
  if (__lsan_disable != nullptr) __lsan_disable();
  if (::dlopen("libhsa-runtime64.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) static_cast<void>(::dlerror());
  if (__lsan_enable != nullptr) __lsan_enable();
}

// Under control, a process can be found to hang before it has called the runtime.
[[gnu::constructor]] void superviseFromTheStart() {
  if (controlledScheduler() == nullptr || !process().beginsAtLoad) return;
  process().prepare();
  process().beginSchedule();
}

}  // namespace

// `stack` is what hsareplayExport has pushed, followed by the return address and the further arguments.
extern "C" [[gnu::used]] Entry hsareplayRoute(FunctionId function, const Word* stack) {
  constexpr std::size_t kInRegisters = 6;
  const Word caller = stack[kInRegisters + 1];
  const Entry target = tables().targetOf(function);
  const bool isWrapped = target != entries()[function];
  gCallers.atExport(function, caller, stack[kInRegisters], isWrapped);
  if (isWrapped && describe(function).role == Role::Copy) {
    const Function& copy = describe(function);
    Args args{};
    for (std::size_t i = 0; i < (copy.kind == Class::Batch ? kInRegisters : copy.arity); ++i)
      args.at(i) = i < kInRegisters ? stack[kInRegisters - i] : stack[i + 2];
    gCallers.noteCopies(copy, caller, args);
  }
  return target;
}

// Every export ends in a jump, whatever the parameters, which also leaves the caller's return address for a
// tool to see. The function's id is in eax.
asm(R"(
  .pushsection .text
  .type hsareplayExport, @function
hsareplayExport:
  .cfi_startproc
  .irp saved, rdi, rsi, rdx, rcx, r8, r9, rax
  pushq %\saved
  .cfi_adjust_cfa_offset 8
  .endr
  movl %eax, %edi
  movq %rsp, %rsi
  call hsareplayRoute
  .irp saved, r11, r9, r8, rcx, rdx, rsi, rdi
  popq %\saved
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%rax
  .cfi_endproc
  .popsection
)");

#define HSA_FUNCTION(id, name, ...)                                                                \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n  movl $" #id \
      ", %eax\n  jmp hsareplayExport\n.size " #name ", . - " #name "\n.popsection");
#include "rocm/api/functions.def"
#undef HSA_FUNCTION

// HSA 1.0's names for the memory orders.
#define HSA_OLD_NAME(operation, old, current) \
  asm(".globl " #operation "_" #old "\n.set " #operation "_" #old ", " #operation "_" #current);
#define HSA_OLD_ORDERS(operation)             \
  HSA_OLD_NAME(operation, acquire, scacquire) \
  HSA_OLD_NAME(operation, release, screlease) \
  HSA_OLD_NAME(operation, acq_rel, scacq_screl)
HSA_OLD_ORDERS(hsa_queue_add_write_index)
HSA_OLD_ORDERS(hsa_queue_cas_write_index)
HSA_OLD_NAME(hsa_queue_load_read_index, acquire, scacquire)
HSA_OLD_NAME(hsa_queue_load_write_index, acquire, scacquire)
HSA_OLD_NAME(hsa_queue_store_read_index, release, screlease)
HSA_OLD_NAME(hsa_queue_store_write_index, release, screlease)
HSA_OLD_ORDERS(hsa_signal_add)
HSA_OLD_ORDERS(hsa_signal_and)
HSA_OLD_ORDERS(hsa_signal_cas)
HSA_OLD_ORDERS(hsa_signal_exchange)
HSA_OLD_NAME(hsa_signal_load, acquire, scacquire)
HSA_OLD_ORDERS(hsa_signal_or)
HSA_OLD_NAME(hsa_signal_store, release, screlease)
HSA_OLD_ORDERS(hsa_signal_subtract)
HSA_OLD_NAME(hsa_signal_wait, acquire, scacquire)
HSA_OLD_ORDERS(hsa_signal_xor)

// Defines an export that is outside the API table. The headers may declare its name with C's types.
#define HSA_UNLISTED(name, ...)                                                    \
  [[gnu::visibility("default")]] Word unlisted_##name(__VA_ARGS__) __asm__(#name); \
  Word unlisted_##name(__VA_ARGS__)
#define HSA_CALLER \
  Caller { toWord(__builtin_return_address(0)) }

// NOLINTBEGIN(readability-identifier-naming): the names are ROCr's.
HSA_UNLISTED(hsa_amd_image_get_info_max_dim, Word agent, std::uint32_t attribute, void* value) {
  return answerImageLimit(process(), agent, attribute, value, HSA_CALLER);
}
HSA_UNLISTED(hsa_ext_image_data_get_info_v2, Word agent, Word descriptor, Word access, Word info) {
  return callWithOneLevel(process(), "hsa_ext_image_data_get_info_v2 with mipmaps",
                          FunctionId::hsa_ext_image_data_get_info, {agent, descriptor, access, info},
                          HSA_CALLER);
}
HSA_UNLISTED(hsa_ext_image_create_v2, Word agent, Word descriptor, Word data, Word access, Word image) {
  return callWithOneLevel(process(), "hsa_ext_image_create_v2 with mipmaps", FunctionId::hsa_ext_image_create,
                          {agent, descriptor, data, access, image}, HSA_CALLER);
}
HSA_UNLISTED(hsa_ext_image_destroy_v2, Word agent, Word image) {
  return process().call(describe(FunctionId::hsa_ext_image_destroy), {agent, image}, HSA_CALLER);
}
HSA_UNLISTED(hsa_ext_sampler_create_v3, Word agent, Word descriptor, Word sampler) {
  return process().call(describe(FunctionId::hsa_ext_sampler_create_v2), {agent, descriptor, sampler},
                        HSA_CALLER);
}
// NOLINTEND(readability-identifier-naming)

// ROCr's other exports that are outside the API table. A program that imports one must still start.
#define HSA_REFUSED(name)                                                        \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name \
      ":\n"                                                                      \
      "  leaq 1f(%rip), %rdi\n  jmp hsareplayRefuse\n1: .asciz \"" #name "\"\n.popsection");
HSA_REFUSED(hsa_amd_agent_set_attribute)
HSA_REFUSED(hsa_amd_signal_batch_create)
HSA_REFUSED(hsa_amd_signal_batch_destroy)
HSA_REFUSED(hsa_amd_vmem_get_vmem_info)
HSA_REFUSED(hsa_ext_image_mipmap_array_get_level)
HSA_REFUSED(hsa_ext_program_add_module)
HSA_REFUSED(hsa_ext_program_create)
HSA_REFUSED(hsa_ext_program_destroy)
HSA_REFUSED(hsa_ext_program_finalize)
HSA_REFUSED(hsa_ext_program_get_info)
HSA_REFUSED(hsa_ext_program_iterate_modules)
HSA_REFUSED(hsa_ven_amd_graph_command_list_create)
HSA_REFUSED(hsa_ven_amd_graph_command_list_destroy)
HSA_REFUSED(hsa_ven_amd_graph_command_list_get_info)
HSA_REFUSED(hsa_ven_amd_graph_command_list_materialize_packet)
HSA_REFUSED(hsa_ven_amd_graph_command_list_materialize_packet_for_queue)
HSA_REFUSED(hsa_ven_amd_graph_get_capabilities)
HSA_REFUSED(hsa_ven_amd_pcs_create)
HSA_REFUSED(hsa_ven_amd_pcs_create_from_id)
HSA_REFUSED(hsa_ven_amd_pcs_destroy)
HSA_REFUSED(hsa_ven_amd_pcs_flush)
HSA_REFUSED(hsa_ven_amd_pcs_iterate_configuration)
HSA_REFUSED(hsa_ven_amd_pcs_start)
HSA_REFUSED(hsa_ven_amd_pcs_stop)

extern "C" [[gnu::used]] Word hsareplayRefuse(const char* function) { return refuseByName(function); }

extern "C" [[gnu::visibility("default")]] protocol::Control* hsareplay_mock_control() { return &process(); }

extern "C" [[gnu::visibility("default")]] DebugPort* hsareplay_mock_debug_port() { return &process(); }

extern "C" [[gnu::visibility("default")]] TestPort* hsareplay_mock_test_port() { return &process(); }

// A debugger sets a breakpoint at r_brk to hear of new code. Debug agents only compare that address.
extern "C" {
[[gnu::visibility("default")]] r_debug _amdgpu_r_debug{1, nullptr, toWord(hsareplayRefuse),
                                                       r_debug::RT_CONSISTENT, 0};
}

}  // namespace hsareplay::mock
