#include "agents/debug/wave_report.h"

#include <fmt/format.h>

#include <chrono>
#include <list>
#include <map>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "agents/debug/listing.h"
#include "agents/debug/wave_text.h"
#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::agents::debug {
namespace {

using dbgapi::WaveInfo;
using Level = Options::Level;

// A wave stops within microseconds, unless the GPU itself hangs.
constexpr auto kStopPollInterval = std::chrono::milliseconds(1);
constexpr int kMostStopPolls = 5000;

class WaveReport {
 public:
  WaveReport(Debugger& debugger, const Options& options, Ids& ids)
      : debugger_(debugger), reportLog_(debugger.reportLog()), options_(options), ids_(ids) {}

  // Detaching lets the device go on, also after a failure.
  void write(bool all) {
    debugger_.takeEvents();
    if (options_.wantsPreciseMemory &&
        debugger_.attempt("set_memory_precision", debugger_.process(), 1) != dbgapi::Status::Success)
      reportLog_.log(Level::Warning, "Precise memory not supported for all the agents of this process.");
    debugger_.call("process_set_progress", debugger_.process(), 1);
    debugger_.call("process_set_wave_creation", debugger_.process(), 1);
    loadCode();
    if (all) stopAll();
    std::string_view separator;
    for (const Word wave : debugger_.list("process_wave_list", debugger_.process())) {
      if (!isStopped(wave)) continue;
      reportLog_.write(std::exchange(separator, "\n"));
      reportLog_.write(textOf(wave));
    }
    for (const Word wave : interrupted_) debugger_.attempt("wave_resume", wave, 0, 0);
    debugger_.call("process_set_wave_creation", debugger_.process(), 0);
    debugger_.call("process_set_progress", debugger_.process(), 0);
  }

 private:
  void loadCode() {
    for (const Word id : debugger_.list("process_code_object_list", debugger_.process())) {
      try {
        const CodeObject& code = code_.emplace_back(debugger_, id, ids_);
        if (!options_.codeFolder.empty()) code.saveIn(options_.codeFolder);
      } catch (const Error& error) {
        reportLog_.log(Level::Warning, fmt::format("code_object_{}: {}", id, printable(error.what())));
      }
    }
  }

  // A wave can end at any time.
  bool isStopped(Word wave) {
    dbgapi::WaveState state{};
    debugger_.attempt("wave_get_info", wave, WaveInfo::State, sizeof state, &state);
    return state == dbgapi::WaveState::Stop;
  }

  void stopAll() {
    reportLog_.log(Level::Info, "stopping all wavefronts");
    std::set<Word> asked;
    for (const Word wave : debugger_.list("process_wave_list", debugger_.process())) {
      if (!isStopped(wave) && debugger_.attempt("wave_stop", wave) == dbgapi::Status::Success)
        asked.insert(wave);
    }
    for (int polls = 0; !asked.empty() && polls < kMostStopPolls; ++polls) {
      if (polls > 0) std::this_thread::sleep_for(kStopPollInterval);
      for (const auto& [kind, wave] : debugger_.takeEvents()) {
        if (asked.erase(wave) > 0 && kind == dbgapi::EventKind::WaveCommandTerminated)
          reportLog_.log(Level::Info, fmt::format("wave_{} terminated while stopping", wave));
      }
    }
    if (!asked.empty())
      reportLog_.log(Level::Warning, fmt::format("wavefronts that did not stop: {}", asked.size()));
  }

  std::string stateText(Word reasons) const {
    std::vector<std::string_view> names;
    for (std::size_t bit = 0; bit < std::size(dbgapi::kStopReasons); ++bit) {
      const Word reason = reasons & Word{1} << bit;
      const bool isRenamed = reason == dbgapi::kStopApertureViolation && debugger_.hasAbi076();
      if (reason != 0) names.push_back(isRenamed ? dbgapi::kAddressError : dbgapi::kStopReasons[bit]);
    }
    return reasons == 0 ? "running" : fmt::format("stopped, reason: {}", fmt::join(names, "|"));
  }

  std::string textOf(Word wave) {
    const auto reasons = debugger_.info<std::uint32_t>("wave_get_info", wave, WaveInfo::StopReason);
    const Word pc = debugger_.info<Word>("wave_get_info", wave, WaveInfo::Pc);
    const Word architecture = debugger_.info<Word>("wave_get_info", wave, WaveInfo::Architecture);
    if (reasons == 0) interrupted_.push_back(wave);
    const auto [listing, isNew] = listings_.try_emplace(pc);
    for (CodeObject& code : code_) {
      if (isNew && pc >= code.start() && pc < code.end())
        listing->second = listingAround(debugger_, architecture, code, pc);
    }
    std::string text = fmt::format("{:-<56}\nwave_{}: pc={:#x} ({})\n", "", wave, pc, stateText(reasons));
    text += waveText_.registers(wave, architecture);
    text += waveText_.localMemory(wave, architecture);
    return text + listing->second;
  }

  Debugger& debugger_;
  const ReportLog& reportLog_;
  const Options& options_;
  Ids& ids_;
  WaveText waveText_{debugger_};
  std::list<CodeObject> code_;
  std::map<Word, std::string> listings_;  // By pc, which most waves share.
  std::vector<Word> interrupted_;
};

}  // namespace

void reportWaves(Debugger& debugger, const Options& options, Ids& ids, bool all) {
  WaveReport(debugger, options, ids).write(all);
}

}  // namespace hsareplay::agents::debug
