#include "agents/debug/debugger.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <memory>

#include "agents/base/step_aside.h"
#include "os/error.h"

namespace hsareplay::agents::debug {
namespace {

using dbgapi::LogLevel;
using dbgapi::Status;

// The library's log callback has no argument of the client's.
const ReportLog* gLibraryLog = nullptr;

void logForLibrary(LogLevel /*level*/, const char* message) {
  attempt([&] { gLibraryLog->write(fmt::format("rocm-dbgapi: {}\n", message)); });
}

Status giveProcessId(void* /*memory*/, pid_t* pid) { return *pid = ::getpid(), Status::Success; }

Status giveProcessInfo(void* memory, std::uint32_t query, std::size_t size, void* value) {
  constexpr std::uint32_t kProcessId = 1;
  constexpr auto kNotAvailable = static_cast<Status>(-4);
  if (query != kProcessId) return kNotAvailable;
  return size == sizeof(pid_t) ? giveProcessId(memory, static_cast<pid_t*>(value))
                               : Status::InvalidArgumentCompatibility;
}

Status transferMemory(void* memory, Word address, Word* size, void* read, const void* write) {
  const int descriptor = static_cast<const File*>(memory)->descriptor();
  const auto offset = static_cast<off_t>(address);
  const ssize_t done =
      read != nullptr ? ::pread(descriptor, read, *size, offset) : ::pwrite(descriptor, write, *size, offset);
  if (done < 0) return Status::MemoryAccess;
  *size = static_cast<Word>(done);
  return Status::Success;
}

// Code objects are listed afresh for each report, so the loader's breakpoint is not needed.
dbgapi::Callbacks callbacksFor(bool hasAbi076) {
  dbgapi::Callbacks callbacks{};
  callbacks.allocate = std::malloc;
  callbacks.deallocate = std::free;
  callbacks.insertBreakpoint = [](void*, Word, Word) { return Status::Success; };
  callbacks.removeBreakpoint = [](void*, Word) { return Status::Success; };
  if (hasAbi076) {
    callbacks.getInfo = giveProcessInfo;
    callbacks.transfer = transferMemory;
    callbacks.log = logForLibrary;
  } else {
    callbacks.getPid = giveProcessId;
    callbacks.logOf65 = logForLibrary;
  }
  return callbacks;
}

// The mock runtime has its own dbgapi beside it, which `ld.so --library-path` takes out of the search path.
void* openDbgapi() {
  if (void* loaded = ::dlopen(dbgapi::kLibrary, RTLD_LAZY | RTLD_NOLOAD)) return loaded;
  if (Dl_info mock{}; ::dladdr(::dlsym(RTLD_DEFAULT, "hsareplay_mock_control"), &mock) != 0) {
    const std::string_view path = mock.dli_fname;
    const std::string beside = std::string(path.substr(0, path.rfind('/') + 1)) + dbgapi::kLibrary;
    if (void* opened = ::dlopen(beside.c_str(), RTLD_LAZY)) return opened;
  }
  return ::dlopen(dbgapi::kLibrary, RTLD_LAZY);
}

}  // namespace

DbgapiLibrary::DbgapiLibrary() : handle_(openDbgapi()) {
  if (handle_ == nullptr) throw Error(fmt::format("the debug agent needs ROCm's dbgapi: {}", ::dlerror()));
  std::uint32_t major = 0;
  std::uint32_t patch = 0;
  callEntry(entryOf("get_version"), &major, &minor_, &patch);
}

Entry DbgapiLibrary::entryOf(const char* function) {
  Entry& entry = entries_[function];
  if (entry == nullptr)
    entry = reinterpret_cast<Entry>(::dlsym(handle_, fmt::format("amd_dbgapi_{}", function).c_str()));
  if (entry == nullptr) throw Error(fmt::format("{} lacks amd_dbgapi_{}", dbgapi::kLibrary, function));
  return entry;
}

Debugger::Debugger(DbgapiLibrary& library, const ReportLog& reportLog)
    : library_(library),
      reportLog_(reportLog),
      memory_(::open("/proc/self/mem", O_RDWR | O_CLOEXEC), "memory") {
  constexpr LogLevel kLibraryLevels[] = {LogLevel::None, LogLevel::FatalError, LogLevel::Warning,
                                         LogLevel::Info, LogLevel::Verbose};
  gLibraryLog = &reportLog;
  attempt("set_log_level", kLibraryLevels[static_cast<int>(reportLog.level())]);
  const dbgapi::Callbacks callbacks = callbacksFor(hasAbi076());
  // These are looked up now, so that the destructor cannot fail.
  for (const char* function : {"process_detach", "finalize"}) library.entryOf(function);
  call("initialize", &callbacks);
  const Status status = attempt("process_attach", &memory_, &process_);
  if (status != Status::Success) attempt("finalize");
  check("process_attach", status);
}

Debugger::~Debugger() {
  attempt("process_detach", process_);
  attempt("finalize");
}

void Debugger::check(const char* function, Status status) {
  if (status != Status::Success)
    throw Error(fmt::format("amd_dbgapi_{} failed (rc={})", function, static_cast<int>(status)));
}

std::string Debugger::takeText(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text != nullptr ? text : "";
}

std::vector<Word> Debugger::list(const char* function, Word owner) {
  std::size_t count = 0;
  Word* ids = nullptr;
  // The last argument is the optional `changed` output that some list functions have.
  call(function, owner, &count, &ids, nullptr);
  const std::unique_ptr<Word, void (*)(void*)> memory(ids, std::free);
  return {ids, ids + count};
}

Buffer Debugger::read(Word address, Word size, Word space, Word wave) {
  Buffer bytes(size);
  const std::uint32_t lane = wave != 0 ? 0 : dbgapi::kNoLane;
  bytes.resize(attempt("read_memory", process_, wave, lane, space, address, &size, bytes.data()) ==
                       Status::Success
                   ? size
                   : 0);
  return bytes;
}

std::vector<Debugger::Event> Debugger::takeEvents() {
  using enum dbgapi::EventKind;
  for (std::vector<Event> events;;) {
    Word id = 0;
    Event event{None};
    call("process_next_pending_event", process_, &id, &event.kind);
    if (event.kind == None) return events;
    if (event.kind == WaveStop || event.kind == WaveCommandTerminated)
      event.wave = info<Word>("event_get_info", id, dbgapi::EventInfo::Wave);
    if (event.kind == Runtime &&
        info<dbgapi::RuntimeState>("event_get_info", id, dbgapi::EventInfo::RuntimeState) !=
            dbgapi::RuntimeState::Loaded)
      throw Error("the runtime does not allow GPU debugging; ROCr 5 needs HSA_ENABLE_DEBUG=1");
    call("event_processed", id);
    events.push_back(event);
  }
}

}  // namespace hsareplay::agents::debug
