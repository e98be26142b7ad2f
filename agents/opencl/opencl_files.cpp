#include "agents/opencl/opencl_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "agents/files/application.h"
#include "output/cells.h"

namespace hsareplay::agents::opencl {
namespace {

// AMD's OpenCL runs on HSA, so both traces can come from one process.
bool hasHsaTrace() {
  return std::ranges::any_of(std::array{"HSA_TOOLS_LIB", kAgentsVariable}, [](const char* variable) {
    const char* tools = std::getenv(variable);
    return tools != nullptr && std::strstr(tools, "hsareplay-trace") != nullptr;
  });
}

}  // namespace

OpenClFiles::OpenClFiles(const output::OutputFolder& folder, const CommonSettings& settings,
                         const OpenClSettings& own, Ids& ids, const Sampler& sampler)
    : ids_(ids),
      collapses_(own.collapsesPolls),
      atp_(folder, hasHsaTrace() ? files::kOpenClAtp : files::kAtp, AtpFile::Api::OpenCl, settings,
           own.keepsCallStacks),
      timeline_(folder, hasHsaTrace() ? files::kOpenClTimeline : files::kTimeline, ids.process(),
                Application::ofThisProcess().name()) {
  if (sampler.names().empty()) return;
  std::string headings = output::headingsOf("Function Thread_Id Call_Index Start_Timestamp End_Timestamp");
  headings.pop_back();
  for (const std::string& name : sampler.names()) headings += ',' + output::quotedCell(name);
  samples_.emplace(folder, files::kSamples, headings + '\n');
}

bool OpenClFiles::collapse(const Entry& entry) {
  const auto found = polls_.find(entry.call.thread);
  if (found == polls_.end()) return false;
  const auto keyOf = [](const AtpFile::Call& call) {
    return std::tie(call.name, call.result, call.arguments);
  };
  Entry& first = found->second;
  if (keyOf(first.call) != keyOf(entry.call)) return false;
  ++first.repeats;
  first.call.end = entry.call.end;
  for (std::size_t i = 0; i < first.counts.size(); ++i) first.counts[i] += entry.counts[i];
  return true;
}

void OpenClFiles::endPolls(Word thread) {
  auto node = polls_.extract(thread);
  if (!node) return;
  Entry& poll = node.mapped();
  if (poll.repeats > 1) poll.call.remark = fmt::format(" /*{} consecutive calls*/", poll.repeats);
  write(poll);
}

void OpenClFiles::addCall(const Function& function, Entry entry) {
  const Word thread = entry.call.thread;
  endPolls(thread);
  if (collapses_ && function.slot == HSAREPLAY_CL_SLOT(clGetEventInfo)) {
    polls_.emplace(thread, std::move(entry));
  } else {
    write(entry);
  }
}

void OpenClFiles::write(const Entry& entry) {
  const AtpFile::Call& call = entry.call;
  atp_.addCall(call);
  timeline_.addCall(call.thread,
                    {call.name, "opencl", call.start, call.end,
                     fmt::format(R"("arguments":{},"result":{})", output::jsonString(call.arguments),
                                 output::jsonString(call.result + call.remark))});
  if (!samples_) return;
  samples_->append(fmt::format("\"{}\",{},{},{},{},{}\n", call.name, call.thread, ++written_[call.thread],
                               call.start, call.end, fmt::join(entry.counts, ",")));
}

void OpenClFiles::addCommand(const Command& command) {
  const Queue& queue = *command.queue;
  const Command::Times& times = command.times;
  const std::string type = constantName(command.type);
  std::string columns;
  std::string members;
  if (command.kernel != 0) {
    columns = fmt::format("{:<25}{} {{{}}} {{{}}}", addressText(ids_, command.kernel),
                          output::atpWord(command.kernelName), command.globalSize,
                          command.localSize.empty() ? "NULL" : command.localSize);
    members = fmt::format(R"(,"grid":[{}],"workgroup":[{}])", command.globalSize, command.localSize);
  } else if (command.bytes) {
    columns = fmt::format("{:<20}", *command.bytes);
    members = fmt::format(R"(,"bytes":{})", *command.bytes);
  }
  if (command.extras) {
    *command.extras = fmt::format("{:<8}{}{:<21}{:<21}{:<21}{:<21}{:<10}{:<25}{:<10}{:<25}{}{}", command.type,
                                  output::padded(type, 40), times.queued, times.submitted, times.started,
                                  times.ended, queue.number, addressText(ids_, queue.handle),
                                  queue.contextNumber, addressText(ids_, queue.context),
                                  output::padded(output::atpWord(queue.device.name), 30), columns);
  }
  if (times.ended == 0) return;
  timeline_.addWork(
      fmt::format("Device {} ({})", queue.device.number, queue.device.name),
      fmt::format("queue {}", queue.number),
      {command.kernel != 0 ? command.kernelName : type,
       command.kernel != 0 ? "kernel"
       : command.bytes     ? "copy"
                           : "command",
       times.started, times.ended,
       fmt::format(R"("queued_ns":{},"submitted_ns":{}{})", times.queued, times.submitted, members)},
      {command.thread, command.callStart});
}

bool OpenClFiles::flush(bool whole) {
  while (!polls_.empty()) endPolls(polls_.begin()->first);
  if (samples_) samples_->flush();
  timeline_.flush();
  return atp_.flush(whole);
}

}  // namespace hsareplay::agents::opencl
