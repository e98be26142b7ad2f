#include "agents/files/atp_file.h"

#include <fmt/compile.h>

#include "agents/files/application.h"
#include "os/text/printable.h"
#include "output/cells.h"

namespace hsareplay::agents {

AtpFile::AtpFile(const output::OutputFolder& folder, const std::string& name, Api api,
                 const CommonSettings& settings, bool hasCallers)
    : file_(folder, name), api_(api), hasCallers_(hasCallers) {
  const Application application = Application::ofThisProcess();
  header_ = fmt::format(
      "TraceFileVersion=3.2\nProfilerVersion={}\nApplication={}\nApplicationArgs={}\nWorkingDirectory={}\n"
      "UserTimer=False\nOS Version={}\nDisplayName={}\n",
      kRcpVersion, application.path, application.arguments, application.folder, application.system,
      application.name());
  addHeader(fmt::format("{}ExcludedAPIs={}", api == Api::Hsa ? "HSA" : "CL",
                        fmt::join(settings.excludedCalls, ",")));
}

void AtpFile::addHeader(std::string_view line) {
  const std::string whole = printable(line) + '\n';
  if (header_.find(whole) == std::string::npos) header_ += whole;
  file_.touch();
}

void AtpFile::addCall(const Call& call, Extras extras) {
  Thread& thread = threads_[call.thread];
  file_.addLine(thread.calls,
                fmt::format(FMT_COMPILE("{}{}{} ( {} ){}"), call.result, call.result.empty() ? "" : " = ",
                            call.name, call.arguments, call.remark));
  if (hasCallers_) file_.addLine(thread.callers, fmt::format("{}\t{}", call.name, call.caller));
  thread.heldTimes.emplace_back(fmt::format(FMT_COMPILE("{:<5}{}{:<21}{:<21}"), call.id,
                                            output::padded(call.name, 45), call.start, call.end),
                                std::move(extras));
  release(thread);
}

void AtpFile::release(Thread& thread) {
  for (auto& held = thread.heldTimes; !held.empty(); held.pop_front()) {
    auto& [line, extras] = held.front();
    if (extras && !*extras) return;
    file_.addLine(thread.times, extras ? line + extras->value_or("") : line);
  }
}

void AtpFile::writeThreads(output::SectionedFile::Writer& out, std::string_view title,
                           Section Thread::* section) const {
  out.text(fmt::format("====={} {} Output=====\n", api_ == Api::Hsa ? "hsa" : "ocl", title));
  for (const auto& [id, thread] : threads_) {
    out.text(fmt::format("{}\n{}\n", id, thread.calls.lines()));
    out.section(thread.*section);
    if (section != &Thread::times) continue;
    std::string held;
    for (const auto& [line, extras] : thread.heldTimes)
      held.append(line).append(extras ? extras->value_or("") : "").push_back('\n');
    out.text(held);
  }
}

bool AtpFile::flush(bool now) {
  for (auto& [id, thread] : threads_) release(thread);
  if (now) file_.touch();
  return file_.flush(now, [&](output::SectionedFile::Writer& out) {
    out.text(header_);
    writeThreads(out, "API Trace", &Thread::calls);
    writeThreads(out, "Timestamp", &Thread::times);
    if (hasCallers_) writeThreads(out, "Stack Trace", &Thread::callers);
    if (api_ != Api::Hsa) return;
    out.text(fmt::format("=====hsa Kernel Timestamp Output=====\n{}\n", packets_.lines()));
    out.section(packets_);
  });
}

}  // namespace hsareplay::agents
