#include "capture/tap/capture.h"

#include "capture/handshake.h"
#include "capture/tap/machine_probe.h"
#include "capture/tap/process_header.h"
#include "capture/tap/writer_link.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

File connectToRecorder(const RootTable& table, const Origins& origins) {
  const fb::HeaderT header = describeProcess(table, origins.runtime().name);
  return requestRingFile(connectToWriter(), header);
}

ApiEntries entriesOf(const RootTable& table) {
  ApiEntries entries;
  forEachSlot(table, [&](FunctionId id, Entry slot) { entries[id] = slot; });
  return entries;
}

}  // namespace

Capture::Capture(const RootTable& table, const Wrappers& wrappers)
    : wrappers_(wrappers),
      origins_(&table),
      logs_(connectToRecorder(table, origins_)),
      contents_(runtime_, requestedContents()),
      faults_(logs_, runtime_, [this](ThreadLog& log) { sampleDevice(log); }),
      lower_(logs_, origins_, runtime_, signals_, faults_),
      upper_(logs_, origins_, runtime_, signals_, faults_, contents_, wrappers.upper, [this] { unload(); }) {}

void Capture::sampleDevice(ThreadLog& log) {
  signals_.sample(log, runtime_, {});
  upper_.queues().sample(log, runtime_);
  lower_.queues().sample(log, runtime_);
}

// A tool is loaded inside the first hsa_init, and so never sees that call.
void Capture::begin(const RootTable& table) {
  runtime_ = entriesOf(table);
  fetchLoaderExtension(runtime_);
  ThreadLog& log = logs_.current();
  const Probing probing(log);
  logUnseenInit(log);
  log.writeDetail(Origin::Program, origins_.runtime());
  logMachine(runtime_, log);
  faults_.start();
  contents_.start();
}

void Capture::loadLower(const RootTable& table) {
  if (hasLower_ || hasUpper_) return;
  hasLower_ = true;
  begin(table);
  lower_.expectTools();
  forEachSlot(table, [&](FunctionId id, Entry& slot) { slot = wrappers_.lower[id]; });
}

void Capture::loadUpper(const RootTable& table) {
  // ROCr 5.2 loads a tool as often as it is named.
  if (std::exchange(hasUpper_, true)) return;
  if (!hasLower_) begin(table);
  ApiEntries next = entriesOf(table);
  std::vector<FunctionId> wrapped;
  std::vector<Word> wrappers;
  forEachSlot(table, [&](FunctionId id, Entry slot) {
    if (!hasLower_ || slot == wrappers_.lower[id]) return;
    wrapped.push_back(id);
    wrappers.push_back(toWord(slot));
  });
  origins_.findTools(wrappers);

  ThreadLog& log = logs_.current();
  for (const fb::ModuleT& tool : origins_.tools()) log.writeDetail(Origin::Program, tool);
  const bool overTools = hasLower_ && (!wrapped.empty() || !origins_.tools().empty());
  if (overTools) {
    log.writeDetail(Origin::Program, lower_.learnOfTools(wrapped));
    const Probing probing(log);
    fetchLoaderExtension(next);
  }
  upper_.load(overTools ? next : runtime_, overTools);
  sampler_ =
      std::make_unique<Sampler>(logs_, runtime_, signals_, upper_.queues(), lower_.queues(), overTools);

  forEachSlot(table, [&](FunctionId id, Entry& slot) { slot = wrappers_.upper[id]; });
}

void Capture::unload() {
  hasLower_ = false;
  // The child of a fork has no sampler to join.
  if (!std::exchange(hasUpper_, false) || logs_.abandoned()) return;
  sampler_.reset();
  ThreadLog& log = logs_.current();
  const Probing probing(log);
  upper_.queues().clear(log);
  lower_.queues().clear(log);
  signals_.clear();
  contents_.stop();
  log.unloadedRuntime = true;
}

}  // namespace hsareplay::capture
