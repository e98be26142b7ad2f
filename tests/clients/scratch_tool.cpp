// An HSA tool that prints each scratch event of the tools table.
#include <hsa/hsa_api_trace.h>

#include <array>
#include <cinttypes>
#include <cstdio>

namespace {

// As in hsa_amd_tool.h, which the headers of ROCr 5.2 lack.
struct Event {
  uint32_t kind;
  const hsa_queue_t* queue;
  uint32_t flags;
  uint64_t dispatchId;
  size_t size;
  size_t slots;
};
struct ToolsTable {
  ApiTableVersion version;
  std::array<hsa_status_t (*)(const Event*), 6> slots;
};
struct RootTable {
  ApiTableVersion version;
  std::array<void*, 4> older;
  ToolsTable* tools;
};

template <uint32_t Kind>
hsa_status_t print(const Event* event) {
  constexpr std::array kNames{"",         "alloc_start",   "alloc_end",  "free_start",
                              "free_end", "reclaim_start", "reclaim_end"};
  printf("%s queue=%" PRIu64 " flags=%u", event->kind == Kind ? kNames[Kind] : "wrong slot", event->queue->id,
         event->flags);
  if (Kind <= 2) printf(" dispatch=%" PRIu64, event->dispatchId);
  if (Kind == 2) printf(" size=%zu slots=%zu", event->size, event->slots);
  puts("");
  return HSA_STATUS_SUCCESS;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(RootTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  if (table->version.minor_id < sizeof *table) return false;
  table->tools->slots = {print<1>, print<2>, print<3>, print<4>, print<5>, print<6>};
  return true;
}
