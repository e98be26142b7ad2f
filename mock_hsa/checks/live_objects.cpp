#include "mock_hsa/checks/live_objects.h"

#include "mock_hsa/process/callers.h"
#include "os/text/quantities.h"

namespace hsareplay::mock {

void LiveObjects::add(Kind kind, Word handle, const CallSite& site, Word bytes) {
  const CallMaker maker = makers_.at(site ? site.caller : site.span.site);
  if (handle != 0 && isOneOf<CallMaker::User, CallMaker::Hsareplay>(maker))
    objects_.emplace(std::pair{kind, handle}, Made{site, bytes, ++made_, maker == CallMaker::Hsareplay});
}

void LiveObjects::remove(Kind kind, Word handle) {
  if (const auto found = objects_.find({kind, handle}); found != objects_.end()) objects_.erase(found);
}

void LiveObjects::afterSuccess(const Function& function, const Args& args, CallSite site) {
  if (function.role == Role::Query || accessesSignalOrIndex(function.role)) return;
  // A tool's call may lie inside one of HIP's, but is no part of it.
  site.span = {};
  const ApiCall call = ApiCall::live(function, args);
  // A tool that intercepts a queue makes that queue for whoever has asked for one.
  if (const CallSite asked = Callers::latestExport(); function.queueKind == QueueKind::Intercept && asked &&
                                                      describe(asked.function).queueKind != QueueKind::None) {
    site.caller = asked.caller;
    site.function = asked.function;
    site.origin = Origin::Program;
  }
  if (function.creates(Type::Signal)) add(Kind::Signal, call.value(Usage::Created), site);
  if (function.queueKind != QueueKind::None) add(Kind::Queue, call.value(Usage::Created), site);
  if (function.role == Role::Lock) add(Kind::LockedMemory, args[0], site, args[1]);
  if (function.role == Role::Action &&
      (function.creates(Type::Address) || function.creates(Type::VmemHandle)))
    add(Kind::Memory, call.value(Usage::Created), site,
        function.id == FunctionId::hsa_amd_vmem_handle_create ? args[1] : createdBytes(call));

  const Word destroyed = function.argument(args, Usage::Destroyed);
  if (function.destroys(Type::Signal)) remove(Kind::Signal, destroyed);
  if (function.destroys(Type::Queue)) remove(Kind::Queue, destroyed);
  if (function.destroys(Type::Address)) remove(Kind::Memory, destroyed);
  if (function.id == FunctionId::hsa_amd_vmem_handle_release) remove(Kind::Memory, args[0]);
  if (function.role == Role::Unlock) remove(Kind::LockedMemory, args[0]);
}

void LiveObjects::follow(const HipCall& call) {
  const Span& span = call.span;
  if (!call.hasReturned) {
    if (call.frees()) remove(Kind::HipMemory, call.words[0]);
    if (span.is(SpanRole::DestroyStream)) remove(Kind::Stream, call.words[0]);
    if (span.is(SpanRole::DestroyEvent)) remove(Kind::Event, call.words[0]);
    if (call.name() == "hipDeviceReset")
      std::erase_if(objects_, [](const auto& object) { return object.first.first >= Kind::HipMemory; });
    return;
  }
  if (!call.hasSucceeded || call.created == 0) return;
  const Kind kind = call.allocates()                  ? Kind::HipMemory
                    : span.is(SpanRole::CreateStream) ? Kind::Stream
                                                      : Kind::Event;
  // Whatever had the handle before has been released, if only by a call that is not seen.
  objects_.erase({kind, call.created});
  add(kind, call.created, {.span = span}, span.detail);
}

std::vector<LiveObject> LiveObjects::list() const {
  std::vector<LiveObject> all;
  for (const auto& [key, made] : objects_) {
    if (key.first >= Kind::HipMemory) break;
    all.push_back({static_cast<LiveObject::Kind>(std::min(key.first, Kind::Memory)), made.site.origin,
                   key.second, made.bytes, made.site.function});
  }
  return all;
}

void LiveObjects::reportLeaks(Findings& findings, Tools tools) const {
  constexpr std::pair<const char*, const char*> kNouns[] = {{"signal", "signals"},
                                                            {"queue", "queues"},
                                                            {"allocation", "allocations"},
                                                            {"locked range", "locked ranges"},
                                                            {"allocation", "allocations"},
                                                            {"stream", "streams"},
                                                            {"event", "events"}};
  struct Group {
    Kind kind = Kind::Signal;
    const Made* first = nullptr;
    Word count = 0;
    Word bytes = 0;
  };
  std::map<std::tuple<Kind, Origin, Word>, Group> byPlace;
  Word heldByTools = 0;
  for (const auto& [key, made] : objects_) {
    if (made.isOurs) continue;
    if (made.site.origin == Origin::Tool && tools == Tools::AwaitUnloading) {
      ++heldByTools;
      continue;
    }
    Group& group = byPlace[{key.first, made.site.origin, codeAddressOf(made.site)}];
    const bool isFirst = group.first == nullptr || made.number < group.first->number;
    group = {key.first, isFirst ? &made : group.first, group.count + 1, group.bytes + made.bytes};
  }
  std::map<Word, Group> inOrder;
  for (const auto& [place, group] : byPlace) inOrder[group.first->number] = group;
  for (const auto& [number, group] : inOrder) {
    const auto [one, many] = kNouns[static_cast<int>(group.kind)];
    const CallSite& site = group.first->site;
    const std::string size =
        group.bytes == 0 ? "" : fmt::format(" of {} bytes{}", group.bytes, group.count > 1 ? " in all" : "");
    findings.add({rule::kLeak,
                  fmt::format("the {} never releases {}{}", site.origin == Origin::Tool ? "tool" : "program",
                              counted(group.count, one, many), size),
                  {{group.bytes != 0 ? "allocated" : "created", site}}},
                 one);
  }
  if (heldByTools > 0)
    findings.addNote(
        fmt::format("tools still hold {}, which is no finding: the program never shut HSA down, so their "
                    "OnUnload did not run",
                    counted(heldByTools, "object", "objects")));
}

}  // namespace hsareplay::mock
