// Hardware and soft queues: creation, indices and settings.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "tests/parity/objects.h"

namespace parity {
namespace {

void noteAndDestroy(hsa_queue_t* queue) {
  if (queue == nullptr) return;
  NOTE(queue->type);
  NOTE(queue->features);
  NOTE(queue->size);
  NOTE(hsa_queue_load_read_index_relaxed(queue));
  NOTE(hsa_queue_load_write_index_relaxed(queue));
  NOTE(hsa_queue_destroy(queue));
}

void noteQueue(hsa_agent_t agent, uint32_t size, uint32_t type = HSA_QUEUE_TYPE_MULTI,
               uint32_t privateBytes = UINT32_MAX, uint32_t groupBytes = UINT32_MAX) {
  hsa_queue_t* queue = nullptr;
  NOTE(hsa_queue_create(agent, size, type, nullptr, nullptr, privateBytes, groupBytes, &queue));
  noteAndDestroy(queue);
}

uint32_t gpuNumber(uint32_t attribute) {
  uint32_t value = 0;
  OK(call("hsa_agent_get_info", gpu, attribute, &value));
  return value;
}

PARITY_CASE(queue, multi) { noteQueue(gpu, 256); }
PARITY_CASE(queue, single) { noteQueue(gpu, 256, HSA_QUEUE_TYPE_SINGLE); }
PARITY_CASE(queue, cooperative) { noteQueue(gpu, 256, HSA_QUEUE_TYPE_COOPERATIVE); }
PARITY_CASE(queue, the_cooperative_one_is_shared_until_its_last_user_destroys_it) {
  std::array<hsa_queue_t*, 2> users{};
  for (hsa_queue_t*& queue : users)
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, 0, 0, &queue));
  NOTE(users[0] == users[1]);
  for (hsa_queue_t* queue : users) {
    const Signal done;
    submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    await(done);
    NOTE(hsa_queue_load_write_index_relaxed(queue));
    NOTE(hsa_queue_destroy(queue));
  }
  noteQueue(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE);
}
PARITY_CASE(queue, of_an_unknown_type) { noteQueue(gpu, 256, 3); }
PARITY_CASE(queue, of_size_zero) { noteQueue(gpu, 0); }
PARITY_CASE(queue, of_a_size_that_is_no_power_of_two) { noteQueue(gpu, 96); }
PARITY_CASE(queue, of_the_largest_size) { noteQueue(gpu, gpuNumber(HSA_AGENT_INFO_QUEUE_MAX_SIZE)); }
PARITY_CASE(queue, above_the_largest_size) { noteQueue(gpu, 2 * gpuNumber(HSA_AGENT_INFO_QUEUE_MAX_SIZE)); }
PARITY_CASE(queue, below_the_smallest_size) {
  for (const uint32_t size : {1, 32}) noteQueue(gpu, size);
}
PARITY_CASE(queue, on_the_host) { noteQueue(cpu, 64); }
PARITY_CASE(queue, on_a_bad_agent) {
  for (const uint64_t handle : {uint64_t{0}, strayHandle()}) noteQueue({handle}, 64);
}
PARITY_CASE(queue, with_no_scratch) { noteQueue(gpu, 64, HSA_QUEUE_TYPE_MULTI, 0, 0); }
PARITY_CASE(queue, with_some_scratch) { noteQueue(gpu, 64, HSA_QUEUE_TYPE_MULTI, 64); }
PARITY_CASE(queue, with_too_much_scratch) { noteQueue(gpu, 64, HSA_QUEUE_TYPE_MULTI, 262129); }
PARITY_CASE(queue, with_too_much_group_memory) { noteQueue(gpu, 64, HSA_QUEUE_TYPE_MULTI, 0, 1 << 30); }

PARITY_CASE(queue, create_with_null_output) {
  NOTE(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, nullptr));
}

