// Where a function's pointer lies in the tables that ROCr hands to tools.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rocm/api/table.h"

namespace hsareplay::inline rocm {

// Every table starts with this. Its "minor version" is the table's size in bytes.
struct TableVersion {
  std::uint32_t major = 0;
  std::uint32_t bytes = 0;
  std::uint32_t step = 0;
  std::uint32_t reserved = 0;

  std::size_t slotCount() const { return bytes < sizeof *this ? 0 : (bytes - sizeof *this) / sizeof(Entry); }
  Entry* slots() { return reinterpret_cast<Entry*>(this + 1); }
};

// The part of HsaApiTable that every ROCr since 5.2 has.
struct RootTable {
  TableVersion version;
  TableVersion* core = nullptr;
  TableVersion* amd = nullptr;
  TableVersion* finalizer = nullptr;
  TableVersion* image = nullptr;

  TableVersion* find(Table table) const {
    switch (table) {
      case Table::Core: return core;
      case Table::Amd: return amd;
      case Table::Image: return image;
      case Table::Loader:
      case Table::None: break;
    }
    return nullptr;
  }
};

// The function's slot in a table of the given length, if that table has it.
//
// ROCr twice inserted slots into the middle of the AMD table without changing its major version, so
// only the length tells the layouts apart.
constexpr std::optional<std::size_t> slotIn(const Function& function, std::size_t slotCount) {
  struct Insertion {
    FunctionId first;
    std::size_t count;
    std::size_t firstLengthWithIt;
  };
  constexpr Insertion kInsertions[] = {
      {FunctionId::hsa_amd_spm_acquire, 3, 51},                  // ROCr 5.5
      {FunctionId::hsa_amd_memory_async_copy_on_engine, 2, 55},  // ROCr 5.6
  };
  std::size_t slot = function.slot;
  for (const Insertion& insertion : kInsertions) {
    const std::size_t at = describe(insertion.first).slot;
    if (function.table != Table::Amd || slotCount >= insertion.firstLengthWithIt || slot < at) continue;
    if (slot < at + insertion.count) return std::nullopt;
    slot -= insertion.count;
  }
  return slot < slotCount ? std::optional(slot) : std::nullopt;
}

// As a trace's header names it.
std::string_view nameOf(Table table);

// "slot 93 of ROCr's amd_ext table". The numbers are the arguments of unknown_function.
std::string slotText(Word table, Word slot);

// Whether the runtime that holds `table` has some other function in this one's slot.
bool slotHoldsAnother(const RootTable& table, const Function& function);

// Each function that the tables have, with its slot, which may be written to.
template <class Visitor>
void forEachSlot(const RootTable& table, Visitor visit) {
  for (const Function& function : kFunctions) {
    TableVersion* version = table.find(function.table);
    const std::optional<std::size_t> slot =
        version != nullptr ? slotIn(function, version->slotCount()) : std::nullopt;
    if (slot && version->slots()[*slot] != nullptr && !slotHoldsAnother(table, function))
      visit(function.id, version->slots()[*slot]);
  }
}

// The slots of one table that forEachSlot() does not visit, because no entry describes them.
std::vector<std::size_t> undescribedSlots(const RootTable& root, Table table);

// How many slots a table of that length has beyond those that are described.
constexpr std::size_t unknownSlots(Table table, std::size_t slotCount) {
  std::size_t unknown = slotCount;
  for (const Function& function : kFunctions) {
    if (function.table == table && slotIn(function, slotCount)) --unknown;
  }
  return unknown;
}

}  // namespace hsareplay::inline rocm
