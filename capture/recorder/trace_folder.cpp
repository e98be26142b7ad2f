#include "capture/recorder/trace_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "os/text/bad_input.h"
#include "os/text/quantities.h"

namespace hsareplay::capture {
namespace {

using trace::RingClock;

std::string fileNamePart(std::string_view text) {
  constexpr std::size_t kMaxLength = 80;
  std::string part(text.substr(0, kMaxLength));
  std::ranges::replace_if(part, [](unsigned char c) { return c == '/' || c < ' ' || c == 0x7f; }, '_');
  return part.empty() ? "unknown" : part;
}

Word sizeToKeep(const std::string& text) {
  return readingAt("--keep-last " + text, [&] {
    const Word bytes = text.empty() ? 0 : parseSize(text);
    if (!text.empty() && bytes < FlightRecorder::kLeastBytes)
      throw Error(fmt::format("it must be at least {}K", FlightRecorder::kLeastBytes >> 10));
    return bytes;
  });
}

// A process that execs, and processes in different containers, can share a name and an id.
File createTrace(const std::string& folder, const fb::HeaderT& header) {
  const std::string rank = header.rank >= 0 ? fmt::format(".{}", header.rank) : "";
  for (int attempt = 1;; ++attempt) {
    const std::string path = std::filesystem::path(folder) /
                             fmt::format("{}{}.{}.{}{}{}", fileNamePart(header.program),
                                         attempt > 1 ? fmt::format("-{}", attempt) : "",
                                         fileNamePart(header.host), header.pid, rank, trace::kTraceSuffix);
    File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR), path);
    if (file) return file;
    if (errno != EEXIST) throw systemError("cannot create " + path);
  }
}

// Containers on one host may have different names, and share the kernel's clock all the same.
std::uint32_t idOfClock() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  // A time namespace shifts that clock.
  std::error_code ignored;
  const std::string space = std::filesystem::read_symlink("/proc/self/ns/time", ignored);
  return boot.empty() ? 0 : XXH32((boot + space).data(), boot.size() + space.size(), 0) | 1;
}

}  // namespace

Calibration::Calibration() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  if (source == "tsc") first_ = readBothClocks();
}

// The tightest of several, since any one of them may be interrupted.
Calibration::Readings Calibration::readBothClocks() {
  constexpr RingClock kTsc{.usesTsc = 1};
  Readings best;
  Word bestSpread = ~Word{0};
  for (int attempt = 0; attempt < 16; ++attempt) {
    const Word before = kTsc.ticks();
    const Nanoseconds time = RingClock::monotonic();
    const Word spread = kTsc.ticks() - before;
    if (spread < bestSpread) best = {before + spread / 2, time};
    bestSpread = std::min(bestSpread, spread);
  }
  return best;
}

RingClock Calibration::clock() const {
  if (!first_) return {};
  // Each reading is good to some 20 ns, which makes the rate good to 1 part in 100,000.
  constexpr Nanoseconds kLeastSpan = 3'000'000;
  const Nanoseconds passed = RingClock::monotonic() - first_->time;
  std::this_thread::sleep_for(std::chrono::nanoseconds(kLeastSpan - std::min(passed, kLeastSpan)));
  const Readings second = readBothClocks();
  return {.nanosecondsPerTick = static_cast<Word>(
              (static_cast<__uint128_t>(second.time - first_->time) << 32) / (second.ticks - first_->ticks)),
          .usesTsc = 1};
}

TraceFolder::TraceFolder(std::string path, const std::string& keepLast, Warn warn)
    : path_(std::move(path)), keepLast_(sizeToKeep(keepLast)), warn_(std::move(warn)) {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) throw systemError("cannot create the folder " + path_, error.value());
  if (::access(path_.c_str(), W_OK | X_OK) != 0) throw systemError("cannot write to the folder " + path_);
}

std::unique_ptr<Recording> TraceFolder::answer(const Request& request) const {
  std::optional<fb::HeaderT> header = request.header();
  if (!header) return nullptr;
  std::random_device random;
  header->id = Word{random()} << 32 | random();
  RingClock clock = calibration_.clock();
  header->clock_id = idOfClock();
  clock.origin = clock.ticks();
  header->start_monotonic_ns = RingClock::monotonic();
  header->start_unix_ns = static_cast<Word>(
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  File file = createTrace(path_, *header);
  const std::string path = file.name();
  try {
    auto recording = std::make_unique<Recording>(std::move(file), *header, clock);
    if (keepLast_ != 0) recording->keepLast(keepLast_, *header, warn_);
    if (!request.grant(recording->openForProgram())) recording->noteMissedStart();
    return recording;
  } catch (const Error&) {
    ::unlink(path.c_str());
    throw;
  }
}

}  // namespace hsareplay::capture
