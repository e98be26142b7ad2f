// The OpenCL agent's output: .atp, the timeline, and the sampler's counts.
#pragma once

#include <map>
#include <optional>

#include "agents/opencl/call_text.h"
#include "agents/opencl/commands.h"
#include "agents/opencl/description.h"
#include "agents/opencl/sampler.h"
#include "output/timeline.h"

namespace hsareplay::agents::opencl {

class OpenClFiles {
 public:
  struct Entry {
    AtpFile::Call call;
    Sampler::Values counts;
    Word repeats = 1;  // Of a poll.
  };

  // Throws Error.
  OpenClFiles(const output::OutputFolder& folder, const CommonSettings& settings, const OpenClSettings& own,
              Ids& ids, const Sampler& sampler);

  void addHeader(std::string_view line) { atp_.addHeader(line); }
  // If it repeats its thread's last call, a poll, it is counted with that one.
  bool collapse(const Entry& entry);
  void addCall(const Function& function, Entry entry);
  void addCommand(const Command& command);

  // As SectionedFile::flush.
  bool flush(bool whole);

 private:
  void endPolls(Word thread);
  void write(const Entry& entry);

  Ids& ids_;
  const bool collapses_;
  AtpFile atp_;
  output::Timeline timeline_;
  std::optional<output::GrowingFile> samples_;
  std::map<Word, Entry> polls_;   // By thread: not yet in the files.
  std::map<Word, Word> written_;  // By thread.
};

}  // namespace hsareplay::agents::opencl
