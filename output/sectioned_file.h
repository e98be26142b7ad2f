// A file whose parts all grow, and which has counts ahead of them, so that it has to be written anew each
// time. The parts wait in a scratch file meanwhile. The larger it gets, the less often it is rewritten.
#pragma once

#include "output/output_folder.h"

namespace hsareplay::output {

class SectionedFile {
 public:
  // Only addLine() changes one.
  struct Section {
    Word lines = 0;
    std::vector<std::pair<Word, Word>> extents;  // Offsets and sizes in the scratch file.
    std::string rest;
  };

  // The file is a row of these: some text, and then a section if there is one.
  struct Part {
    std::string text;
    const Section* section = nullptr;
  };
  using Parts = std::vector<Part>;

  // Throws Error.
  SectionedFile(const OutputFolder& folder, std::string name)
      : folder_(folder), name_(std::move(name)), scratch_(folder.createScratch()) {}

  // The line break is added.
  void addLine(Section& section, std::string_view line);
  // Marks the file as stale after a change outside its sections.
  void touch() { isStale_ = true; }

  // Returns whether the rewrite was left for later. With `now`, it never is.
  bool flush(bool now, const std::function<Parts()>& layout);

 private:
  void write(const File& file, const Parts& parts) const;
  void fail(const std::exception& error);

  const OutputFolder& folder_;
  const std::string name_;
  File scratch_;  // Closed after a failure.
  Word scratchBytes_ = 0;
  bool isStale_ = true;
  Word flushesLeftOut_ = 0;
};

}  // namespace hsareplay::output
