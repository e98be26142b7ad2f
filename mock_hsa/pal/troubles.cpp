#include "mock_hsa/pal/troubles.h"

#include <fmt/format.h>

#include <algorithm>

#include "trace/error.h"
#include "trace/quantities.h"
#include "trace/user_text.h"

namespace hsareplay::pal {
namespace {

void setTrouble(Trouble& trouble, std::string_view key, std::string_view value) {
  if (key == "nth") {
    trouble.nth = trace::parseCount(value);
  } else if (key == "count") {
    trouble.count = value == "all" ? ~Word{0} : trace::parseCount(value);
  } else if (key == "late") {
    trouble.delay = std::max<Word>(trace::parseTime(value), 1);
  } else {
    throw Error(fmt::format("'{}' is not one of nth, count and late", key));
  }
  if (trouble.nth == 0 || trouble.count == 0) throw Error(fmt::format("{} counts from 1", key));
}

}  // namespace

std::vector<Trouble> Trouble::parse(std::string_view text) {
  std::vector<Trouble> troubles;
  for (const std::string& word : trace::wordsIn(text)) {
    if (const std::size_t equals = word.find('='); equals != std::string::npos && !troubles.empty()) {
      setTrouble(troubles.back(), word.substr(0, equals), word.substr(equals + 1));
      continue;
    }
    const auto* name = std::ranges::find(kCallNames, word);
    if (name == std::end(kCallNames))
      throw Error(fmt::format("'{}' is not one of {}", word, fmt::join(kCallNames, ", ")));
    troubles.push_back({static_cast<Call>(name - std::begin(kCallNames))});
  }
  for (const Trouble& trouble : troubles) {
    if (trouble.call == Call::Pause && trouble.delay == 0) throw Error("pause needs late=TIME");
  }
  return troubles;
}

const Trouble* Troubles::strike(Call call) {
  const Word number = ++counts_[call];
  const auto found = std::ranges::find_if(troubles_, [&](const Trouble& trouble) {
    return trouble.call == call && number >= trouble.nth && number - trouble.nth < trouble.count;
  });
  return found != troubles_.end() ? &*found : nullptr;
}

Result Troubles::block(Call call) {
  const Trouble* trouble = strike(call);
  if (trouble != nullptr && trouble->delay != 0) clock_.sleep(trouble->delay);
  return trouble != nullptr && trouble->delay == 0 ? Result::Failed : Result::Success;
}

Result Troubles::poll(Call call) {
  if (!readyAt_.contains(call)) {
    const Trouble* trouble = strike(call);
    if (trouble == nullptr || trouble->delay == 0)
      return trouble != nullptr ? Result::Failed : Result::Success;
    readyAt_[call] = clock_.now() + trouble->delay;
  }
  if (clock_.now() < readyAt_[call]) return Result::NotReady;
  readyAt_.erase(call);
  return Result::Success;
}

std::vector<Trouble> Troubles::unused() const {
  std::vector<Trouble> unused;
  std::ranges::copy_if(troubles_, std::back_inserter(unused), [&](const Trouble& trouble) {
    return !counts_.contains(trouble.call) || counts_.at(trouble.call) < trouble.nth;
  });
  return unused;
}

}  // namespace hsareplay::pal
