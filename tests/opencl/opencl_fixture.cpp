#include "tests/opencl/opencl_fixture.h"

#include <filesystem>
#include <sstream>
#include <vector>

namespace hsareplay::test {
namespace {

constexpr const char* kPoclDriver = "/etc/OpenCL/vendors/pocl.icd";

}  // namespace

void OpenClFixture::SetUp() {
  if (!std::filesystem::exists(kPoclDriver)) skipOrFail("PoCL is not installed; ci/setup installs it");
}

Strings OpenClFixture::onPocl(const Strings& command) {
  // PoCL's memory size would otherwise follow the machine's, which clinfo prints.
  return Strings{"env", std::string("OCL_ICD_VENDORS=") + kPoclDriver, "POCL_CACHE_DIR=" + part("pocl-cache"),
                 "POCL_MEMORY_LIMIT=1"} +
         command;
}

Strings OpenClFixture::traced(const Strings& command, const Strings& variables) const {
  std::filesystem::remove_all(traces_);
  return onPocl(Strings{"OPENCL_LAYERS=" + agent_, "HSAREPLAY_OUTPUT=" + traces_} + variables + command);
}

Result OpenClFixture::trace(const Strings& command, const Strings& variables) const {
  Result result = run(traced(command, variables));
  EXPECT_EQ(result.status, 0) << result;
  return result;
}

std::string OpenClFixture::output(const std::string& name) const {
  Strings found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(traces_)) {
    if (entry.path().filename() == name) found.push_back(entry.path());
  }
  if (found.size() != 1) throw std::runtime_error(std::to_string(found.size()) + " files are named " + name);
  return readFile(found[0]);
}

std::vector<AtpCall> OpenClFixture::calls(const std::string& function) const {
  std::istringstream file(output("trace.atp"));
  std::vector<AtpCall> all;
  std::string section;
  std::size_t next = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("=====")) {
      section = line;
      next = 0;
    }
    if (section.empty() || line == section) continue;
    const std::string thread = line;
    std::getline(file, line);
    for (int left = std::stoi(line); left > 0 && std::getline(file, line); --left) {
      if (section == "=====ocl API Trace Output=====") all.push_back({thread, line, {}, {}});
      AtpCall& call = all.at(next++);
      if (section == "=====ocl Stack Trace Output=====") call.caller = line;
      if (section != "=====ocl Timestamp Output=====") continue;
      std::istringstream fields(line);
      for (std::string field; fields >> field;) call.times.push_back(field);
      if (call.thread != thread || call.line.find(call.name() + " (") == std::string::npos)
        throw std::runtime_error(line + " does not belong to " + call.line);
    }
  }
  std::erase_if(all, [&](const AtpCall& call) { return !function.empty() && call.name() != function; });
  return all;
}

Strings OpenClFixture::column(const std::string& function, std::size_t field) const {
  Strings cells;
  for (const AtpCall& call : calls(function))
    cells.push_back(field < call.times.size() ? call.times[field] : "");
  return cells;
}

Strings OpenClFixture::lines(const std::string& function) const {
  Strings all;
  for (const AtpCall& call : calls(function)) all.push_back(call.line);
  return all;
}

Strings OpenClFixture::slices(const std::string& category) const {
  const nlohmann::json timeline = nlohmann::json::parse(output("timeline.json"));
  Strings names;
  for (const nlohmann::json& event : timeline["traceEvents"]) {
    if (event["ph"] == "X" && event["cat"] == category) names.push_back(event["name"]);
  }
  return names;
}

}  // namespace hsareplay::test