PARITY_CASE(queue, ids_count_up) {
  const Queue first;
  const Queue second;
  NOTE(second->id - first->id);
  const uint64_t destroyed = Queue()->id;
  NOTE(Queue()->id - destroyed);
}

PARITY_CASE(queue, starts_with_invalid_headers) {
  const Queue queue;
  const auto* packets = static_cast<const hsa_barrier_and_packet_t*>(queue->base_address);
  NOTE(reinterpret_cast<uint64_t>(packets) % kPage);
  NOTE(std::ranges::count(packets, packets + queue->size, HSA_PACKET_TYPE_INVALID,
                          &hsa_barrier_and_packet_t::header));
}

PARITY_CASE(queue, is_an_amd_queue) {
  const Queue queue;
  const auto& memory = *reinterpret_cast<const amd_queue_t*>(queue.raw);
  hsa_queue_add_write_index_relaxed(queue, 3);
  NOTE(+memory.write_dispatch_id);
  NOTE(+memory.read_dispatch_id);
  NOTE(memory.read_dispatch_id_field_base_byte_offset);
  NOTE(memory.group_segment_aperture_base_hi);
  NOTE(memory.private_segment_aperture_base_hi);
}

PARITY_CASE(queue, properties_at_the_start) {
  NOTE(reinterpret_cast<const amd_queue_t*>(Queue().raw)->queue_properties);
}

PARITY_CASE(queue, tells_kernels_the_size_of_the_gpu) {
  const Queue queue;
  NOTE(reinterpret_cast<const amd_queue_t*>(queue.raw)->max_cu_id);
  NOTE(reinterpret_cast<const amd_queue_t*>(queue.raw)->max_wave_id);
}

PARITY_CASE(queue, doorbell_is_a_signal_of_its_own_kind) {
  const Queue queue;
  const auto& doorbell = *reinterpret_cast<const amd_signal_t*>(queue->doorbell_signal.handle);
  volatile hsa_signal_value_t* pointer = nullptr;
  NOTE(doorbell.kind);
  NOTE(static_cast<const void*>(doorbell.queue_ptr) == queue.raw);
  NOTE(hsa_amd_signal_value_pointer(queue->doorbell_signal, &pointer));
}

PARITY_CASE(queue, profiling_shows_in_its_properties) {
  const Queue queue;
  for (const int enable : {1, 0, 2}) {
    NOTE(hsa_amd_profiling_set_profiler_enabled(queue, enable));
    NOTE(reinterpret_cast<const amd_queue_t*>(queue.raw)->queue_properties &
         AMD_QUEUE_PROPERTIES_ENABLE_PROFILING);
  }
}

PARITY_CASE(queue, inactivate_twice) {
  const Queue queue;
  for (int i = 0; i < 2; ++i) NOTE(hsa_queue_inactivate(queue));
}

void noteEveryCallOn(hsa_queue_t* queue) {
  uint32_t mask = 1;
  NOTE(hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH));
  NOTE(hsa_amd_queue_cu_set_mask(queue, 32, &mask));
  NOTE(hsa_amd_queue_cu_get_mask(queue, 32, &mask));
  NOTE(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  NOTE(hsa_queue_inactivate(queue));
  NOTE(hsa_queue_destroy(queue));
}

PARITY_CASE(queue, null) { noteEveryCallOn(nullptr); }
PARITY_CASE(queue, stray) { noteEveryCallOn(reinterpret_cast<hsa_queue_t*>(strayHandle())); }

PARITY_CASE(queue, priorities) {
  const Queue queue;
  for (const int priority : {0, 1, 2, 3, -1}) NOTE(call("hsa_amd_queue_set_priority", queue.raw, priority));
}

