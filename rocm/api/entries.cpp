#include "rocm/api/entries.h"

namespace hsareplay::inline rocm {
namespace {

struct Collected {
  std::vector<Word> items;
  bool ranOutOfMemory = false;
};

// The runtime calls this, so it must not throw. A result other than 0 ends the iteration.
Word collectFirst(Word item, Collected* collected) {
  try {
    collected->items.push_back(item);
  } catch (const std::bad_alloc&) {
    collected->ranOutOfMemory = true;
  }
  return collected->ranOutOfMemory ? 1 : 0;
}

Word collectSecond(Word /*parent*/, Word item, Collected* collected) { return collectFirst(item, collected); }

}  // namespace

std::vector<Word> collect(const ApiEntries& api, FunctionId iterator, Word parent) {
  const Function& function = describe(iterator);
  Collected collected;
  Args args{parent};
  const bool itemIsFirst = signatureOf(function.callback()->callback).arity == 1;
  args.at(function.callbackParam) = toWord(itemIsFirst ? toEntry(collectFirst) : toEntry(collectSecond));
  args.at(function.callbackParam + 1) = toWord(&collected);
  api.call(function, args);
  if (collected.ranOutOfMemory) throw std::bad_alloc();
  return std::move(collected.items);
}

FunctionId iteratorOver(Domain domain) {
  switch (domain) {
    case Domain::Agent: return FunctionId::hsa_iterate_agents;
    case Domain::Cache: return FunctionId::hsa_agent_iterate_caches;
    case Domain::Isa: return FunctionId::hsa_agent_iterate_isas;
    case Domain::Wavefront: return FunctionId::hsa_isa_iterate_wavefronts;
    case Domain::Region: return FunctionId::hsa_agent_iterate_regions;
    case Domain::Pool: return FunctionId::hsa_amd_agent_iterate_memory_pools;
    default: return FunctionId::None;
  }
}

void wrapLoaderTable(Entry* table, std::size_t slots, const ApiEntries& next, const ApiEntries& wrappers) {
  for (const Function& function : kFunctions) {
    if (function.table == Table::Loader && function.slot < slots && next[function.id] != nullptr)
      table[function.slot] = wrappers[function.id];
  }
}

void fetchLoaderExtension(ApiEntries& api) {
  std::array<Entry, kLoaderSlots> table{};
  api.call<FunctionId::hsa_system_get_major_extension_table>(kLoaderExtension, 1, sizeof table, table.data());
  for (const Function& function : kFunctions) {
    if (function.table == Table::Loader) api[function.id] = table.at(function.slot);
  }
}

}  // namespace hsareplay::inline rocm
