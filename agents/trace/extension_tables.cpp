#include "agents/trace/extension_tables.h"

#include <hsa/hsa.h>

#include <atomic>

namespace hsareplay::agents {
namespace {

namespace aqlprofile {

using namespace vocabulary;

constexpr Function described(std::string_view name, Type result, std::initializer_list<Param> params) {
  return {FunctionId::None, name, Table::Loader, 0, Class::Regular, Role::Query, result, params};
}

// In the table's order. ROCr 5.2 has the first ten.
constexpr Function kSlots[] = {
    described("hsa_ven_amd_aqlprofile_version_major", U32, {}),
    described("hsa_ven_amd_aqlprofile_version_minor", U32, {}),
    described("hsa_ven_amd_aqlprofile_error_string", Status, {opaque("str")}),
    described("hsa_ven_amd_aqlprofile_validate_event", Status,
              {in(Type::Agent, "agent"), fields(U32, "event", 3), out(Bool, "result")}),
    described("hsa_ven_amd_aqlprofile_start", Status, {opaque("profile"), opaque("aql_start_packet")}),
    described("hsa_ven_amd_aqlprofile_stop", Status, {opaque("profile"), opaque("aql_stop_packet")}),
    described("hsa_ven_amd_aqlprofile_read", Status, {opaque("profile"), opaque("aql_read_packet")}),
    described("hsa_ven_amd_aqlprofile_legacy_get_pm4", Status, {opaque("aql_packet"), opaque("data")}),
    described("hsa_ven_amd_aqlprofile_get_info", Status,
              {opaque("profile"), in(U32, "attribute"), opaque("value")}),
    described("hsa_ven_amd_aqlprofile_iterate_data", Status,
              {opaque("profile"), opaque("callback"), opaque("data")}),
    described("hsa_ven_amd_aqlprofile_iterate_event_ids", Status, {opaque("callback")}),
    // The event is passed by value, in two registers.
    described("hsa_ven_amd_aqlprofile_iterate_event_coord", Status,
              {in(Type::Agent, "agent"), in(U32, "block_name"), in(U32, "counter_id"), in(U32, "sample_id"),
               opaque("callback"), opaque("userdata")}),
    described("hsa_ven_amd_aqlprofile_att_marker", Status,
              {opaque("profile"), opaque("aql_marker_packet"), in(U32, "data"), in(U32, "channel")}),
};
constexpr std::size_t kSlotCount = std::size(kSlots);
constexpr std::size_t kSlotsOfVersion1 = 10;

std::atomic<ProfileTracer> gTracer;
std::array<std::atomic<Entry>, kSlotCount> gNext;

template <std::size_t Slot>
Word wrapper(Word a, Word b, Word c, Word d, Word e, Word f) {
  return gTracer.load()(kSlots[Slot], gNext[Slot], {a, b, c, d, e, f});
}

}  // namespace aqlprofile

void wrapProfileTable(std::span<Entry> table, const ApiEntries& next) {
  using namespace aqlprofile;
  static const auto kWrappers = []<std::size_t... Slot>(std::index_sequence<Slot...> /*slots*/) {
    return std::array{toEntry(wrapper<Slot>)...};
  }(std::make_index_sequence<kSlotCount>{});
  // The caller's table may be longer than the runtime's, and the rest is then not ours to read.
  std::array<Entry, kSlotCount> filled{};
  next.call<FunctionId::hsa_system_get_major_extension_table>(HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof filled,
                                                              filled.data());
  for (std::size_t slot = 0; slot < std::min(table.size(), kSlotCount); ++slot) {
    if (filled.at(slot) == nullptr) continue;
    gNext.at(slot) = filled.at(slot);
    table[slot] = kWrappers.at(slot);
  }
}

}  // namespace

void wrapExtensionTable(const Function& function, const Args& args, const ApiEntries& next,
                        ProfileTracer tracer) {
  aqlprofile::gTracer = tracer;
  const Word extension = narrowed(Type::U16, args[0]);
  const bool hasLength = function.id == FunctionId::hsa_system_get_major_extension_table;
  auto* table = toPointer<Entry>(args[3]);
  if (extension == HSA_EXTENSION_AMD_AQLPROFILE)
    wrapProfileTable({table, hasLength ? args[2] / sizeof(Entry) : aqlprofile::kSlotsOfVersion1}, next);
  if (extension == kLoaderExtension)
    wrapLoaderTable(table,
                    hasLength ? args[2] / sizeof(Entry) : loaderSlotsOfMinor(narrowed(Type::U16, args[2])),
                    next, hsaWrappers());
}

}  // namespace hsareplay::agents
