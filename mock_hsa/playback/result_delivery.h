// Writes recorded results into the live program's memory.
#pragma once

#include "mock_hsa/playback/work_matcher.h"

namespace hsareplay::mock {

class ResultDelivery {
 public:
  // Takes a sentence about a result that may be wrong.
  using Warn = std::function<void(std::string_view)>;

  ResultDelivery(trace::WorkReader& reader, const BufferCatalogue& liveBuffers, Warn warn)
      : memory_(reader.memory()),
        kernelWrites_(reader.kernelWrites()),
        liveBuffers_(liveBuffers),
        warn_(std::move(warn)) {}

  // An address of the host's own may go up to the device and come back.
  void learnHostAddresses(const fb::WorkT& recorded, const fb::WorkT& live);

  static bool hasWholeDownload(const RecordedWork& recorded);
  // `to` has the host's address.
  void writeDownload(const WorkMatcher::Match& match, const Rows& to, const Extent& extent) const;
  // With `overOtherInputs`, the memory is known to differ from what the recorded kernel found there.
  // `areKernels` says whether the host cannot have made any of the changes. It is asked only if that matters.
  void writeChanges(const WorkMatcher::Match& match, fb::ResultForm form, bool overOtherInputs,
                    const std::function<bool()>& areKernels) const;

 private:
  std::vector<Word> liveWordsOf(const RecordedResult& result, const WorkMatcher::Buffers& buffers) const;

  const trace::ProgramMemory& memory_;
  trace::KernelWrites& kernelWrites_;
  const BufferCatalogue& liveBuffers_;
  Warn warn_;
  std::unordered_map<Word, Word> hostAddresses_;  // The live one, by the recorded one.
};

}  // namespace hsareplay::mock
