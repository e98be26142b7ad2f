// The process as amd-dbgapi shows it, through AMD's library or the mock, whichever the loader finds.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "agents/debug/description.h"
#include "os/file.h"
#include "rocm/api/entries.h"
#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::agents::debug {

// Where reports and log lines go.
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

class DbgapiLibrary {
 public:
  // Throws Error.
  DbgapiLibrary();

  // The name is without amd_dbgapi_. Throws Error if the library lacks the function.
  Entry entryOf(const char* function);
  bool hasAbi076() const { return minor_ >= 76; }

 private:
  void* handle_;
  std::uint32_t minor_ = 0;  // Of version 0.N.
  std::map<std::string_view, Entry> entries_;
};

// Stays attached for its lifetime. Only one may exist at a time. Failures throw Error.
class Debugger {
 public:
  Debugger(DbgapiLibrary& library, const ReportLog& reportLog);
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  ~Debugger();

  Word process() const { return process_; }
  const ReportLog& reportLog() const { return reportLog_; }
  bool hasAbi076() const { return library_.hasAbi076(); }

  template <class... Arguments>
  dbgapi::Status attempt(const char* function, Arguments... arguments) {
    return static_cast<dbgapi::Status>(callEntry(library_.entryOf(function), toArgument(arguments)...));
  }
  template <class... Arguments>
  void call(const char* function, Arguments... arguments) {
    check(function, attempt(function, arguments...));
  }
  static void check(const char* function, dbgapi::Status status);

  template <class T, class Query>
  T info(const char* function, Word id, Query query) {
    T value{};
    call(function, id, query, sizeof value, &value);
    return value;
  }
  template <class Query>
  std::string text(const char* function, Word id, Query query) {
    return takeText(toPointer<char>(info<Word>(function, id, query)));
  }
  static std::string takeText(char* text);
  std::vector<Word> list(const char* function, Word owner);

  // As much of it as can be read. `wave` is 0 for global memory.
  Buffer read(Word address, Word size, Word space = dbgapi::kGlobalAddressSpace, Word wave = 0);

  struct Event {
    dbgapi::EventKind kind;
    Word wave = 0;
  };
  // All that are pending, each marked as processed.
  std::vector<Event> takeEvents();

 private:
  DbgapiLibrary& library_;
  const ReportLog& reportLog_;
  File memory_;
  Word process_ = 0;
};

}  // namespace hsareplay::agents::debug
