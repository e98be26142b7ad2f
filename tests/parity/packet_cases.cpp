// What the device does with each type of packet, and the times that it leaves in signals.
#include <thread>

#include "tests/parity/objects.h"

namespace parity {
namespace {

constexpr auto kAnd = HSA_PACKET_TYPE_BARRIER_AND;
constexpr auto kOr = HSA_PACKET_TYPE_BARRIER_OR;
constexpr auto kDispatch = HSA_PACKET_TYPE_KERNEL_DISPATCH;

const Code& storeOne() {
  static const Code kCode = loadCode(builtFile("kernel.hsaco").c_str());
  return kCode;
}

hsa_kernel_dispatch_packet_t kernelWith(hsa_signal_t completion) {
  // Where the kernel's one argument would be.
  static char* const kArguments = allocate(hostMemory(), kPage);
  hsa_kernel_dispatch_packet_t packet = dispatchOf(storeOne(), completion);
  packet.kernarg_address = kArguments;
  return packet;
}

// A queue, and the completion signal of what a case puts into it.
struct Submission {
  void noteHeld() const {
    pauseBriefly();
    note("while held", done.value());
  }

  void noteCompletion(int64_t value = 0) const {
    await(done.raw(), value);
    const uint64_t written = hsa_queue_load_write_index_relaxed(queue);
    while (hsa_queue_load_read_index_scacquire(queue) < written) sched_yield();
    note("completed at read index", hsa_queue_load_read_index_scacquire(queue));
  }

  void barrier(hsa_packet_type_t type, std::initializer_list<size_t> slots) const {
    hsa_barrier_and_packet_t packet = barrierOn({}, done.raw());
    for (const size_t slot : slots) packet.dep_signal[slot] = gates.at(slot).raw();
    submit(queue, type, packet);
  }

