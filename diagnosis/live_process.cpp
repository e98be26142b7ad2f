#include "diagnosis/live_process.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "os/process/thread_status.h"
#include "os/text/printable.h"

namespace hsareplay::diagnosis {
namespace {

constexpr std::size_t kDeepestBacktrace = 48;

// Debug information from this machine only: the standard search would ask debuginfod servers.
const Dwfl_Callbacks kLocalFiles{dwfl_linux_proc_find_elf, dwfl_build_id_find_debuginfo, nullptr, nullptr};

std::string fileNameOf(const char* path) {
  const std::string_view whole = path != nullptr ? path : "";
  return std::string(whole.substr(whole.rfind('/') + 1));
}

std::string symbolAt(Dwfl_Module* module, Word address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || offset >= symbol.st_size) return {};
  const std::string_view versioned = name;
  return demangle(std::string(versioned.substr(0, versioned.find('@'))));
}

struct SourceLine {
  const char* path = nullptr;
  Dwarf_Word number = 0;

  bool isInSystemHeader() const {
    const std::string_view text = path != nullptr ? path : "";
    return text.starts_with("/usr/include/") || text.find("/include/c++/") != std::string_view::npos;
  }
};

// Where the code at `address` was inlined, innermost first.
std::vector<SourceLine> inlinedAt(Dwfl_Module* module, Word address) {
  using Scopes = std::unique_ptr<Dwarf_Die, decltype(&std::free)>;
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Files* files = nullptr;
  Dwarf_Die* found = nullptr;
  if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
      dwarf_getscopes(unit, address - bias, &found) <= 0)
    return {};
  // Those go on with the inlined function's definition, and these with its callers.
  const Scopes lexical(found, std::free);
  const int depth = dwarf_getscopes_die(lexical.get(), &found);
  if (depth <= 0) return {};
  const Scopes nested(found, std::free);

  std::vector<SourceLine> sites;
  for (Dwarf_Die& scope : std::span(nested.get(), depth)) {
    Dwarf_Attribute attribute{};
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    if (dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &line) == 0)
      sites.push_back({dwarf_filesrc(files, file, nullptr, nullptr), line});
  }
  return sites;
}

// A lock or an atomic load is inlined from a system header, whose line tells nobody which one it is.
std::string lineAt(Dwfl_Module* module, Word address) {
  Dwfl_Line* entry = dwfl_module_getsrc(module, address);
  if (entry == nullptr) return {};
  int number = 0;
  const char* path = dwfl_lineinfo(entry, nullptr, &number, nullptr, nullptr, nullptr);
  SourceLine line{path, static_cast<Dwarf_Word>(number)};
  if (line.isInSystemHeader()) {
    const std::vector<SourceLine> sites = inlinedAt(module, address);
    const auto own = std::ranges::find_if_not(sites, &SourceLine::isInSystemHeader);
    if (own != sites.end()) line = *own;
  }
  return fmt::format("{}:{}", fileNameOf(line.path), line.number);
}

}  // namespace

std::string withoutSignature(std::string_view name) {
  constexpr std::string_view kCallOperator = "operator()";
  std::string text;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const char letter = name[i];
    if (depth == 0 && name.substr(i).starts_with(kCallOperator)) {
      text += kCallOperator;
      i += kCallOperator.size() - 1;
    } else if (letter == '(' || letter == '<') {
      ++depth;
    } else if (letter == ')' || letter == '>') {
      --depth;
    } else if (depth == 0) {
      // An unnamed namespace leaves its colons behind.
      const bool startsName = text.empty() || text.ends_with("::") || text.ends_with(' ');
      if (letter != ':' || !startsName) text += letter;
    }
  }
  // Other operators are spelt with brackets or spaces of their own.
  if (depth != 0 || text.find("operator") != text.find(kCallOperator)) return std::string(name);
  for (const std::string_view tail : {" const", " [clone"}) {
    for (std::size_t at = text.find(tail); at != std::string::npos; at = text.find(tail))
      text.erase(at, tail == " const" ? tail.size() : std::string::npos);
  }
  return text.substr(text.rfind(' ') + 1);
}

bool LiveProcess::Frame::isOurs() const {
  return module.starts_with("libhsareplay-") || module == "libhsa-runtime64.so.1" || module == "hsareplay";
}

bool LiveProcess::Frame::isPlumbing() const {
  const std::string name = withoutSignature(function);
  return isOurs() || module.starts_with("libc.so") || module.starts_with("libstdc++") ||
         module.starts_with("ld-") || module.starts_with("libhsa-runtime64") ||
         module.starts_with("libhsakmt") || name.starts_with("std::") || name.starts_with("__gnu_cxx::") ||
         name.starts_with("__gthread");
}

