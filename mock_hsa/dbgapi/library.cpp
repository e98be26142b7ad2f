#include "mock_hsa/dbgapi/library.h"

#include <algorithm>
#include <utility>

#include "os/error.h"

namespace hsareplay::mock {

using dbgapi::Status;

void DbgapiLibrary::Answer::text(std::string_view answer) const {
  (*this)(static_cast<void*>(nullptr));
  (*this)(static_cast<void*>(library.copyOf(answer)));
}

void DbgapiLibrary::attach(DebugPort* port, void* client, Word breakpointAddress) {
  demand(!attachment_, Status::AlreadyAttached);
  if (port == nullptr)
    log(dbgapi::LogLevel::FatalError, "this is hsareplay's mock, and needs the mock runtime");
  demand(port != nullptr, Status::Error);
  client_ = client;
  attachment_.emplace(*port, [this](const std::string& processor) {
    const std::optional<Disassembler>& found = architecture(architectureOf(processor)).disassembler;
    return found ? &*found : nullptr;
  });
  callbacks.insertBreakpoint(client, breakpointAddress, kBreakpoint);
  log(dbgapi::LogLevel::Info, "attached to the mock runtime");
}

void DbgapiLibrary::detach() {
  if (attachment_) callbacks.removeBreakpoint(client_, kBreakpoint);
  attachment_.reset();
  lastWaves.reset();
  lastCode.reset();
}

Attachment& DbgapiLibrary::attached(Status otherwise) {
  if (!attachment_) throw DbgapiFailure{otherwise};
  return *attachment_;
}

Attachment& DbgapiLibrary::process(Word id) {
  demand(id == kProcess, Status::InvalidProcessId);
  return attached(Status::InvalidProcessId);
}

Word DbgapiLibrary::architectureOf(const std::string& processor) {
  const auto known = std::ranges::find(architectures_, processor, &Architecture::processor);
  if (known != architectures_.end()) return static_cast<Word>(known - architectures_.begin()) + 1;
  Architecture& added = architectures_.emplace_back(Architecture{processor});
  try {
    added.disassembler.emplace(processor);
  } catch (const Error& error) {
    log(dbgapi::LogLevel::Warning, error.what());
  }
  return architectures_.size();
}

const DbgapiLibrary::Architecture& DbgapiLibrary::architecture(Word id, Status otherwise) const {
  demand(id - 1 < architectures_.size(), otherwise);
  return architectures_[id - 1];
}

char* DbgapiLibrary::copyOf(std::string_view text) const {
  auto* copy = static_cast<char*>(callbacks.allocate(text.size() + 1));
  demand(copy != nullptr, Status::ClientCallback);
  copy[text.copy(copy, text.size())] = '\0';
  return copy;
}

void DbgapiLibrary::giveList(const std::vector<Word>& ids, std::size_t* count, Word** list,
                             std::uint32_t* changed, std::optional<std::vector<Word>>* last) const {
  demand(count != nullptr && list != nullptr);
  const bool isNew = last == nullptr || std::exchange(*last, ids) != ids;
  if (changed != nullptr) *changed = isNew ? 1 : 0;
  *count = changed == nullptr || isNew ? ids.size() : 0;
  *list = *count > 0 ? static_cast<Word*>(callbacks.allocate(ids.size() * sizeof(Word))) : nullptr;
  demand(*count == 0 || *list != nullptr, Status::ClientCallback);
  std::copy_n(ids.begin(), *count, *list);
}

void DbgapiLibrary::log(dbgapi::LogLevel level, const std::string& message) const {
  if (level <= logLevel && callbacks.log != nullptr) callbacks.log(level, message.c_str());
}

}  // namespace hsareplay::mock
