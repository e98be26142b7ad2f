// A timeline in Chrome's trace event format, which Perfetto opens: the host's threads, and each device's
// queues and engines, with an arrow from a launch to its work.
#pragma once

#include <map>
#include <set>

#include "output/growing_file.h"

namespace hsareplay::output {

class Timeline {
 public:
  struct Slice {
    std::string_view name;
    std::string_view category;
    Word start = 0;
    Word end = 0;
    std::string arguments{};  // Members of a JSON object.
  };

  // Where an arrow starts.
  struct Source {
    Word thread = 0;  // 0 for no arrow.
    Word time = 0;
  };

  // Throws Error.
  Timeline(const OutputFolder& folder, const std::string& name, Word process, std::string_view processName);

  void addCall(Word thread, const Slice& slice);
  void addWork(const std::string& device, const std::string& track, const Slice& slice, const Source& source);
  void flush() { file_.flush(); }

 private:
  // Slices on one track must not overlap, so work that does goes onto a further one.
  struct Lane {
    Word id;
    Word busyUntil;
  };
  struct Device {
    Word id = 0;
    std::map<std::string, std::vector<Lane>> tracks;
  };

  void addName(std::string_view kind, Word process, Word thread, std::string_view name);
  void addSlice(Word process, Word thread, const Slice& slice);

  GrowingFile file_;
  const Word process_;
  std::set<Word> threads_;
  std::map<std::string, Device> devices_;
  Word lastId_;
  Word arrows_ = 0;
};

}  // namespace hsareplay::output
