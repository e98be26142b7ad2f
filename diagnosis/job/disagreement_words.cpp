// A disagreement between ranks, in the words of a report.
#include <fmt/core.h>

#include "diagnosis/job/job_cause.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using Disagreement = Communicators::Disagreement;
using JobKind = JobFinding::Kind;

std::string_view functionOf(const Disagreement::Side& side) { return side.call->span.function()->name; }

// What differs between two calls of one function.
const char* differenceOf(const Disagreement& disagreement) {
  const CollectiveCall& usual = *disagreement.sides[0].call;
  const CollectiveCall& odd = *disagreement.sides[1].call;
  if (disagreement.kind != JobKind::Size)
    return usual.arguments.peer != odd.arguments.peer ? "root" : "reduction";
  if (usual.span.is(SpanRole::Join)) return "number of ranks";
  if (usual.arguments.type == odd.arguments.type) return "size";
  return usual.arguments.count == odd.arguments.count ? "type" : "size and type";
}

std::string blameOf(const Disagreement& disagreement, std::size_t oddRanks) {
  const Disagreement::Side& usual = disagreement.sides[0];
  const Disagreement::Side& odd = disagreement.sides[1];
  const char* calls = agreeing(oddRanks, "calls", "call");
  if (disagreement.kind == JobKind::Skipped)
    return fmt::format("skipped a collective, {}", functionOf(usual));
  if (disagreement.kind == JobKind::Extra)
    return fmt::format("{} an extra collective, {}, that the rest do not", calls, functionOf(odd));
  if (disagreement.kind == JobKind::Order)
    return fmt::format("{} collectives in another order than the rest", calls);
  if (disagreement.kind == JobKind::Size || functionOf(odd) == functionOf(usual))
    return fmt::format("{} {} with another {} than the rest", calls, functionOf(odd),
                       differenceOf(disagreement));
  return fmt::format("{} {} in place of {}, as after a skipped collective or in another order", calls,
                     functionOf(odd), functionOf(usual));
}

std::string subjectOfTie(const Disagreement& disagreement) {
  const Disagreement::Side& one = disagreement.sides[0];
  const Disagreement::Side& other = disagreement.sides[1];
  if (disagreement.kind == JobKind::Order) return "the order of their collectives";
  if (disagreement.kind != JobKind::Size && functionOf(one) != functionOf(other))
    return "which collective comes next: one was skipped, or their order differs";
  return fmt::format("the {} of {}", differenceOf(disagreement),
                     one.call->span.is(SpanRole::Send) ? "a message" : functionOf(one));
}

}  // namespace

JobCause causeOf(const Disagreement& disagreement, const Communicators& communicators) {
  constexpr std::size_t kMostSides = 3;
  const auto names = [&](const Communicators::Members& members, bool withWorld) {
    return communicators.names(*disagreement.communicator, members, withWorld);
  };
  Communicators::Members odd;
  for (const Disagreement::Side& side :
       std::span(disagreement.sides).subspan(disagreement.hasMajority ? 1 : 0))
    odd.insert(odd.end(), side.members.begin(), side.members.end());
  JobCause cause{.kind = disagreement.kind, .shown = odd.front()->process, .disagreement = disagreement};
  if (disagreement.hasMajority) {
    cause.atFault = Communicators::processesOf(odd);
    cause.text = names(odd, true) + ' ' + blameOf(disagreement, odd.size());
  } else {
    cause.text = fmt::format("{} disagree on {}", names(odd, true), subjectOfTie(disagreement));
  }
  // The odd ones come first.
  std::vector<Disagreement::Side> sides = disagreement.sides;
  sides.resize(std::min(sides.size(), kMostSides));
  if (disagreement.hasMajority) std::ranges::rotate(sides, sides.begin() + 1);
  for (const auto& [members, call] : sides)
    cause.lines.push_back({cause.lines.empty() ? "calls" : "",
                           fmt::format("{}: {}", names(members, false),
                                       communicators.callText(members.front()->process, *call))});
  if (disagreement.sides.size() > kMostSides)
    cause.lines.push_back(
        {"", fmt::format("and {} more that differ", disagreement.sides.size() - kMostSides)});
  cause.lines.push_back(
      {"", fmt::format("This is {}, the first {}that differs.", trace::sequenceText(*sides.front().call),
                       disagreement.mayBeLater ? "of those that are kept " : "")});
  cause.advice = {
      disagreement.kind == JobKind::Size
          ? "Find where the count comes from. Every rank must give the same count and type."
          : "Look for a branch on the rank or on data before this call. Every rank must make the same "
            "calls in the same order."};
  if (!disagreement.hasMajority)
    cause.advice.emplace_back("No call has a majority, so the rank at fault is not known.");
  return cause;
}

}  // namespace hsareplay::diagnosis
