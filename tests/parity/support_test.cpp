// docs/support.md against the API table, the mock's exports and differences.txt.
#include <gmock/gmock.h>

#include "rocm/api/table.h"
#include "tests/integration/command.h"
#include "tests/parity/differences.h"

namespace hsareplay::test {
namespace {

// The exports outside the API table that the mock implements.
const std::set<std::string> kUnlistedFunctions{"hsa_amd_image_get_info_max_dim", "hsa_ext_image_create_v2",
                                               "hsa_ext_image_data_get_info_v2", "hsa_ext_image_destroy_v2",
                                               "hsa_ext_sampler_create_v3"};

// The API table's unsupported functions, and the other exports that are neither in the table nor an alias of
// one.
std::set<std::string> refusedFunctions() {
  std::map<std::string, Strings> namesByAddress;
  std::istringstream lines(
      run({"nm", "--dynamic", "--defined-only", built("lib/hsareplay/libhsa-runtime64.so")}).out);
  for (std::string address, kind, name; lines >> address >> kind >> name;) {
    if (name.starts_with("hsa_")) namesByAddress[address].push_back(name.substr(0, name.find('@')));
  }
  std::set<std::string> refused;
  for (const auto& [address, names] : namesByAddress) {
    if (std::ranges::none_of(names, [](const std::string& name) {
          return findFunction(name) != nullptr || kUnlistedFunctions.contains(name);
        }))
      refused.insert(names.begin(), names.end());
  }
  for (const Function& function : kFunctions) {
    if (function.kind == Class::Unsupported && function.table != Table::None) refused.emplace(function.name);
  }
  return refused;
}

// The first area that lists a part of the function's name.
std::string areaOf(const std::string& function) {
  static const std::vector<std::pair<std::string, Strings>> kAreas{
      {"Images and samplers", {"_image_", "_sampler_"}},
      {"Sharing with other processes and APIs", {"_ipc_", "_interop_", "_dmabuf", "_shareable_"}},
      {"Finalizer", {"_ext_program_"}},
      {"PC sampling and streaming counters", {"_pcs_", "_spm_"}},
      {"Code objects and executables", {"_code_", "_executable", "_loader_"}},
      {"Profiling times", {"_profiling_"}},
      {"Queues", {"_queue_"}},
      {"Signals and handlers", {"_signal_", "_async_function"}},
      {"Virtual memory and SVM", {"_vmem_", "_svm_"}},
      {"Copies and fills", {"_copy", "_fill"}},
      {"Memory", {"_memory_", "_region", "_pointer_", "_deallocation_", "_allow_access"}},
      {"Agents and ISAs", {"_agent", "_cache_", "_isa_", "_wavefront_", "_coherency_"}}};
  for (const auto& [area, words] : kAreas) {
    for (const std::string& word : words) {
      if (function.find(word) != std::string::npos) return area;
    }
  }
  return "System";
}

std::string withoutMemoryOrder(std::string name) {
  for (const std::string_view order : {"_relaxed", "_scacquire", "_screlease", "_scacq_screl"}) {
    if (name.ends_with(order)) return name.replace(name.size() - order.size(), order.size(), "_*");
  }
  return name;
}

std::string functionTable(const std::set<std::string>& functions) {
  std::map<std::string, std::set<std::string>> byArea;
  for (const std::string& name : functions) byArea[areaOf(name)].insert(withoutMemoryOrder(name));
  std::string table = std::to_string(functions.size()) + " functions.\n\n| Area | Functions |\n|---|---|\n";
  for (const auto& [area, names] : byArea) {
    table += "| " + area + " |";
    for (const std::string& name : names) table += " `" + name + '`';
    table += " |\n";
  }
  return table;
}

std::set<std::string> implementedFunctions() {
  std::set<std::string> names = kUnlistedFunctions;
  for (const Function& function : kFunctions) {
    if (function.kind != Class::Unsupported) names.emplace(function.name);
  }
  return names;
}

std::string differenceTable() {
  std::string table = "| Case | ROCr | Reason |\n|---|---|---|\n";
  for (const Difference& one : intendedDifferences())
    table += "| `" + one.name + "` | " + one.versions + " | " + one.reason + " |\n";
  return table;
}

// Rounded down, so that a new case seldom changes the page.
std::string caseCounts() {
  constexpr std::ptrdiff_t kStep = 50;
  std::string table = "| ROCr | Cases |\n|---|---|\n";
  for (const std::string version : {"5.2", "6.3"}) {
    const auto count =
        std::ranges::count(run({built("tests/parity/parity_cases"), version, "--list"}).out, '\n');
    table += "| " + version + " | at least " + std::to_string(count / kStep * kStep) + " |\n";
  }
  return table;
}

void replaceSection(std::string& page, const std::string& name, const std::string& text) {
  const std::string opening = "<!-- generated: " + name + " -->\n";
  const std::size_t start = page.find(opening);
  const std::size_t end = page.find("<!-- end -->", start);
  ASSERT_NE(end, std::string::npos) << "docs/support.md has no section for " << name;
  page.replace(start + opening.size(), end - start - opening.size(), text + '\n');
}

TEST(Support, ThePageIsCurrent) {
  const std::string path = HSAREPLAY_SOURCE_DIR "/docs/support.md";
  std::string page = readFile(path);
  replaceSection(page, "refused", functionTable(refusedFunctions()));
  replaceSection(page, "implemented", functionTable(implementedFunctions()));
  replaceSection(page, "cases", caseCounts());
  replaceSection(page, "differences", differenceTable());
  if (std::getenv("HSAREPLAY_UPDATE_DOCS") != nullptr) writeFile(path, page);
  EXPECT_TRUE(readFile(path) == page)
      << "docs/support.md is stale. To update it, run\n  HSAREPLAY_UPDATE_DOCS=1 "
      << built("tests/parity/parity_test") << " --gtest_filter='Support.*'";
}

TEST(Support, EachRefusedFunctionFailsAndNamesItself) {
  const std::set<std::string> refused = refusedFunctions();
  ASSERT_THAT(refused, ::testing::IsSupersetOf({"hsa_amd_image_create", "hsa_ext_program_create"}));
  const Result result = run(hsareplay({"run", "--", built("tests/parity/call_by_name")}) +
                            Strings(refused.begin(), refused.end()));
  ASSERT_EQ(result.status, 0) << result;
  for (const std::string& name : refused) {
    EXPECT_THAT(result.out, ::testing::HasSubstr(name + " 0x1000\n"));
    EXPECT_THAT(result.err, ::testing::HasSubstr("does not support " + name + '\n'));
  }
}

}  // namespace
}  // namespace hsareplay::test
