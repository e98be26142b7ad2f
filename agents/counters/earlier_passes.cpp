#include "agents/counters/earlier_passes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <xxhash.h>

#include <charconv>

#include "os/error.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

// Processes of one name are told apart by the order in which they start.
constexpr unsigned kMostProcesses = 4096;

Word hashOf(const std::string& text) { return XXH3_64bits(text.data(), text.size()); }

template <class T>
T numberFrom(const std::string& word) {
  T number{};
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number;
}

}  // namespace

// A line is a dispatch: its signature and queue, and then each value's counter, number and source.
EarlierPasses::EarlierPasses(std::size_t pass, std::size_t passCount,
                             const std::vector<std::string>& counters)
    : isFirst_(pass == 1) {
  if (passCount == 1) return;
  const Word list = hashOf(fmt::to_string(fmt::join(counters, ",")));
  const auto pathOf = [&](unsigned process, std::size_t ofPass) {
    return output::OutputFolder::sharedPath(
        fmt::format(".{}.{:016x}.{}.pass{}", program_invocation_short_name, list, process, ofPass));
  };
  for (unsigned process = 0; process < kMostProcesses; ++process) {
    const std::string own = pathOf(process, pass);
    // Either step succeeds for one process only.
    if (isFirst_ ? !File(::open(own.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), own)
                 : ::rename(pathOf(process, pass - 1).c_str(), own.c_str()) != 0)
      continue;
    load(own);
    if (pass < passCount) {
      file_ = File::open(own, O_WRONLY | O_TRUNC);
    } else {
      ::unlink(own.c_str());
    }
    return;
  }
}

void EarlierPasses::load(const std::string& path) {
  for (const ListLine& line : linesOf(readUserText(path, "the earlier passes' values"))) {
    const std::vector<std::string> words = wordsIn(line.text);
    if (words.size() < 2) continue;
    Values& values = earlier_[{numberFrom<Word>(words[0]), numberFrom<Word>(words[1])}].emplace_back();
    for (std::size_t i = 2; i + 2 < words.size(); i += 3)
      values.emplace_back(numberFrom<std::size_t>(words[i]),
                          CounterValue{numberFrom<double>(words[i + 1]), words[i + 2]});
  }
}

void EarlierPasses::merge(const Packet& dispatch, std::vector<CounterValue>& values) {
  if (isFirst_ && !file_) return;
  const DispatchSizes sizes = DispatchSizes::of(dispatch.aql);
  const Word signature =
      hashOf(fmt::format("{} {} {} {} {}", dispatch.kernel->symbol, dispatch.queue->device.node,
                         fmt::join(sizes.grid, ","), fmt::join(sizes.group, ","), sizes.groupBytes));
  auto match = earlier_.find({signature, dispatch.queue->number});
  if (match == earlier_.end()) match = earlier_.lower_bound({signature, 0});
  if (match != earlier_.end() && match->first.first == signature) {
    for (auto& [counter, value] : match->second.front()) {
      if (counter < values.size()) values[counter] = std::move(value);
    }
    match->second.pop_front();
    if (match->second.empty()) earlier_.erase(match);
  } else if (!isFirst_) {
    ++unmatched_;
  }

  if (!file_) return;
  buffer_ += fmt::format("{} {}", signature, dispatch.queue->number);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].source.empty()) buffer_ += fmt::format(" {} {} {}", i, values[i].number, values[i].source);
  }
  buffer_ += '\n';
}

void EarlierPasses::flush() {
  try {
    if (file_) file_.writeAt(written_, bytesOf(buffer_));
  } catch (const Error& error) {
    output::reportLostFile(std::string("later passes will lack this one's values: ") + error.what());
    file_ = {};
  }
  written_ += std::exchange(buffer_, {}).size();
}

}  // namespace hsareplay::agents
