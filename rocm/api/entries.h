// A set of HSA functions to call, whoever provides them.
#pragma once

#include <type_traits>
#include <vector>

#include "rocm/api/table.h"

namespace hsareplay::inline rocm {

template <class T>
Word toArgument(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return toWord(value);
  } else {
    return static_cast<Word>(value);
  }
}

class ApiEntries {
 public:
  Entry& operator[](FunctionId id) { return entries_[indexOf(id)]; }
  Entry operator[](FunctionId id) const { return entries_[indexOf(id)]; }

  const Entry* slotOf(FunctionId id) const { return &entries_[indexOf(id)]; }

  // Handles pass as words.
  template <FunctionId Id, class... Arguments>
  Word call(Arguments... arguments) const {
    static_assert(sizeof...(Arguments) == describe(Id).arity);
    constexpr Type kResult = describe(Id).result;
    if constexpr (describe(Id).kind == Class::Batch) {
      return call(describe(Id), {toArgument(arguments)...});
    } else {
      return narrowed(kResult, callEntry((*this)[Id], toArgument(arguments)...));
    }
  }

  Word call(const Function& function, const Args& args) const {
    return callEntry(function, (*this)[function.id], args);
  }

  // An attribute of at most a word, or 0 if the query fails.
  template <FunctionId Id>
  Word attribute(Word handle, Word id) const {
    Word value = 0;
    call<Id>(handle, id, &value);
    return value;
  }

 private:
  std::array<Entry, kFunctionIdLimit> entries_{};
};

// Everything that an iterator yields, where its callback's last handle is the item.
std::vector<Word> collect(const ApiEntries& api, FunctionId iterator, Word parent = 0);

// The iterator over the parts of this domain; None for the system and for links.
FunctionId iteratorOver(Domain domain);

// The loader extension's id, and its table's functions in order.
inline constexpr Word kLoaderExtension = 0x201;
inline constexpr std::size_t kLoaderSlots = 7;

// How many of them a minor version has; 0 for one that is not known.
constexpr std::size_t loaderSlotsOfMinor(Word minor) {
  constexpr std::array<std::size_t, 4> kSlots{3, 5, 6, 7};
  return minor < kSlots.size() ? kSlots.at(minor) : 0;
}

// Puts wrappers into a caller's copy of that table, for the functions that `next` has.
void wrapLoaderTable(Entry* table, std::size_t slots, const ApiEntries& next, const ApiEntries& wrappers);

// Adds the loader extension's functions, which are neither exported nor in a tool's table.
void fetchLoaderExtension(ApiEntries& api);

}  // namespace hsareplay::inline rocm
