#include "mock_hsa/pal/pal_faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::pal {
namespace {

void setFault(PalFault& trouble, std::string_view key, std::string_view value) {
  if (key == "nth") {
    trouble.nth = parseCount(value);
  } else if (key == "count") {
    trouble.count = value == "all" ? ~Word{0} : parseCount(value);
  } else if (key == "late") {
    trouble.delay = std::max<Word>(parseTime(value), 1);
  } else {
    throw Error(fmt::format("'{}' is not one of nth, count and late", key));
  }
  if (trouble.nth == 0 || trouble.count == 0) throw Error(fmt::format("{} counts from 1", key));
}

}  // namespace

std::vector<PalFault> PalFault::parse(std::string_view text) {
  std::vector<PalFault> troubles;
  for (const std::string& word : wordsIn(text)) {
    if (const std::size_t equals = word.find('='); equals != std::string::npos && !troubles.empty()) {
      setFault(troubles.back(), word.substr(0, equals), word.substr(equals + 1));
      continue;
    }
    const auto* name = std::ranges::find(kCallNames, word);
    if (name == std::end(kCallNames))
      throw Error(fmt::format("'{}' is not one of {}", word, fmt::join(kCallNames, ", ")));
    troubles.push_back({static_cast<Call>(name - std::begin(kCallNames))});
  }
  for (const PalFault& trouble : troubles) {
    if (trouble.call == Call::Pause && trouble.delay == 0) throw Error("pause needs late=TIME");
  }
  return troubles;
}

const PalFault* PalFaults::strike(Call call) {
  const Word number = ++counts_[call];
  const auto found = std::ranges::find_if(faults_, [&](const PalFault& trouble) {
    return trouble.call == call && number >= trouble.nth && number - trouble.nth < trouble.count;
  });
  return found != faults_.end() ? &*found : nullptr;
}

Result PalFaults::block(Call call) {
  const PalFault* trouble = strike(call);
  if (trouble != nullptr && trouble->delay != 0) clock_.sleep(trouble->delay);
  return trouble != nullptr && trouble->delay == 0 ? Result::Failed : Result::Success;
}

Result PalFaults::poll(Call call) {
  if (!readyAt_.contains(call)) {
    const PalFault* trouble = strike(call);
    if (trouble == nullptr || trouble->delay == 0)
      return trouble != nullptr ? Result::Failed : Result::Success;
    readyAt_[call] = clock_.now() + trouble->delay;
  }
  if (clock_.now() < readyAt_[call]) return Result::NotReady;
  readyAt_.erase(call);
  return Result::Success;
}

std::vector<PalFault> PalFaults::unused() const {
  std::vector<PalFault> unused;
  std::ranges::copy_if(faults_, std::back_inserter(unused), [&](const PalFault& trouble) {
    return !counts_.contains(trouble.call) || counts_.at(trouble.call) < trouble.nth;
  });
  return unused;
}

}  // namespace hsareplay::pal
