#include "diagnosis/live_process.h"

#include <fmt/core.h>
#include <unistd.h>

#include "os/process/thread_status.h"

namespace hsareplay::diagnosis {
namespace {

constexpr std::size_t kDeepestBacktrace = 48;

std::string fileNameOf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool isSystemHeader(std::string_view path) {
  return path.starts_with("/usr/include/") ||
         std::ranges::any_of(std::array{"/include/c++/", "/lib/gcc/", "/lib/clang/"},
                             [&](const char* folder) { return path.find(folder) != std::string_view::npos; });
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

bool LiveProcess::Frame::isInSystemModule() const {
  // Before glibc 2.34, the files have names such as libc-2.28.so and libpthread-2.28.so.
  return isOurs() || module.starts_with("libc.so") || module.starts_with("libc-2.") ||
         module.starts_with("libpthread") || module.starts_with("libdl-2.") ||
         module.starts_with("libstdc++") || module.starts_with("ld-") ||
         module.starts_with("libhsa-runtime64") || module.starts_with("libhsakmt");
}

bool LiveProcess::Frame::isSystemCode() const {
  const std::string name = withoutSignature(function);
  return isInSystemModule() || name.starts_with("std::") || name.starts_with("__gnu_cxx::") ||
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
  return inlinedInto.empty() ? shorter.text()
                             : fmt::format("{}, inlined into {}", shorter.text(), inlinedInto);
}

LiveProcess::LiveProcess(pid_t pid)
    : pid_(std::to_string(pid)),
      symbols_(linkedLibdw(), pid),
      memory_(::open(("/proc/" + pid_ + "/mem").c_str(), O_RDONLY | O_CLOEXEC), "the process's memory") {}

// One frame for each function that was inlined at the call, and at least one in all.
std::vector<LiveProcess::Frame> LiveProcess::framesAt(Word address) const {
  // The call is the instruction before the return address.
  const auto [module, offset, function] = symbols_.symbolAt(address - 1);
  const Frame outer{address, function, "", fileNameOf(module), offset + 1};
  // Where they are installed, the C library's line tables take longer to read than most runs last.
  if (outer.isInSystemModule()) return {outer};
  std::vector<Frame> frames;
  const auto add = [&](const Symbolizer::SourceFrame& source) {
    std::string line = fileNameOf(source.line.file);
    if (source.line.number != 0) line += fmt::format(":{}", source.line.number);
    frames.push_back({address, source.function, std::move(line), outer.module, outer.offset});
  };
  // A lock or an atomic load is inlined from a system header, whose line does not tell which lock it is.
  const std::vector<Symbolizer::SourceFrame>& sources = symbols_.sourceAt(address - 1);
  for (const Symbolizer::SourceFrame& source : sources) {
    if (!isSystemHeader(source.line.file)) add(source);
  }
  if (frames.empty()) add(sources.back());
  for (Frame& inlined : std::span(frames).first(frames.size() - 1))
    inlined.inlinedInto =
        fmt::format("{} at {}", withoutSignature(frames.back().function), frames.back().line);
  return frames;
}

std::vector<LiveProcess::Frame> LiveProcess::backtrace(std::int32_t tid) const {
  std::vector<Frame> frames;
  for (const Word address : symbols_.unwind(tid, kDeepestBacktrace)) {
    for (Frame& frame : framesAt(address)) {
      // The library functions that hsareplay has called to do the waiting are left out too.
      if (frame.isOurs() && std::ranges::all_of(frames, &Frame::isSystemCode)) frames.clear();
      if (!frame.isOurs()) frames.push_back(std::move(frame));
    }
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