  Signal done{1};
  std::array<Signal, 5> gates{Signal(1), Signal(1), Signal(1), Signal(1), Signal(1)};
  Queue queue;
};

PARITY_CASE(barrier_and, without_dependencies) {
  const Submission work;
  work.barrier(kAnd, {});
  work.noteCompletion();
}

PARITY_CASE(barrier_and, needs_all_five) {
  const Submission work;
  work.barrier(kAnd, {0, 1, 2, 3, 4});
  for (const Signal& gate : work.gates) {
    work.noteHeld();
    gate.set(0);
  }
  work.noteCompletion();
}

PARITY_CASE(barrier_and, looks_past_null_dependencies) {
  const Submission work;
  work.barrier(kAnd, {4});
  work.noteHeld();
  work.gates[4].set(0);
  work.noteCompletion();
}

PARITY_CASE(barrier_and, needs_zero_in_all_64_bits) {
  const Submission work;
  work.barrier(kAnd, {0});
  work.gates[0].set(int64_t{1} << 32);
  work.noteHeld();
  work.gates[0].set(0);
  work.noteCompletion();
}

PARITY_CASE(barrier_and, holds_later_packets_without_the_barrier_bit) {
  const Submission work;
  submit(work.queue, kAnd, barrierOn(work.gates[0].raw(), {}), false);
  submit(work.queue, kDispatch, kernelWith(work.done.raw()), false);
  work.noteHeld();
  work.gates[0].set(0);
  work.noteCompletion();
}

PARITY_CASE(barrier_and, waits_for_another_queue) {
  const Submission work;
  const Queue other;
  work.barrier(kAnd, {0});
  work.noteHeld();
  submit(other, kDispatch, kernelWith(work.gates[0].raw()));
  work.noteCompletion();
}

PARITY_CASE(barrier_and, waits_for_a_copy) {
  const Buffer host(hostMemory());
  const Buffer device(gpuMemory());
  const Submission work;
  writePattern(host.data, kPage);
  work.barrier(kAnd, {0});
  OK(hsa_amd_memory_async_copy(device.data, gpu, host.data, cpu, kPage, 0, nullptr, work.gates[0].raw()));
  work.noteCompletion();
  noteContents("copied", device.data, kPage);
}

PARITY_CASE(barrier_and, sees_a_plain_store) {
  const Signal gate(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  const Submission work;
  volatile hsa_signal_value_t* value = nullptr;
  OK(hsa_amd_signal_value_pointer(gate.raw(), &value));
  submit(work.queue, kAnd, barrierOn(gate.raw(), work.done.raw()));
  work.noteHeld();
  *value = 0;
  work.noteCompletion();
}

PARITY_CASE(barrier_and, sees_a_silent_store) {
  const Submission work;
  work.barrier(kAnd, {0});
  work.noteHeld();
  hsa_signal_silent_store_screlease(work.gates[0].raw(), 0);
  work.noteCompletion();
}

PARITY_CASE(barrier_or, needs_any_one) {
  const Submission work;
  work.barrier(kOr, {0, 1, 2, 3, 4});
  work.noteHeld();
  work.gates[3].set(0);
  work.noteCompletion();
}

PARITY_CASE(barrier_or, a_null_dependency_does_not_count) {
  const Submission work;
  work.barrier(kOr, {2});
  work.noteHeld();
  work.gates[2].set(0);
  work.noteCompletion();
}

struct BarrierValue {
  uint16_t header = 0;
  uint8_t format = 2;
  std::array<uint8_t, 5> unused{};
  hsa_signal_t signal{};
  int64_t value = 0;
  int64_t mask = -1;
  uint32_t condition = 0;
  std::array<uint8_t, 20> reserved{};
  hsa_signal_t completion{};
};

void noteBarrierValue(hsa_signal_condition_t condition, int64_t value, int64_t mask, int64_t miss,
                      int64_t hit) {
  const Submission work;
  work.gates[0].set(miss);
  submit(work.queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC,
         BarrierValue{.signal = work.gates[0].raw(),
                      .value = value,
                      .mask = mask,
                      .condition = condition,
                      .completion = work.done.raw()});
  work.noteHeld();
  work.gates[0].set(hit);
  work.noteCompletion();
}

PARITY_CASE(barrier_value, equal) { noteBarrierValue(HSA_SIGNAL_CONDITION_EQ, 7, -1, 0, 7); }
PARITY_CASE(barrier_value, not_equal) { noteBarrierValue(HSA_SIGNAL_CONDITION_NE, 7, -1, 7, 8); }
PARITY_CASE(barrier_value, less) { noteBarrierValue(HSA_SIGNAL_CONDITION_LT, 7, -1, 7, -1); }
PARITY_CASE(barrier_value, at_least) { noteBarrierValue(HSA_SIGNAL_CONDITION_GTE, 7, -1, -1, 7); }
PARITY_CASE(barrier_value, masked) { noteBarrierValue(HSA_SIGNAL_CONDITION_EQ, 0x30, 0xf0, 0x23, 0x1234); }

PARITY_CASE(barrier_value, without_a_signal) {
  const Submission work;
  submit(work.queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC,
         BarrierValue{.value = 1, .completion = work.done.raw()});
  work.noteCompletion();
}

PARITY_CASE(dispatch, takes_one_off_its_signal) {
  const Submission work;
  for (const int64_t initial : {int64_t{1}, int64_t{0}, int64_t{1} << 32, INT64_MIN}) {
    work.done.set(initial);
    submit(work.queue, kDispatch, kernelWith(work.done.raw()));
    work.noteCompletion(static_cast<int64_t>(static_cast<uint64_t>(initial) - 1));
  }
}

PARITY_CASE(dispatch, without_a_signal_then_a_barrier) {
  const Submission work;
  for (int i = 0; i < 3; ++i) submit(work.queue, kDispatch, kernelWith({}), false);
  work.barrier(kAnd, {});
  work.noteCompletion();
}

PARITY_CASE(dispatch, the_barrier_bit_waits_for_earlier_ones) {
  const Submission work;
  for (const Signal& gate : work.gates) submit(work.queue, kDispatch, kernelWith(gate.raw()), false);
  submit(work.queue, kDispatch, kernelWith(work.done.raw()));
  work.noteCompletion();
  for (const Signal& gate : work.gates) NOTE(gate.value());
}

PARITY_CASE(dispatch, in_three_dimensions_with_fences) {
  const Submission work;
  hsa_kernel_dispatch_packet_t packet = kernelWith(work.done.raw());
  packet.setup = 3;
  packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 4;
  packet.grid_size_x = packet.grid_size_y = packet.grid_size_z = 9;
  const uint64_t index = hsa_queue_add_write_index_relaxed(work.queue, 1);
  publish(work.queue, index,
          kDispatch | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
              HSA_FENCE_SCOPE_AGENT << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
          packet);
  ring(work.queue, index);
  work.noteCompletion();
  const auto& slot = *static_cast<const hsa_kernel_dispatch_packet_t*>(work.queue->base_address);
  NOTE(slot.header & 0xff);
  NOTE(slot.grid_size_z);
}

PARITY_CASE(dispatch, completes_a_signal_without_an_interrupt) {
  const Signal done(1, HSA_AMD_SIGNAL_AMD_GPU_ONLY);
  const Queue queue;
  submit(queue, kDispatch, kernelWith(done.raw()));
  NOTE(hsa_signal_wait_scacquire(done.raw(), HSA_SIGNAL_CONDITION_NE, 1, kForever, HSA_WAIT_STATE_BLOCKED));
}

PARITY_CASE(ring, wraps_around) {
  const Submission work;
  work.done.set(200);
  for (int i = 0; i < 200; ++i) submit(work.queue, kDispatch, kernelWith(work.done.raw()), i % 3 == 0);
  work.noteCompletion();
}

PARITY_CASE(ring, one_doorbell_for_a_full_ring) {
  const Submission work;
  work.done.set(64);
  hsa_queue_store_write_index_screlease(work.queue, 64);
  for (uint64_t i = 0; i < 64; ++i) publish(work.queue, i, headerOf(kAnd), barrierOn({}, work.done.raw()));
  work.noteHeld();
  ring(work.queue, 63);
  work.noteCompletion();
}

PARITY_CASE(ring, waits_at_an_unpublished_slot) {
  const Submission work;
  const uint64_t skipped = hsa_queue_add_write_index_relaxed(work.queue, 1);
  work.barrier(kAnd, {});
  work.noteHeld();
  NOTE(hsa_queue_load_read_index_scacquire(work.queue));
  publish(work.queue, skipped, headerOf(kAnd), barrierOn({}, {}));
  ring(work.queue, skipped);
  work.noteCompletion();
}

PARITY_CASE(ring, a_repeated_doorbell_repeats_nothing) {
  const Submission work;
  work.barrier(kAnd, {});
  work.noteCompletion();
  ring(work.queue, 0);
  work.noteHeld();
}

PARITY_CASE(ring, takes_several_producers) {
  const Submission work;
  work.done.set(300);
  const hsa_kernel_dispatch_packet_t packet = kernelWith(work.done.raw());
  std::array<std::jthread, 3> producers;
  for (std::jthread& producer : producers) {
    producer = std::jthread([&] {
      for (int i = 0; i < 100; ++i) submit(work.queue, kDispatch, packet);
    });
  }
  work.noteCompletion();
}

PARITY_CASE(ring, a_held_queue_does_not_hold_another) {
  const Submission held;
  const Submission free;
  held.barrier(kAnd, {0});
  free.barrier(kAnd, {});
  free.noteCompletion();
  held.noteHeld();
  held.gates[0].set(0);
  held.noteCompletion();
}

PARITY_CASE(ring, inactivation_drops_held_work) {
  const Submission work;
  work.barrier(kAnd, {0});
  NOTE(hsa_queue_inactivate(work.queue));
  work.gates[0].set(0);
  work.noteHeld();
}

PARITY_CASE(ring, destruction_drops_held_work) {
  const Signal gate(1);
  const Signal done(1);
  hsa_queue_t* queue = createQueue();
  submit(queue, kAnd, barrierOn(gate.raw(), done.raw()));
  NOTE(hsa_queue_destroy(queue));
  gate.set(0);
  pauseBriefly();
  NOTE(done.value());
}

PARITY_CASE(ring, held_work_survives_new_settings) {
  const Submission work;
  const uint32_t mask = 0xf;
  work.barrier(kAnd, {0});
  NOTE(hsa_amd_queue_set_priority(work.queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  NOTE(hsa_amd_queue_cu_set_mask(work.queue, 32, &mask));
  work.gates[0].set(0);
  work.noteCompletion();
}

hsa_amd_profiling_dispatch_time_t timeOf(const Signal& signal) {
  hsa_amd_profiling_dispatch_time_t time{};
  NOTE(hsa_amd_profiling_get_dispatch_time(gpu, signal.raw(), &time));
  return time;
}

PARITY_CASE(dispatch_time, is_in_the_systems_clock) {
  // Far more than ROCr's error in relating the two clocks, and far less than the time since either began.
  constexpr uint64_t kSlack = 1'000'000'000;
  const Submission work;
  OK(hsa_amd_profiling_set_profiler_enabled(work.queue, 1));
  const uint64_t before = timestamp();
  submit(work.queue, kDispatch, kernelWith(work.done.raw()));
  work.noteCompletion();
  const auto time = timeOf(work.done);
  NOTE(time.start + kSlack > before && time.end < timestamp() + kSlack);
  NOTE(time.start != 0 && time.end != 0);
}

PARITY_CASE(dispatch_time, is_written_for_a_barrier) {
  const Submission work;
  OK(hsa_amd_profiling_set_profiler_enabled(work.queue, 1));
  work.barrier(kAnd, {});
  work.noteCompletion();
  NOTE(timeOf(work.done).end != 0);
}

PARITY_CASE(dispatch_time, of_an_unused_signal) {
  const auto time = timeOf(Signal());
  NOTE(time.end - time.start);
}

PARITY_CASE(dispatch_time, bad_arguments) {
  const Signal signal;
  hsa_amd_profiling_dispatch_time_t time{};
  NOTE(hsa_amd_profiling_get_dispatch_time(gpu, signal.raw(), nullptr));
  NOTE(hsa_amd_profiling_get_dispatch_time(cpu, signal.raw(), &time));
  NOTE(hsa_amd_profiling_get_dispatch_time({}, signal.raw(), &time));
  NOTE(hsa_amd_profiling_get_dispatch_time(gpu, {}, &time));
  NOTE(hsa_amd_profiling_get_dispatch_time(gpu, {strayHandle()}, &time));
}

PARITY_CASE(dispatch_time, converting_ticks_needs_a_gpu) {
  uint64_t tick = 0;
  for (const hsa_agent_t agent : {gpu, cpu, hsa_agent_t{}})
    NOTE(hsa_amd_profiling_convert_tick_to_system_domain(agent, 1, &tick));
  NOTE(hsa_amd_profiling_convert_tick_to_system_domain(gpu, 1, nullptr));
}

}  // namespace
}  // namespace parity
