// The words among a launch's arguments that may be addresses.
#pragma once

#include "mock_hsa/code/loader.h"
#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {

struct ArgumentWord {
  std::size_t argument = 0;  // From 0.
  Word offset = 0;           // In the argument.
  Word argumentBytes = 0;
  Word value = 0;
  bool isPointer = false;  // Otherwise it is a number, or part of a structure.
  std::string_view access{};

  // Linux maps nothing this low for a process, and nothing this high.
  bool mayBeAddress() const { return value >= kPageBytes && value < Word{1} << 57; }
};

// Visits the words of the explicit arguments. Without metadata, as for the test kit's kernels, each word is
// one argument and is taken for a pointer.
template <class Visit>
void forEachArgumentWord(const Symbol& kernel, const AqlPacket& dispatch, const Memory& memory, Visit visit) {
  const KernelMetadata* metadata = kernel.code.metadata.get();
  const bool isDescribed = metadata != nullptr && metadata->kernargSize != 0;
  const Word size = isDescribed ? metadata->kernargSize : kernel.code.kernargSize;
  const std::shared_ptr<Allocation> holder =
      size != 0 ? memory.find(dispatch.words[AqlPacket::kKernarg]) : nullptr;
  if (!holder) return;
  const Word start = memory.toHost(dispatch.words[AqlPacket::kKernarg]);
  const Bytes bytes{toPointer<const std::uint8_t>(start),
                    std::min(size, holder->start + holder->size - start)};
  if (!isDescribed) {
    for (std::size_t i = 0; i < bytes.size() / sizeof(Word); ++i)
      visit(ArgumentWord{i, 0, sizeof(Word), elementOf(bytes, Type::U64, i), true});
    return;
  }
  for (std::size_t i = 0; i < metadata->arguments.size(); ++i) {
    const KernelArgument& argument = metadata->arguments[i];
    const bool isPointer = argument.kind == "global_buffer";
    if ((!isPointer && argument.kind != "by_value") || Word{argument.offset} + argument.size > bytes.size())
      continue;
    for (Word offset = 0; offset < argument.size; offset += sizeof(Word)) {
      Word value = 0;
      std::memcpy(&value, &bytes[argument.offset + offset], std::min(sizeof value, argument.size - offset));
      visit(ArgumentWord{i, offset, argument.size, value, isPointer, argument.access});
    }
  }
}

}  // namespace hsareplay::mock
