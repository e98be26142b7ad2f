// A file that is only added to, and is whole after each flush. If it cannot be written, that is said once,
// and the program goes on.
#pragma once

#include "agents/output/output_folder.h"

namespace hsareplay::agents {

class GrowingFile {
 public:
  // `tail` stays at the end. Throws Error.
  GrowingFile(const OutputFolder& folder, const std::string& name, std::string head, std::string tail = {});

  void append(std::string_view text);
  void flush();

 private:
  trace::File file_;
  std::string buffer_;
  const std::string tail_;
  trace::Word written_ = 0;
};

}  // namespace hsareplay::agents
