// A file whose parts all grow, and which has counts ahead of them, so that it has to be written anew each
// time. The parts wait in a scratch file meanwhile. The larger it gets, the less often it is rewritten.
#pragma once

#include "agents/output/output_folder.h"

namespace hsareplay::agents {

class SectionedFile {
 public:
  class Section {
   public:
    trace::Word lines() const { return lines_; }

   private:
    friend SectionedFile;

    trace::Word lines_ = 0;
    std::vector<std::pair<trace::Word, trace::Word>> extents_;  // Offsets and sizes in the scratch file.
    std::string rest_;
  };

  class Writer {
   public:
    void text(std::string_view text);
    void section(const Section& section);

   private:
    friend SectionedFile;
    Writer(const trace::File& scratch, const trace::File& file) : scratch_(scratch), file_(file) {}

    const trace::File& scratch_;
    const trace::File& file_;
    trace::Word size_ = 0;
  };

  // Throws Error.
  SectionedFile(const OutputFolder& folder, std::string name)
      : folder_(folder), name_(std::move(name)), scratch_(folder.createScratch()) {}

  // The line break is added.
  void addLine(Section& section, std::string_view line);
  // Something else that goes into it has changed.
  void touch() { isStale_ = true; }

  // Returns whether it was left for later, which it is not if `now`.
  bool flush(bool now, const std::function<void(Writer&)>& write);

 private:
  void fail(const std::exception& error);

  const OutputFolder& folder_;
  const std::string name_;
  trace::File scratch_;  // Closed after a failure.
  trace::Word scratchBytes_ = 0;
  bool isStale_ = true;
  trace::Word flushesLeftOut_ = 0;
};

}  // namespace hsareplay::agents
