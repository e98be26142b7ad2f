#include "trace/format/job_traces.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "os/text/quantities.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::trace {
namespace {

// A damaged header must not make the list of missing ranks fill the memory.
constexpr std::uint32_t kLargestWorld = 1U << 22;

// Whether two processes of one rank can be parts of one run: a program that has replaced itself, a parent and
// its child, or two programs that one script has started.
bool areRelated(const fb::HeaderT& one, const fb::HeaderT& other) {
  return one.host == other.host &&
         (one.pid == other.parent_pid || other.pid == one.parent_pid ||
          ((one.pid == other.pid || one.parent_pid == other.parent_pid) && one.program != other.program));
}

// The places, in a list that is sorted by start, of two processes that one run is unlikely to have both.
using Rivals = std::pair<std::size_t, std::size_t>;

std::vector<Rivals> rivalsAmong(const std::vector<ProcessTrace>& byStart) {
  std::vector<Rivals> rivals;
  std::map<std::int32_t, std::vector<std::size_t>> byRank;
  for (std::size_t later = 0; later < byStart.size(); ++later) {
    const fb::HeaderT& header = byStart[later].header;
    if (header.rank < 0) continue;
    std::vector<std::size_t>& before = byRank[header.rank];
    const auto earlier = std::find_if(before.rbegin(), before.rend(), [&](std::size_t other) {
      return !areRelated(byStart[other].header, header);
    });
    if (earlier != before.rend()) rivals.emplace_back(*earlier, later);
    before.push_back(later);
  }
  return rivals;
}

Word endOf(const ProcessTrace& process) {
  Nanoseconds last = 0;
  try {
    const TraceSource source = TraceSource::open(process.path);
    TraceReader reader(source);
    while (const Event* event = reader.next()) last = event->time;
    if (reader.ending()) last = std::max(last, reader.ending()->time);
  } catch (const Error&) {
    return process.header.start_unix_ns + last;  // Whoever needs the events will report the damage.
  }
  return process.header.start_unix_ns + last;
}

// The places at which runs begin, after the first. Two rivals are parted where the pause is longest.
std::set<std::size_t> startsOfRuns(const std::vector<ProcessTrace>& byStart) {
  const std::vector<Rivals> rivals = rivalsAmong(byStart);
  if (rivals.empty()) return {};
  std::vector<Word> pauseBefore(byStart.size());
  Word aliveUntil = 0;
  for (std::size_t i = 0; i < byStart.size(); ++i) {
    pauseBefore[i] = std::max<Word>(byStart[i].header.start_unix_ns, aliveUntil) - aliveUntil;
    aliveUntil = std::max(aliveUntil, endOf(byStart[i]));
  }
  std::set<std::size_t> starts;
  for (const auto& [earlier, later] : rivals) {
    if (starts.upper_bound(earlier) != starts.upper_bound(later)) continue;
    const std::span<const Word> between = std::span(pauseBefore).subspan(earlier + 1, later - earlier);
    if (const auto longest = std::ranges::max_element(between); *longest > 0)
      starts.insert(earlier + 1 + static_cast<std::size_t>(longest - between.begin()));
  }
  return starts;
}

// Keeps the largest trace of each process, and returns a note if there were others. A trace that does not say
// when its process started cannot be recognised.
std::vector<std::string> dropCopies(std::vector<ProcessTrace>& processes) {
  std::map<std::tuple<std::string, std::int32_t, Word, Word, Word>, std::size_t> places;
  std::vector<ProcessTrace> kept;
  std::string first;
  for (ProcessTrace& process : processes) {
    const fb::HeaderT& header = process.header;
    const auto [place, isNew] = places.try_emplace(
        {header.host, header.rank, header.pid, header.start_unix_ns, header.start_monotonic_ns}, kept.size());
    if (isNew || header.start_unix_ns == 0 || header.start_monotonic_ns == 0) {
      kept.push_back(std::move(process));
      continue;
    }
    ProcessTrace& rival = kept[place->second];
    if (TraceSource::open(process.path).size() > TraceSource::open(rival.path).size())
      std::swap(process, rival);
    if (first.empty())
      first =
          fmt::format("{} is ignored, because it records the same process as {}", process.path, rival.path);
  }
  const std::size_t copies = processes.size() - kept.size();
  processes = std::move(kept);
  if (copies == 0) return {};
  return {copies == 1 ? first : fmt::format("{}; {} copies are ignored in all", first, copies)};
}

std::string listOf(std::vector<std::string> items, std::size_t most) {
  if (items.size() > most + 1) {
    items[most] = fmt::format("{} more", items.size() - most);
    items.resize(most + 1);
  }
  return items.size() == 1
             ? items.front()
             : fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

}  // namespace

std::string ProcessTrace::fileStem() const {
  std::string stem = name;
  std::erase_if(stem, [](char c) { return c == '(' || c == ')' || c == ','; });
  std::ranges::replace(stem, ' ', '-');
  return stem;
}

JobTraces::JobTraces(const std::string& path, const JobChoice& choice) : path_(path) {
  for (const std::string& file : findTraces(path)) {
    try {
      const TraceSource source = TraceSource::open(file);
      processes_.push_back({file, TraceReader(source).header()});
    } catch (const Error& error) {
      unreadable_.push_back({file, error.what()});
    }
  }
  if (processes_.empty()) {
    throw Error(unreadable_.size() == 1 ? unreadable_.front().problem
                                        : fmt::format("none of the {} traces in {} can be read: {}",
                                                      unreadable_.size(), path, unreadable_.front().problem));
  }
  if (!choice.takesAllRuns) std::ranges::copy(dropCopies(processes_), std::back_inserter(notes_));
  std::ranges::stable_sort(processes_, {}, [](const ProcessTrace& one) { return one.header.start_unix_ns; });
  if (!choice.takesAllRuns) chooseRun(choice.run);
  std::ranges::stable_sort(processes_, {}, [](const ProcessTrace& one) { return one.rank().value_or(~0U); });
  findMissingRanks();
  if (choice.rank) chooseRank(*choice.rank);
  nameProcesses();
}

void JobTraces::chooseRun(std::optional<std::uint32_t> run) {
  std::vector<std::size_t> bounds{0};
  std::ranges::copy(startsOfRuns(processes_), std::back_inserter(bounds));
  const std::size_t runs = bounds.size();
  bounds.push_back(processes_.size());
  const std::size_t chosen = run.value_or(runs);
  if (chosen == 0 || chosen > runs)
    throw Error(fmt::format("--run: {} holds {}, and the earliest has the number 1", path_,
                            counted(runs, "run", "runs")));
  if (runs > 1 && !run)
    notes_.push_back(fmt::format(
        "{} holds {} runs, one after another; this is the latest, with {}, and --run 1 picks the earliest",
        path_, runs, counted(bounds[chosen] - bounds[chosen - 1], "trace", "traces")));
  processes_.erase(processes_.begin() + static_cast<std::ptrdiff_t>(bounds[chosen]), processes_.end());
  processes_.erase(processes_.begin(), processes_.begin() + static_cast<std::ptrdiff_t>(bounds[chosen - 1]));
}

std::vector<std::uint32_t> JobTraces::ranks() const {
  std::vector<std::uint32_t> ranks;
  for (const ProcessTrace& process : processes_) {
    if (const auto rank = process.rank(); rank && (ranks.empty() || ranks.back() != *rank))
      ranks.push_back(*rank);
  }
  return ranks;
}

void JobTraces::findMissingRanks() {
  for (const ProcessTrace& process : processes_) worldSize_ = std::max(worldSize_, process.header.world_size);
  // A file stands for itself alone.
  if (processes_.front().path != path_) missingRanks_ = ranksMissingFrom(ranks(), worldSize_);
}

void JobTraces::chooseRank(std::uint32_t rank) {
  const std::vector<std::uint32_t> present = ranks();
  if (!std::ranges::binary_search(present, rank)) {
    throw Error(fmt::format(
        "--rank: {} has no trace of rank {}; {}{}", path_, rank,
        present.empty() ? "no launcher gave its processes a rank" : "it has " + ranksText(present),
        unreadable_.empty() ? "" : ", and " + unreadable_.front().problem));
  }
  std::erase_if(processes_, [&](const ProcessTrace& process) { return process.rank() != rank; });
  missingRanks_.clear();
  unreadable_.clear();
}

void JobTraces::nameProcesses() {
  std::map<std::int32_t, std::size_t> ofRank;
  for (const ProcessTrace& process : processes_) ++ofRank[process.header.rank];
  std::map<std::string, std::size_t> uses;
  for (ProcessTrace& process : processes_) {
    const fb::HeaderT& header = process.header;
    process.name = header.rank < 0            ? fmt::format("process {}", header.pid)
                   : ofRank[header.rank] == 1 ? fmt::format("rank {}", header.rank)
                                              : fmt::format("rank {} (process {})", header.rank, header.pid);
    // A process that calls exec keeps its id.
    if (const std::size_t use = ++uses[process.name]; use > 1) process.name += fmt::format(", trace {}", use);
  }
}

const ProcessTrace& JobTraces::one() const {
  const std::vector<std::uint32_t> present = ranks();
  if (present.size() > 1)
    throw Error(fmt::format("{} holds {} traces, of {}; pick one with --rank", path_, processes_.size(),
                            ranksText(present)));
  if (present.empty() && processes_.size() > 1) {
    constexpr std::size_t kMostNamed = 8;
    std::vector<std::string> paths(processes_.size());
    std::ranges::transform(processes_, paths.begin(), &ProcessTrace::path);
    throw Error(
        fmt::format("{} holds {} traces; name one of: {}", path_, paths.size(), listOf(paths, kMostNamed)));
  }
  return *std::ranges::max_element(processes_, {}, [](const ProcessTrace& process) {
    return std::pair(process.rank().has_value(), TraceSource::open(process.path).size());
  });
}

std::vector<std::uint32_t> ranksMissingFrom(const std::vector<std::uint32_t>& ranks,
                                            std::uint32_t worldSize) {
  std::vector<std::uint32_t> missing;
  const std::uint32_t end = ranks.empty() ? 0 : std::min(std::max(worldSize, ranks.back()), kLargestWorld);
  for (std::uint32_t rank = 0; rank < end; ++rank) {
    if (!std::ranges::binary_search(ranks, rank)) missing.push_back(rank);
  }
  return missing;
}

std::string ranksText(const std::vector<std::uint32_t>& ranks) {
  constexpr std::size_t kMostItems = 8;
  if (ranks.empty()) return "no rank";
  std::vector<std::string> items;
  std::size_t first = 0;
  while (first < ranks.size() && items.size() < kMostItems) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    items.push_back(last == first ? std::to_string(ranks[first])
                                  : fmt::format("{}-{}", ranks[first], ranks[last]));
    first = last + 1;
  }
  if (first < ranks.size()) items.push_back(fmt::format("{} more", ranks.size() - first));
  return (ranks.size() == 1 ? "rank " : "ranks ") + listOf(items, kMostItems);
}

std::string processesText(const std::vector<const ProcessTrace*>& processes) {
  constexpr std::size_t kMostNamed = 3;
  if (processes.size() == 1) return processes.front()->name;
  std::vector<std::uint32_t> ranks;
  std::vector<std::string> others;
  for (const ProcessTrace* process : processes) {
    const std::optional<std::uint32_t> rank = process->rank();
    if (!rank) others.push_back(std::to_string(process->header.pid));
    if (rank && (ranks.empty() || ranks.back() != *rank)) ranks.push_back(*rank);
  }
  if (others.empty()) return ranksText(ranks);
  return ranks.empty() ? "processes " + listOf(others, kMostNamed)
                       : fmt::format("{}, and {} without a rank", ranksText(ranks),
                                     counted(others.size(), "process", "processes"));
}

}  // namespace hsareplay::trace
