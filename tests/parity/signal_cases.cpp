// Creating signals, and every operation in every spelling of its memory order.
#include <hsa/amd_hsa_signal.h>

#include <thread>

#include "tests/parity/objects.h"

namespace parity {
namespace {

using Value = hsa_signal_value_t;

constexpr std::array<Value, 6> kEdgeValues{0, 1, -1, INT64_MAX, INT64_MIN, 0x1234'5678'9abc'def0};

// ROCr has one class for signals with an interrupt and another for those without.
template <class Operation>
void noteOverEdgeValues(Operation operation) {
  for (const uint64_t attributes : {uint64_t{0}, uint64_t{HSA_AMD_SIGNAL_AMD_GPU_ONLY}}) {
    for (const Value initial : kEdgeValues) {
      std::string results;
      for (const Value operand : kEdgeValues) {
        const Signal signal(initial, attributes);
        results += std::to_string(operation(signal.raw(), operand)) + '>';
        results += std::to_string(signal.value()) + ' ';
      }
      note(std::to_string(initial), results);
    }
  }
}

void addOperation(const std::string& operation, const std::vector<std::string>& orders,
                  Value (*apply)(const char* function, hsa_signal_t, Value)) {
  for (const std::string& order : orders) {
    const std::string name = operation + '_' += order;
    addCase("signal." + name, kNothing, [=] {
      const std::string function = "hsa_signal_" + name;
      noteOverEdgeValues(
          [&](hsa_signal_t signal, Value operand) { return apply(function.c_str(), signal, operand); });
    });
  }
}

const Registration kOperationCases([] {
  const std::vector<std::string> all{"relaxed", "scacquire", "screlease", "scacq_screl",
                                     "acquire", "release",   "acq_rel"};
  const auto update = [](const char* function, hsa_signal_t signal, Value operand) {
    call<void>(function, signal, operand);
    return Value{0};
  };
  for (const char* operation : {"add", "subtract", "and", "or", "xor"}) addOperation(operation, all, update);
  addOperation("store", {"relaxed", "screlease", "release"}, update);
  addOperation("silent_store", {"relaxed", "screlease"}, update);
  addOperation("exchange", all, [](const char* function, hsa_signal_t signal, Value operand) {
    return call<Value>(function, signal, operand);
  });
  addOperation("cas", all, [](const char* function, hsa_signal_t signal, Value operand) {
    return call<Value>(function, signal, operand, Value{42});
  });
  addOperation(
      "load", {"relaxed", "scacquire", "acquire"},
      [](const char* function, hsa_signal_t signal, Value) { return call<Value>(function, signal); });
  addOperation("wait", {"relaxed", "scacquire", "acquire"},
               [](const char* function, hsa_signal_t signal, Value operand) {
                 return call<Value>(function, signal, HSA_SIGNAL_CONDITION_LT, operand, uint64_t{0},
                                    HSA_WAIT_STATE_ACTIVE);
               });
});

// Whether a signal has an interrupt shows in its mailbox, and in whether its value's address is given out.
void noteCreation(uint32_t count, const hsa_agent_t* consumers, uint64_t attributes = 0) {
  hsa_signal_t signal{};
  NOTE(hsa_amd_signal_create(5, count, consumers, attributes, &signal));
  if (signal.handle == 0) return;
  volatile Value* pointer = nullptr;
  NOTE(hsa_amd_signal_value_pointer(signal, &pointer));
  NOTE(hsa_signal_load_relaxed(signal));
  NOTE(hsa_signal_destroy(signal));
}

PARITY_CASE(signal, for_any_consumer) { noteCreation(0, nullptr); }
PARITY_CASE(signal, for_the_host) { noteCreation(1, &cpu); }
PARITY_CASE(signal, for_the_gpu) { noteCreation(1, &gpu); }
PARITY_CASE(signal, for_both) { noteCreation(2, std::array{gpu, cpu}.data()); }
PARITY_CASE(signal, for_a_consumer_named_twice) { noteCreation(2, std::array{gpu, gpu}.data()); }
PARITY_CASE(signal, for_a_missing_list_of_consumers) { noteCreation(1, nullptr); }
PARITY_CASE(signal, for_a_stray_consumer) { noteCreation(1, std::array{hsa_agent_t{strayHandle()}}.data()); }
PARITY_CASE(signal, gpu_only_ignores_its_consumers) { noteCreation(1, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY); }
PARITY_CASE(signal, for_ipc) { noteCreation(0, nullptr, HSA_AMD_SIGNAL_IPC); }
PARITY_CASE(signal, with_unknown_attributes) { noteCreation(0, nullptr, 0x100); }

PARITY_CASE(signal, create_with_null_output) {
  NOTE(hsa_signal_create(0, 0, nullptr, nullptr));
  NOTE(hsa_amd_signal_create(0, 0, nullptr, 0, nullptr));
}

PARITY_CASE(signal, destroy_null) { NOTE(hsa_signal_destroy({})); }
PARITY_CASE(signal, destroy_stray) { NOTE(hsa_signal_destroy({strayHandle()})); }

PARITY_CASE(signal, handle_is_an_amd_signal) {
  const Signal signal(77);
  const auto& memory = *reinterpret_cast<const amd_signal_t*>(signal.handle);
  NOTE(signal.handle % AMD_SIGNAL_ALIGN_BYTES);
  NOTE(memory.kind);
  NOTE(+memory.value);
  NOTE(memory.start_ts | memory.end_ts);
  NOTE(memory.queue_ptr == nullptr);
}

PARITY_CASE(signal, only_one_with_an_interrupt_has_a_mailbox) {
  for (const uint64_t attributes : {0, 1}) {
    const Signal signal(1, attributes);
    NOTE(reinterpret_cast<const amd_signal_t*>(signal.handle)->event_mailbox_ptr != 0);
  }
}

PARITY_CASE(signal, more_than_the_driver_has_events) {
  std::vector<hsa_signal_t> signals(4200);
  for (size_t i = 0; i < signals.size(); ++i) signals[i] = createSignal(static_cast<Value>(i));
  Value sum = 0;
  for (const hsa_signal_t signal : signals) sum += hsa_signal_load_relaxed(signal);
  NOTE(sum);
  for (const hsa_signal_t signal : signals) OK(hsa_signal_destroy(signal));
}

PARITY_CASE(signal, updates_from_threads_are_atomic) {
  const Signal signal(0);
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 500; ++i) hsa_signal_add_relaxed(signal.raw(), 3);
    });
  }
  for (std::thread& thread : threads) thread.join();
  NOTE(signal.value());
}

