// A file that is only added to, and is whole after each flush. If it cannot be written, that is said once,
// and the program goes on.
#pragma once

#include "output/output_folder.h"

namespace hsareplay::output {

class GrowingFile {
 public:
  // `tail` stays at the end. Throws Error.
  GrowingFile(const OutputFolder& folder, const std::string& name, std::string head, std::string tail = {});

  void append(std::string_view text);
  void flush();

 private:
  File file_;
  std::string buffer_;
  const std::string tail_;
  Word written_ = 0;
};

}  // namespace hsareplay::output
