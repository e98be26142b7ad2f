// Names for a trace's handles. Handles are addresses, which mean nothing to a reader and are reused, so
// each object is numbered by its type in the order of creation: `signal#3` is the same object in every
// message about one trace.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <unordered_map>

#include "rocm/api/value_text.h"
#include "trace/format/event.h"

namespace hsareplay::trace {

class HandleNames {
 public:
  void observe(const Event& event) {
    if (event.data.empty()) return;
    if (event.kind == Kind::Return) observeReturn(event);
    if (event.kind == Kind::Detail) observeDetail(event);
  }

  // In hexadecimal if the trace has not introduced the handle.
  std::string operator()(Type type, Word handle) const;

  // The number of the signal or queue that this return, the last one observed, has created.
  std::optional<Word> lastCreatedBy(const Event& returned) const;

  // Null if no loaded kernel has this descriptor address.
  const std::string* kernelAt(Word kernelObject) const;

  // The queue whose doorbell this signal is, or 0.
  Word queueOfDoorbell(Word signal) const;

 private:
  void introduce(Type type, Word handle);
  void observeReturn(const Event& event);
  void observeDetail(const Event& event);

  struct Numbering {
    std::unordered_map<Word, std::uint64_t> byHandle;
    std::uint64_t next = 0;
  };
  std::array<Numbering, kTypeCount> numbering_;
  std::bitset<kFunctionIdLimit> wrapped_;
  std::unordered_map<Word, Word> doorbells_;
  std::unordered_map<Word, std::string> kernels_;
};

// Without `names`, handles are in hexadecimal.
std::string valueText(Type type, Word value, const HandleNames* names);
std::string arrayText(Type type, Bytes elements, const HandleNames* names = nullptr);

}  // namespace hsareplay::trace
