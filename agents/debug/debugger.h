// The process as amd-dbgapi shows it, through AMD's library or the mock, whichever the loader finds.
#pragma once

#include <map>
#include <vector>

#include "agents/debug/report_log.h"
#include "rocm/api/entries.h"
#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::agents::debug {

class DbgapiLibrary {
 public:
  // Throws Error.
  DbgapiLibrary();

  // Null if the library lacks the function. `name` is without amd_dbgapi_.
  Entry find(const std::string& name) const;
  // Of version 0.N.
  std::uint32_t minorVersion() const { return minor_; }

 private:
  void* handle_;
  std::uint32_t minor_ = 0;
};

// Stays attached for its lifetime. Only one may exist at a time. Failures throw Error.
class Debugger {
 public:
  Debugger(const DbgapiLibrary& library, const ReportLog& reportLog);
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  ~Debugger();

  Word process() const { return process_; }
  const ReportLog& reportLog() const { return reportLog_; }
  bool hasAbi076() const { return library_.minorVersion() >= 76; }

  template <class... Arguments>
  dbgapi::Status attempt(const char* function, Arguments... arguments) {
    return static_cast<dbgapi::Status>(callEntry(entryOf(function), toArgument(arguments)...));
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
  Entry entryOf(const char* function);

  const DbgapiLibrary& library_;
  const ReportLog& reportLog_;
  std::map<std::string_view, Entry> entries_;
  File memory_;
  Word process_ = 0;
};

}  // namespace hsareplay::agents::debug
