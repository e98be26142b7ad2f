#include "mock_hsa/pal/pal_faults.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::pal {
namespace {

void setFault(PalFault& fault, std::string_view key, std::string_view value) {
  if (key == "nth") {
    fault.nth = parseCount(value);
  } else if (key == "count") {
    fault.count = value == "all" ? ~Word{0} : parseCount(value);
  } else if (key == "late") {
    fault.delay = std::max<Word>(parseTime(value), 1);
  } else {
    throw Error(fmt::format("'{}' is not one of nth, count and late", key));
  }
  if (fault.nth == 0 || fault.count == 0) throw Error(fmt::format("{} counts from 1", key));
}

}  // namespace

std::vector<PalFault> PalFault::parse(std::string_view text) {
  std::vector<PalFault> faults;
  for (const std::string& word : wordsIn(text)) {
    if (const std::size_t equals = word.find('='); equals != std::string::npos && !faults.empty()) {
      setFault(faults.back(), word.substr(0, equals), word.substr(equals + 1));
      continue;
    }
    const auto* name = std::ranges::find(kCallNames, word);
    if (name == std::end(kCallNames))
      throw Error(fmt::format("'{}' is not one of {}", word, fmt::join(kCallNames, ", ")));
    faults.push_back({static_cast<Call>(name - std::begin(kCallNames))});
  }
  for (const PalFault& fault : faults) {
    if (fault.call == Call::Pause && fault.delay == 0) throw Error("pause needs late=TIME");
  }
  return faults;
}

const PalFault* PalFaults::trigger(Call call) {
  const Word number = ++counts_[call];
  const auto found = std::ranges::find_if(faults_, [&](const PalFault& fault) {
    return fault.call == call && number >= fault.nth && number - fault.nth < fault.count;
  });
  return found != faults_.end() ? &*found : nullptr;
}

Result PalFaults::block(Call call) {
  const PalFault* fault = trigger(call);
  if (fault != nullptr && fault->delay != 0) clock_.sleep(fault->delay);
  return fault != nullptr && fault->delay == 0 ? Result::Failed : Result::Success;
}

Result PalFaults::poll(Call call) {
  if (!readyAt_.contains(call)) {
    const PalFault* fault = trigger(call);
    if (fault == nullptr || fault->delay == 0) return fault != nullptr ? Result::Failed : Result::Success;
    readyAt_[call] = clock_.now() + fault->delay;
  }
  if (clock_.now() < readyAt_[call]) return Result::NotReady;
  readyAt_.erase(call);
  return Result::Success;
}

std::vector<PalFault> PalFaults::unused() const {
  std::vector<PalFault> unused;
  std::ranges::copy_if(faults_, std::back_inserter(unused), [&](const PalFault& fault) {
    return !counts_.contains(fault.call) || counts_.at(fault.call) < fault.nth;
  });
  return unused;
}

}  // namespace hsareplay::pal
