// The API table as data: ids, look-ups, and calling a function by its description.
#pragma once

#include "rocm/api/vocabulary.h"

namespace hsareplay::inline rocm {

enum class FunctionId : std::uint16_t {
  None = 0,
#define HSA_FUNCTION(id, name, ...) name = (id),
#include "rocm/api/functions.def"
#undef HSA_FUNCTION
};

// Ids are below this, so that they can index arrays.
inline constexpr std::size_t kFunctionIdLimit = 512;

constexpr std::size_t indexOf(FunctionId id) { return static_cast<std::size_t>(id); }

namespace vocabulary {

inline constexpr Function kFunctions[] = {
#define HSA_FUNCTION(id, name, table, slot, kind, role, result, ...) \
  {FunctionId::name, #name, Table::table, slot, Class::kind, Role::role, result, {__VA_ARGS__}},
#include "rocm/api/functions.def"
#undef HSA_FUNCTION
};

inline constexpr auto kFunctionsById = [] {
  std::array<const Function*, kFunctionIdLimit> byId{};
  for (const Function& function : kFunctions) byId.at(indexOf(function.id)) = &function;
  return byId;
}();

}  // namespace vocabulary

using vocabulary::kFunctions;

// Null for an id that this build does not know.
constexpr const Function* findFunction(FunctionId id) {
  return indexOf(id) < kFunctionIdLimit ? vocabulary::kFunctionsById[indexOf(id)] : nullptr;
}

constexpr const Function& describe(FunctionId id) { return *vocabulary::kFunctionsById[indexOf(id)]; }

constexpr const Function* findFunction(std::string_view name) {
  for (const Function& function : kFunctions) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

// The address of a function whose type is known from the table only.
using Entry = void (*)();

template <class Signature>
Entry toEntry(Signature* function) {
  return reinterpret_cast<Entry>(function);
}

template <class... Words>
Word callEntry(Entry entry, Words... words) {
  return reinterpret_cast<Word (*)(Words...)>(entry)(words...);
}

// Calls a function of the class Batch with one element.
Word callAsBatch(const Function& function, Entry entry, const Args& element);

// The caller cleans the stack, so words beyond the function's arity do no harm.
inline Word callEntry(const Function& function, Entry entry, const Args& a) {
  if (function.kind == Class::Batch) [[unlikely]]
    return callAsBatch(function, entry, a);
  return narrowed(function.result,
                  callEntry(entry, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]));
}

}  // namespace hsareplay::inline rocm