PARITY_CASE_63(queue, info) {
  const Queue first;
  const Queue second;
  hsa_agent_t agent{};
  std::array<uint64_t, 2> doorbells{};
  NOTE(call("hsa_amd_queue_get_info", first.raw, 0, &agent));
  NOTE(nameOf(agent));
  NOTE(call("hsa_amd_queue_get_info", first.raw, 1, &doorbells[0]));
  NOTE(call("hsa_amd_queue_get_info", second.raw, 1, &doorbells[1]));
  NOTE(doorbells[0] != doorbells[1]);
}

PARITY_CASE_63(queue, info_refusals) {
  uint64_t value = 0;
  NOTE(call("hsa_amd_queue_get_info", Queue().raw, 2, &value));
  NOTE(call("hsa_amd_queue_get_info", nullptr, 0, &value));
}

void noteCuMask(hsa_queue_t* queue, uint32_t bits = 128) {
  std::array<uint32_t, 8> mask;
  mask.fill(0xa5a5a5a5);
  NOTE(hsa_amd_queue_cu_get_mask(queue, bits, mask.data()));
  noteBytes("mask", mask.data(), sizeof mask);
}

void noteSetCuMask(hsa_queue_t* queue, std::vector<uint32_t> mask) {
  NOTE(hsa_amd_queue_cu_set_mask(queue, static_cast<uint32_t>(32 * mask.size()), mask.data()));
  noteCuMask(queue);
}

PARITY_CASE(cu_mask, starts_with_every_unit) { noteCuMask(Queue()); }
PARITY_CASE(cu_mask, read_in_part) { noteCuMask(Queue(), 32); }
PARITY_CASE(cu_mask, read_beyond_the_gpu) { noteCuMask(Queue(), 256); }
PARITY_CASE(cu_mask, short_one_clears_the_rest) { noteSetCuMask(Queue(), {0xf0f0}); }
PARITY_CASE(cu_mask, long_one_is_cut_to_the_gpu) {
  noteSetCuMask(Queue(), std::vector<uint32_t>(6, 0x55555555));
}
PARITY_CASE(cu_mask, of_no_unit) { noteSetCuMask(Queue(), {0, 0, 0, 0}); }

PARITY_CASE(cu_mask, of_no_bits_resets) {
  const Queue queue;
  noteSetCuMask(queue, {3});
  noteSetCuMask(queue, {});
}

PARITY_CASE(cu_mask, belongs_to_one_queue) {
  const Queue masked;
  const Queue other;
  noteSetCuMask(masked, {1, 2});
  noteCuMask(other);
}

PARITY_CASE(cu_mask, bad_arguments) {
  const Queue queue;
  uint32_t mask = 1;
  NOTE(hsa_amd_queue_cu_set_mask(queue, 31, &mask));
  NOTE(hsa_amd_queue_cu_set_mask(queue, 32, nullptr));
  NOTE(hsa_amd_queue_cu_get_mask(queue, 32, nullptr));
  for (const uint32_t bits : {0, 33}) noteCuMask(queue, bits);
}

hsa_queue_t* softQueue(hsa_signal_t doorbell, uint32_t size = 16, uint32_t type = HSA_QUEUE_TYPE_MULTI,
                       uint32_t features = HSA_QUEUE_FEATURE_AGENT_DISPATCH,
                       hsa_region_t region = hostRegion()) {
  hsa_queue_t* queue = nullptr;
  NOTE(hsa_soft_queue_create(region, size, type, features, doorbell, &queue));
  return queue;
}

PARITY_CASE(soft_queue, keeps_its_type_and_features) {
  noteAndDestroy(softQueue(Signal().raw(), 8, HSA_QUEUE_TYPE_SINGLE, 3));
}
PARITY_CASE(soft_queue, of_one_packet) { noteAndDestroy(softQueue(Signal().raw(), 1)); }
PARITY_CASE(soft_queue, cannot_be_cooperative) {
  noteAndDestroy(softQueue(Signal().raw(), 8, HSA_QUEUE_TYPE_COOPERATIVE));
}
PARITY_CASE(soft_queue, with_no_features) {
  noteAndDestroy(softQueue(Signal().raw(), 8, HSA_QUEUE_TYPE_MULTI, 0));
}
PARITY_CASE(soft_queue, takes_few_settings) { noteEveryCallOn(softQueue(Signal().raw())); }

