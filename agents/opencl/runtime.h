// What lies beneath the agent: the next layer, or the driver.
//
// It is never called with a lock of the agent's held. A driver runs the program's callbacks under locks of
// its own, and they call back into the agent.
#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include "agents/opencl/functions.h"

namespace hsareplay::agents::opencl {

class Runtime {
 public:
  explicit Runtime(const Table& table) : table_(table), typed_(std::bit_cast<cl_icd_dispatch>(table)) {}

  Word call(const Function& function, const Args& args) const {
    return function.invoke(table_[function.slot], args);
  }

  // The table may be a short one, so an entry may be missing.
  template <class Entry, class... Arguments>
  cl_int call(Entry cl_icd_dispatch::* entry, Arguments... arguments) const {
    return typed_.*entry != nullptr ? (typed_.*entry)(arguments...) : CL_INVALID_OPERATION;
  }

  // What a clGet...Info function answers, or `otherwise`.
  template <class T, class Entry, class Object>
  T info(Entry cl_icd_dispatch::* entry, Object object, cl_uint name, T otherwise = {}) const {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles.
    return call(entry, object, name, sizeof(T), static_cast<void*>(&value), nullptr) == CL_SUCCESS
               ? value
               : otherwise;
  }

  // Empty if there is no answer.
  template <class Entry, class Object>
  std::string text(Entry cl_icd_dispatch::* entry, Object object, cl_uint name) const {
    std::size_t size = 0;
    if (call(entry, object, name, std::size_t{0}, nullptr, &size) != CL_SUCCESS) return {};
    std::string answer(size, '\0');
    if (call(entry, object, name, size, answer.data(), nullptr) != CL_SUCCESS) return {};
    answer.resize(std::min(size, answer.find('\0')));
    return answer;
  }

 private:
  const Table table_;
  const cl_icd_dispatch typed_;
};

}  // namespace hsareplay::agents::opencl
