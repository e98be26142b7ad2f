// The work and the results of the recordings that a process may follow.
#pragma once

#include <deque>

#include "mock_hsa/playback/buffer_catalogue.h"
#include "protocol/launch.h"
#include "rocm/hip/spans.h"
#include "trace/format/contents.h"

namespace hsareplay::mock {

struct RecordedResult {
  fb::ContentT content;
  trace::ContentStore::Blob bytes;
};

struct RecordedProcess;

struct RecordedWork {
  bool isOfGraph() const {
    const SpanFunction* function = SpanFunction::find(form.span);
    return function != nullptr && function->name == "hipGraphLaunch";
  }

  bool isEndless() const;
  // Null if it had none.
  const protocol::GpuFault* fault() const;

  fb::WorkT form;
  const RecordedProcess* process = nullptr;
  trace::EventId event{};
  trace::ThreadId thread{};
  std::vector<RecordedResult> results{};
  Nanoseconds lateness = 0;
};

// Its buffers' numbers are changed so that no other recorded process has the same.
struct RecordedProcess {
  RecordedProcess() = default;
  // Throws Error.
  RecordedProcess(protocol::Launch::Recording recording, Word place);
  RecordedProcess(const RecordedProcess&) = delete;
  RecordedProcess& operator=(const RecordedProcess&) = delete;

  protocol::Launch::Recording source;
  fb::Contents contents{};
  bool isWhole = false;  // The trace goes on to the program's exit.
  bool hasSpans = false;
  // By Work::thread. The main thread is 0, and the others count from 1 in the order of their creation.
  std::map<std::uint32_t, Word> birthOrder{{0, 0}};
  std::deque<RecordedWork> work;  // By number.
  BufferCatalogue buffers;
  std::unordered_map<Word, std::string> kernels;  // Symbols, by their hashes.
};

}  // namespace hsareplay::mock