PARITY_CASE(soft_queue, of_a_bad_size) {
  for (const uint32_t size : {0, 3}) noteAndDestroy(softQueue(Signal().raw(), size));
}

PARITY_CASE(soft_queue, with_a_bad_doorbell) {
  for (const uint64_t handle : {uint64_t{0}, strayHandle()}) noteAndDestroy(softQueue({handle}));
}

PARITY_CASE(soft_queue, in_a_bad_region) {
  for (const uint64_t handle : {uint64_t{0}, strayHandle()})
    noteAndDestroy(softQueue(Signal().raw(), 8, 0, 1, {handle}));
}

PARITY_CASE(soft_queue, in_every_region) {
  const Signal doorbell;
  for (const uint64_t region : allRegions()) noteAndDestroy(softQueue(doorbell.raw(), 8, 0, 1, {region}));
}

PARITY_CASE(soft_queue, is_left_to_the_program) {
  const Signal doorbell(-1);
  const Signal done(1);
  hsa_queue_t* queue = softQueue(doorbell.raw());
  auto* slots = static_cast<hsa_agent_dispatch_packet_t*>(queue->base_address);
  NOTE(slots[15].header);
  NOTE(queue->doorbell_signal.handle == doorbell.handle);
  hsa_agent_dispatch_packet_t packet{};
  packet.completion_signal = done.raw();
  submit(queue, HSA_PACKET_TYPE_AGENT_DISPATCH, packet);
  pauseBriefly();
  NOTE(doorbell.value());
  NOTE(done.value());
  NOTE(slots[0].header);
  noteAndDestroy(queue);
}

// Nothing is rung, so a hardware queue's indices are only numbers.
void addIndexOperation(const std::string& operation, const std::vector<std::string>& orders,
                       void (*apply)(const char* function, hsa_queue_t*)) {
  for (const std::string& order : orders) {
    const std::string name = operation + '_' += order;
    addCase("index." + name, kNothing, [=] {
      const Signal doorbell;
      for (hsa_queue_t* queue : {softQueue(doorbell.raw()), createQueue()}) {
        hsa_queue_store_write_index_relaxed(queue, 5);
        // The read index of a hardware queue is the device's.
        if (operation != "store_read_index" || queue->doorbell_signal.handle == doorbell.handle)
          apply(("hsa_queue_" + name).c_str(), queue);
        noteAndDestroy(queue);
      }
    });
  }
}

const Registration kIndexCases([] {
  const std::vector<std::string> all{"relaxed", "scacquire", "screlease", "scacq_screl",
                                     "acquire", "release",   "acq_rel"};
  addIndexOperation("add_write_index", all, [](const char* function, hsa_queue_t* queue) {
    for (const uint64_t count : {uint64_t{0}, uint64_t{7}, UINT64_MAX})
      NOTE(call<uint64_t>(function, queue, count));
  });
  addIndexOperation("cas_write_index", all, [](const char* function, hsa_queue_t* queue) {
    for (const uint64_t expected : {4, 5, 5}) NOTE(call<uint64_t>(function, queue, expected, expected + 9));
  });
  for (const char* index : {"read_index", "write_index"}) {
    addIndexOperation(
        std::string("load_") + index, {"relaxed", "scacquire", "acquire"},
        [](const char* function, hsa_queue_t* queue) { NOTE(call<uint64_t>(function, queue)); });
    addIndexOperation(
        std::string("store_") + index, {"relaxed", "screlease", "release"},
        [](const char* function, hsa_queue_t* queue) { call<void>(function, queue, uint64_t{3}); });
  }
});

}  // namespace
}  // namespace parity
