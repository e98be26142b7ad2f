#include "agents/debug/wave_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <list>
#include <map>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "agents/debug/code_object.h"
#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::agents::debug {
namespace {

void appendHex(std::string& text, Bytes littleEndian) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (std::size_t i = littleEndian.size(); i-- > 0;)
    text += {kDigits[littleEndian[i] >> 4], kDigits[littleEndian[i] & 15]};
}

// A stopped wave's registers and LDS, in the layout of AMD's agent.
class WaveText {
 public:
  explicit WaveText(Debugger& debugger) : debugger_(debugger) {}

  std::string registers(Word wave, Word architecture) {
    constexpr Word kBytesInRow = 16;
    const std::vector<Word> ids = debugger_.list("wave_register_list", wave);
    const std::vector<RegisterClass>& classes = classesOf(architecture);
    std::string text;
    for (std::size_t heading = 0; heading < classes.size(); ++heading) {
      text += fmt::format("\n{} registers:", classes[heading].name);
      Word sizeInRow = 0;
      Word bytesInRow = 0;
      for (const Word id : ids) {
        const Register& which = describe(id, architecture);
        if (which.heading != heading) continue;
        bytesInRow += which.size;
        if (std::exchange(sizeInRow, which.size) != which.size || bytesInRow > kBytesInRow) {
          text += '\n';
          bytesInRow = which.size;
        }
        text += fmt::format("{:>14}: {}", which.name, valueOf(wave, id, which));
      }
      text += '\n';
    }
    return text;
  }

  // Empty if it has none.
  std::string localMemory(Word wave, Word architecture) {
    constexpr Word kPiece = 4096;
    constexpr Word kBytesInRow = 32;
    Word space = 0;
    debugger_.call("dwarf_address_space_to_address_space", architecture, dbgapi::kDwarfLocalAddressSpace,
                   &space);
    std::string text;
    for (Word address = 0, size = kPiece; size == kPiece; address += size) {
      const Buffer piece = debugger_.read(address, kPiece, space, wave);
      size = piece.size();
      for (Word at = 0; at + 4 <= size; at += 4) {
        if (at % kBytesInRow == 0) text += fmt::format("\n    {:#06x}:", address + at);
        appendHex(text += ' ', Bytes(piece).subspan(at, 4));
      }
    }
    return text.empty() ? text : "\nLocal memory content:" + text + '\n';
  }

 private:
  struct RegisterClass {
    Word id;
    std::string name;
  };
  struct Register {
    std::string name;
    Word size = 0;
    Word lanes = 0;           // 0 unless it is a vector.
    std::size_t heading = 0;  // The first of its architecture's classes that it is in.
  };

  // "general" has most of the others' registers too, so it comes last and gets what is left.
  const std::vector<RegisterClass>& classesOf(Word architecture) {
    std::vector<RegisterClass>& classes = classes_[architecture];
    if (!classes.empty()) return classes;
    for (const Word id : debugger_.list("architecture_register_class_list", architecture))
      classes.push_back(
          {id, debugger_.text("architecture_register_class_get_info", id, dbgapi::RegisterClassInfo::Name)});
    std::ranges::stable_partition(classes, [](const RegisterClass& one) { return one.name != "general"; });
    return classes;
  }

  const Register& describe(Word id, Word architecture) {
    using dbgapi::RegisterInfo;
    if (const auto known = registers_.find(id); known != registers_.end()) return known->second;
    Register described{debugger_.text("register_get_info", id, RegisterInfo::Name),
                       debugger_.info<Word>("register_get_info", id, RegisterInfo::Size)};
    const std::string type = debugger_.text("register_get_info", id, RegisterInfo::Type);
    if (const std::size_t bracket = type.rfind('['); bracket != std::string::npos)
      std::from_chars(&type[bracket + 1], type.data() + type.size(), described.lanes);
    for (const RegisterClass& one : classesOf(architecture)) {
      std::uint32_t isMember = 0;
      debugger_.call("register_is_in_register_class", one.id, id, &isMember);
      if (isMember != 0) break;
      ++described.heading;
    }
    return registers_[id] = std::move(described);
  }

  std::string valueOf(Word wave, Word id, const Register& which) {
    Buffer bytes(which.size);
    if (debugger_.attempt("read_register", wave, id, 0, bytes.size(), bytes.data()) !=
        dbgapi::Status::Success)
      return "<unavailable>";
    std::string text;
    if (which.lanes == 0) appendHex(text, bytes);
    for (Word lane = 0; lane < which.lanes; ++lane) {
      const Word width = which.size / which.lanes;
      fmt::format_to(std::back_inserter(text), "{}[{}] ", lane > 0 ? " " : "", lane);
      appendHex(text, Bytes(bytes).subspan(lane * width, width));
    }
    return text;
  }

  Debugger& debugger_;
  std::map<Word, std::vector<RegisterClass>> classes_;
  std::map<Word, Register> registers_;
};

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