PARITY_CASE(value_pointer, shows_and_takes_values) {
  const Signal signal(4, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  volatile Value* pointer = nullptr;
  OK(hsa_amd_signal_value_pointer(signal.raw(), &pointer));
  NOTE(reinterpret_cast<uint64_t>(pointer) - signal.handle);
  signal.set(9);
  NOTE(+*pointer);
  *pointer = -3;
  NOTE(signal.value());
}

PARITY_CASE(value_pointer, a_plain_store_ends_a_wait) {
  const Signal signal(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  volatile Value* pointer = nullptr;
  OK(hsa_amd_signal_value_pointer(signal.raw(), &pointer));
  const std::jthread writer([&] {
    pauseBriefly();
    *pointer = -8;
  });
  NOTE(hsa_signal_wait_scacquire(signal.raw(), HSA_SIGNAL_CONDITION_LT, 0, kForever, HSA_WAIT_STATE_BLOCKED));
}

PARITY_CASE(value_pointer, bad_arguments) {
  const Signal signal(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  volatile Value* pointer = nullptr;
  NOTE(hsa_amd_signal_value_pointer(signal.raw(), nullptr));
  NOTE(hsa_amd_signal_value_pointer({}, &pointer));
  NOTE(hsa_amd_signal_value_pointer({strayHandle()}, &pointer));
}

}  // namespace
}  // namespace parity
