// Where reports and log lines go.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agents/debug/options.h"
#include "os/file.h"

namespace hsareplay::agents::debug {

class ReportLog {
 public:
  // Without a file, to stderr.
  ReportLog(File file, Options::Level level) : file_(std::move(file)), level_(level) {}

  Options::Level level() const { return level_; }

  // Unbuffered, as the process is often about to abort. What a file does not take goes to stderr.
  void write(std::string_view text) const {
    for (const int descriptor : {file_.descriptor(), STDERR_FILENO}) {
      for (ssize_t size = 1; descriptor >= 0 && size > 0 && !text.empty();) {
        size = TEMP_FAILURE_RETRY(::write(descriptor, text.data(), text.size()));
        text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
      }
    }
  }

  void log(Options::Level level, const std::string& message) const {
    using enum Options::Level;
    const char* label = level == Error ? "error: " : level == Warning ? "warning: " : "";
    if (level <= level_) write("rocm-debug-agent: " + (label + message) + '\n');
  }

 private:
  const File file_;
  const Options::Level level_;
};

}  // namespace hsareplay::agents::debug
