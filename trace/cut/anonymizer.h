// Takes out of a trace what could tell whose it is or what it computes: contents, and the names of the
// program, its host, threads, tools, kernels, variables, functions, files and ranges. The runtime's own
// kernels keep theirs.
//
// Only what is known to be harmless is kept. A new kind of detail is left out, and a new field of a kept one
// does not compile until it has been reviewed.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "trace/format/detail.h"

namespace hsareplay::trace {

class Anonymizer {
 public:
  static void anonymize(fb::HeaderT& header);
  static void anonymize(fb::EndingT& ending);

  // In place of the first of these, for each trace of a job. The job's hosts and programs stay distinct, its
  // starts keep their distances, and a kernel has one name in all of its traces.
  void beginTraceOfJob(fb::HeaderT& header);

  // Empty for an event that is to be left out. The result is valid until the next call.
  std::optional<Event> anonymize(const Event& event);

 private:
  std::string nameFor(std::string_view name);
  Buffer harmlessPartOf(const Event& event);
  void rewriteTexts(const Event& event);

  std::map<std::string, std::size_t, std::less<>> names_;
  std::map<std::string, std::size_t, std::less<>> ranges_;
  std::map<std::string, std::size_t> hosts_;
  std::map<std::string, std::size_t> programs_;
  std::optional<Word> firstStart_;
  // For each thread: which of the calls that it is in are asking for a name.
  std::map<ThreadId, std::vector<bool>> asking_;
  Buffer data_;
};

}  // namespace hsareplay::trace
