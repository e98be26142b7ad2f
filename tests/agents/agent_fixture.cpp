#include "tests/agents/agent_fixture.h"

#include <fmt/core.h>

namespace hsareplay::test {
namespace {

std::string irOf(const KernelSource& kernel, std::size_t number) {
  std::string name;
  for (const unsigned char c : kernel.name) name += fmt::format("\\{:02X}", c);
  std::string clobbers = fmt::format("~{{v{}}},~{{s{}}}", kernel.vgprs - 1, kernel.sgprs - 1);
  if (kernel.accumulationVgprs > 0) clobbers += fmt::format(",~{{a{}}}", kernel.accumulationVgprs - 1);
  const std::string lds =
      fmt::format("@lds{} = internal addrspace(3) global [{} x i8] undef, align 1\n", number, kernel.lds);
  const std::string store = fmt::format("  store volatile i8 0, ptr addrspace(3) @lds{}\n", number);
  return fmt::format(
      "{}define protected amdgpu_kernel void @\"{}\"() \"amdgpu-flat-work-group-size\"=\"{},{}\" {{\n"
      "  call void asm sideeffect \"\", \"{}\"()\n{}  ret void\n}}\n",
      kernel.lds > 0 ? lds : "", name, std::max(kernel.group, 1U), kernel.group > 0 ? kernel.group : 1024,
      clobbers, kernel.lds > 0 ? store : "");
}

}  // namespace

Strings columnOf(const std::vector<Row>& rows, const std::string& heading) {
  Strings cells;
  for (const Row& row : rows) cells.push_back(row.at(heading));
  return cells;
}

Result AgentFixture::profile(const Strings& options, const Strings& command) const {
  const Outcome result = runSeeded(options + Strings{"-o", out_}, command);
  EXPECT_EQ(result.status, 0) << result;
  return {result.status, result.out, result.err};
}

Result AgentFixture::profileReplay(const Strings& options) const {
  Result result = run(hsareplay(Strings{"replay", traces_, "-o", out_} + options));
  EXPECT_EQ(result.status, 0) << result;
  return result;
}

std::vector<double> AgentFixture::counter(const std::string& name) const {
  std::multimap<int, double> byDispatch;
  for (const Row& row : rows("counter_collection.csv")) {
    if (row.at("Counter_Name") == name)
      byDispatch.emplace(std::stoi(row.at("Dispatch_Id")), std::stod(row.at("Counter_Value")));
  }
  std::vector<double> values;
  values.reserve(byDispatch.size());
  for (const auto& [dispatch, value] : byDispatch) values.push_back(value);
  return values;
}

std::string AgentFixture::fileWith(const std::string& name, const std::string& text) const {
  writeFile(folder_ / name, text);
  return folder_ / name;
}

std::string AgentFixture::compile(const std::vector<KernelSource>& kernels, const std::string& processor,
                                  const std::string& features) const {
  std::string module =
      "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 400}\n";
  for (std::size_t i = 0; i < kernels.size(); ++i) module += irOf(kernels[i], i);
  const Strings llc{"llc-19", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=" + processor, "-mattr=" + features,
                    fileWith("kernels.ll", module)};
  Running listing(llc + Strings{"-o", "-"});
  const Result compiled = run(llc + Strings{"-filetype=obj", "-o", folder_ / "kernels.o"});
  EXPECT_EQ(compiled.status, 0) << compiled;
  const Result linked = run({"ld.lld-19", "-shared", folder_ / "kernels.o", "-o", folder_ / "kernels.hsaco"});
  EXPECT_EQ(linked.status, 0) << linked;
  return listing.wait().out;
}

Strings AgentFixture::launches(const std::string& list, int queues) const {
  return {client("hsa_launches"), folder_ / "kernels.hsaco", fileWith("launches.txt", list),
          std::to_string(queues)};
}

}  // namespace hsareplay::test
