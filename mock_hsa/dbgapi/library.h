// The state from amd_dbgapi_initialize to amd_dbgapi_finalize, and the helpers that return results to the
// client.
#pragma once

#include <cstring>
#include <deque>
#include <optional>
#include <vector>

#include "mock_hsa/dbgapi/attachment.h"

namespace hsareplay::mock {

class DbgapiLibrary {
 public:
  // There is one process, the calling one, and it has one breakpoint.
  static constexpr Word kProcess = 1;
  static constexpr Word kBreakpoint = 1;

  struct Architecture {
    std::string processor;
    std::optional<Disassembler> disassembler{};
  };

  // Where a ..._get_info puts its answer.
  struct Answer {
    const DbgapiLibrary& library;
    std::size_t size;
    void* value;

    template <class T>
    void operator()(const T& answer) const {
      demand(value != nullptr);
      demand(size == sizeof answer, dbgapi::Status::InvalidArgumentCompatibility);
      std::memcpy(value, static_cast<const void*>(&answer), sizeof answer);
    }
    void text(std::string_view answer) const;
  };

  explicit DbgapiLibrary(const dbgapi::Callbacks& callbacks) : callbacks(callbacks) {}

  void attach(DebugPort* port, void* client, Word breakpointAddress);
  void detach();
  Attachment& attached(dbgapi::Status otherwise);
  Attachment& process(Word id);

  Word architectureOf(const std::string& processor);
  const Architecture& architecture(Word id,
                                   dbgapi::Status otherwise = dbgapi::Status::InvalidArchitectureId) const;

  // In the client's memory.
  char* copyOf(std::string_view text) const;
  // If the client passes `changed`, a list that equals `last` is not returned again.
  void giveList(const std::vector<Word>& ids, std::size_t* count, Word** list,
                std::uint32_t* changed = nullptr, std::optional<std::vector<Word>>* last = nullptr) const;

  void log(dbgapi::LogLevel level, const std::string& message) const;

  static inline dbgapi::LogLevel logLevel = dbgapi::LogLevel::None;  // It may be set before initialisation.
  const dbgapi::Callbacks callbacks;
  std::optional<std::vector<Word>> lastWaves;
  std::optional<std::vector<Word>> lastCode;

 private:
  std::deque<Architecture> architectures_;
  void* client_ = nullptr;
  std::optional<Attachment> attachment_;
};

}  // namespace hsareplay::mock
