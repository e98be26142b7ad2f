#include "os/symbols/python_frames.h"

#include <fmt/core.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <sstream>

#include "os/error.h"
#include "os/process/child_process.h"

namespace hsareplay {
namespace {

using ByThread = decltype(PythonFrames::byThread);

constexpr std::size_t kMostPythonFrames = 48;

// Empty if the program cannot be started.
std::optional<std::string> outputOf(std::vector<std::string> command, std::string& errors) {
  constexpr std::chrono::seconds kPatience{10};
  try {
    const File output = File::inMemory("frames");
    const File complaints = File::inMemory("errors");
    ChildProcess child(
        {.command = std::move(command), .output = output.descriptor(), .errors = complaints.descriptor()});
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!child.waitStatus() && child.await({}, deadline - std::chrono::steady_clock::now())) {
    }
    child.kill();
    child.wait();
    errors = complaints.text();
    return output.text();
  } catch (const Error&) {
    return std::nullopt;
  }
}

ByThread readPySpy(const std::string& output) {
  ByThread frames;
  try {
    for (const nlohmann::json& thread : nlohmann::json::parse(output)) {
      if (!thread.at("os_thread_id").is_number()) continue;
      for (const nlohmann::json& frame : thread.at("frames"))
        frames[thread.at("os_thread_id")].push_back(
            {frame.at("name"), {frame.at("filename"), frame.at("line")}});
    }
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  return frames;
}

// "Traceback for thread 12 ..." is followed by lines such as: (Python) File "a.py", line 4, in main
ByThread readPystack(const std::string& output) {
  constexpr std::string_view kThread = "Traceback for thread ";
  constexpr std::string_view kFile = "    (Python) File \"";
  constexpr std::string_view kLine = "\", line ";
  constexpr std::string_view kFunction = ", in ";
  ByThread frames;
  std::int32_t thread = 0;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kThread))
      thread = static_cast<std::int32_t>(std::strtol(&line[kThread.size()], nullptr, 10));
    const std::size_t number = line.rfind(kLine);
    const std::size_t function = line.find(kFunction, number);
    if (!line.starts_with(kFile) || function == std::string::npos) continue;
    frames[thread].insert(frames[thread].begin(),
                          {line.substr(function + kFunction.size()),
                           {line.substr(kFile.size(), number - kFile.size()),
                            std::strtoull(&line[number + kLine.size()], nullptr, 10)}});
  }
  return frames;
}

}  // namespace

PythonFrames pythonFramesOf(pid_t process) {
  const std::string pid = std::to_string(process);
  const std::pair<std::vector<std::string>, ByThread (*)(const std::string&)> readers[] = {
      {{"py-spy", "dump", "--nonblocking", "--json", "--pid", pid}, readPySpy},
      {{"pystack", "remote", "--no-block", "--no-color", pid}, readPystack}};
  PythonFrames result{{}, "Python's frames are missing, because neither py-spy nor pystack is on the PATH"};
  for (const auto& [command, read] : readers) {
    std::string errors;
    const std::optional<std::string> output = outputOf(command, errors);
    if (!output) continue;
    result.byThread = read(*output);
    for (auto& [thread, frames] : result.byThread) frames.resize(std::min(frames.size(), kMostPythonFrames));
    if (!result.byThread.empty()) return {std::move(result.byThread), {}};
    result.problem = fmt::format("Python's frames are missing, because {} could not read them: {:.200}",
                                 command.front(), errors.substr(0, errors.find('\n')));
  }
  return result;
}

}  // namespace hsareplay