std::string LiveProcess::Frame::text() const {
  if (module.empty()) return fmt::format("{:#x}", address);
  if (function.empty()) return fmt::format("{}+{:#x}", module, offset);
  return line.empty() ? fmt::format("{} in {}", function, module)
                      : fmt::format("{} at {} in {}", function, line, module);
}

std::string LiveProcess::Frame::brief() const {
  Frame shorter = *this;
  shorter.function = withoutSignature(function);
  return shorter.text();
}

LiveProcess::LiveProcess(pid_t pid)
    : pid_(std::to_string(pid)),
      session_(dwfl_begin(&kLocalFiles), dwfl_end),
      memory_(::open(("/proc/" + pid_ + "/mem").c_str(), O_RDONLY | O_CLOEXEC), "the process's memory") {
  if (!session_) return;
  const bool reported = dwfl_linux_proc_report(session_.get(), pid) == 0;
  dwfl_report_end(session_.get(), nullptr, nullptr);
  unwinds_ = reported && dwfl_linux_proc_attach(session_.get(), pid, false) == 0;
}

LiveProcess::Frame LiveProcess::frameAt(Word address) const {
  Frame frame;
  frame.address = address;
  // The call is the instruction before.
  Dwfl_Module* module = session_ ? dwfl_addrmodule(session_.get(), address - 1) : nullptr;
  if (module == nullptr) return frame;
  Dwarf_Addr start = 0;
  frame.module =
      fileNameOf(dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  frame.offset = address - start;
  frame.function = symbolAt(module, address - 1);
  // Where they are installed, the C library's line tables take longer to read than most runs last.
  if (!frame.isPlumbing()) frame.line = lineAt(module, address - 1);
  return frame;
}

std::string LiveProcess::variableAt(Word address) const {
  // Zeroed variables lie beyond what is mapped from their file.
  struct Search {
    Word address;
    Dwfl_Module* module = nullptr;
    Dwarf_Addr start = 0;
  } search{address};
  const auto consider = [](Dwfl_Module* module, void**, const char*, Dwarf_Addr start, void* data) -> int {
    if (auto& best = *static_cast<Search*>(data); start <= best.address && start > best.start)
      best = {best.address, module, start};
    return DWARF_CB_OK;
  };
  if (session_) dwfl_getmodules(session_.get(), consider, &search, 0);
  return search.module != nullptr ? symbolAt(search.module, address) : "";
}

std::vector<LiveProcess::Frame> LiveProcess::backtrace(std::int32_t tid) const {
  std::vector<Word> addresses;
  const auto collect = [](Dwfl_Frame* frame, void* data) -> int {
    auto& found = *static_cast<std::vector<Word>*>(data);
    Dwarf_Addr address = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &address, &interrupted)) return DWARF_CB_ABORT;
    found.push_back(interrupted ? address + 1 : address);
    return found.size() < kDeepestBacktrace ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  if (unwinds_ && tid != 0) dwfl_getthread_frames(session_.get(), tid, collect, &addresses);

  std::vector<Frame> frames;
  for (const Word address : addresses) {
    Frame frame = frameAt(address);
    // What our own code has called to do the waiting is of no interest either.
    if (frame.isOurs() && std::ranges::all_of(frames, &Frame::isPlumbing)) frames.clear();
    if (!frame.isOurs()) frames.push_back(std::move(frame));
  }
  return frames;
}

std::vector<HostThread> LiveProcess::threads() const {
  std::vector<HostThread> all;
  for (const std::int32_t tid : kernel::threadIds(pid_)) all.push_back(kernel::describeThread(tid, pid_));
  return all;
}

void LiveProcess::explainSleeps(std::vector<protocol::HangSnapshot::Thread>& threads) const {
  const auto numberOf = [&](std::int32_t tid) -> std::optional<std::uint32_t> {
    const auto found = std::ranges::find(
        threads, tid, [](const protocol::HangSnapshot::Thread& thread) { return thread.host.tid; });
    return tid != 0 && found != threads.end() ? std::optional(found->host.number) : std::nullopt;
  };
  for (protocol::HangSnapshot::Thread& thread : threads) {
    HostThread& host = thread.host;
    if (host.wait == HostWait::Kernel && host.systemCall == "sleep") host.wait = HostWait::Sleep;
    if (host.wait != HostWait::Kernel || host.object == 0) continue;
    // glibc's mutex is a word that is 2 while it is contended, a count and the owner. A join waits on the id.
    std::array<std::int32_t, 3> words{};
    if (::pread(memory_.descriptor(), words.data(), sizeof words, static_cast<off_t>(host.object)) !=
        sizeof words)
      continue;
    const bool isMutex = words[0] == 2 && numberOf(words[2]);
    host.other = numberOf(isMutex ? words[2] : words[0]);
    host.wait = isMutex ? HostWait::Mutex : host.other ? HostWait::Join : HostWait::Futex;
  }
}

}  // namespace hsareplay::diagnosis
