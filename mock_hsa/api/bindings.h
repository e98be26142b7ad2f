// Ties the API table's entries to the functions that implement them.
//
// An implementation takes the runtime and then its entry's parameters, with handles as words. It runs with
// the runtime lock held, and fails by throwing a Refusal. One that returns nothing has succeeded. An
// exception takes microseconds, so a query that programs expect to fail returns its status instead.
#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {

template <class T>
T fromWord(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return std::bit_cast<T>(word);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (word & 0xff) != 0;
  } else {
    return static_cast<T>(word);
  }
}

class Bindings {
 public:
  using Implementation = Word (*)(Runtime&, const Args&);

  Bindings();

  // Null for a function that the mock does not have.
  Implementation operator[](FunctionId id) const { return implementations_[indexOf(id)]; }

  template <FunctionId Id, auto Function>
  void bind() {
    static_assert(arityOf(Function) == describe(Id).arity);
    implementations_[indexOf(Id)] = adapt<Function>;
  }

  // Every memory order of an operation at once: the scheduler already orders everything.
  template <Role TheRole, auto Function>
  void bindRole() {
    static_assert(std::ranges::all_of(kFunctions, [](const rocm::Function& function) {
      return function.role != TheRole || function.arity == arityOf(Function);
    }));
    for (const rocm::Function& function : kFunctions) {
      if (function.role == TheRole) implementations_[indexOf(function.id)] = adapt<Function>;
    }
  }

 private:
  template <class Result, class... Params>
  static constexpr std::size_t arityOf(Result (* /*function*/)(Runtime&, Params...)) {
    return sizeof...(Params);
  }

  template <class Result, class... Params, std::size_t... I>
  static Word apply(Result (*function)(Runtime&, Params...), Runtime& runtime,
                    [[maybe_unused]] const Args& args, std::index_sequence<I...> /*indices*/) {
    if constexpr (std::is_void_v<Result>) {
      function(runtime, fromWord<Params>(args[I])...);
      return HSA_STATUS_SUCCESS;
    } else {
      return static_cast<Word>(function(runtime, fromWord<Params>(args[I])...));
    }
  }

  template <auto Function>
  static Word adapt(Runtime& runtime, const Args& args) {
    return apply(Function, runtime, args, std::make_index_sequence<arityOf(Function)>{});
  }

  std::array<Implementation, kFunctionIdLimit> implementations_{};
};

void bindTopologyApi(Bindings& bindings);
void bindSystemApi(Bindings& bindings);
void bindSignalApi(Bindings& bindings);
void bindQueueApi(Bindings& bindings);
void bindMemoryApi(Bindings& bindings);
void bindVirtualMemoryApi(Bindings& bindings);
void bindSharingApi(Bindings& bindings);
void bindCopyApi(Bindings& bindings);
void bindImageApi(Bindings& bindings);
void bindCodeApi(Bindings& bindings);
void bindExecutableApi(Bindings& bindings);

inline Bindings::Bindings() {
  for (auto* bindPart :
       {bindTopologyApi, bindSystemApi, bindSignalApi, bindQueueApi, bindMemoryApi, bindVirtualMemoryApi,
        bindSharingApi, bindCopyApi, bindImageApi, bindCodeApi, bindExecutableApi})
    bindPart(*this);
}

// Refuses a null output, and otherwise gives it to be assigned.
template <class T>
T& output(T* pointer) {
  if (pointer == nullptr) throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  return *pointer;
}

template <class T>
void put(void* value, T answer) {
  std::memcpy(value, &answer, sizeof answer);
}

// hsa_status_string, which also works before hsa_init.
void nameStatus(std::uint32_t status, const char** text, const RocrVersion& rocr);

// The 128 bytes of an EXTENSIONS attribute. They are the mock's own, not the recorded machine's.
void putExtensions(void* value, bool hasGpu);

std::vector<Entry> aqlProfileTable(const Runtime& runtime);

// An attribute of an executable's symbol or, if it has no address, of a code object's.
hsa_status_t answerSymbol(const Runtime& runtime, const Symbol& symbol, std::uint32_t attribute, void* value);

// "module::name", or the name alone.
std::string qualifiedName(const char* module, const char* name);

// Calls `callback(leading..., item, data)` for each item until one does not succeed. The callback must not be
// able to change the items.
template <class... Leading>
Word iterateInPlace(Runtime& runtime, std::span<const Word> items, Entry callback, Word data,
                    Leading... leading) {
  require(callback != nullptr);
  const RuntimeUnlock unlocked(runtime.scheduler());
  for (const Word item : items) {
    if (const Word status = narrowed(Type::Status, callEntry(callback, leading..., item, data)))
      return status;
  }
  return HSA_STATUS_SUCCESS;
}

// The same, over a copy of the items.
template <class... Leading>
Word iterate(Runtime& runtime, const std::vector<Word>& items, Entry callback, Word data,
             Leading... leading) {
  return iterateInPlace(runtime, std::vector<Word>(items), callback, data, leading...);
}

}  // namespace hsareplay::mock
