#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "os/text/printable.h"
#include "tests/support/trace_builder.h"
#include "trace/text/event_json.h"
#include "trace/text/event_text.h"

namespace hsareplay::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum FunctionId;

template <class Print>
std::vector<std::string> printAll(const TraceBuilder& trace, Print print) {
  const TraceSource source = trace.source(std::nullopt);
  TraceReader reader(source);
  NestedEventReader events(reader);
  TraceState state;
  std::vector<std::string> lines;
  while (const std::optional<NestedEvent> nested = events.next()) {
    state.observe(*nested);
    lines.push_back(print(*nested, state));
  }
  return lines;
}

std::string asJson(const NestedEvent& nested, const TraceState& state) {
  return serialize(eventJson(nested, state));
}

TraceBuilder dispatchOf(const std::string& kernelName) {
  fb::CodeObjectT code;
  fb::SymbolT& kernel = *code.symbols.emplace_back(std::make_unique<fb::SymbolT>());
  kernel.name = kernelName + ".kd";
  kernel.kernel = true;
  kernel.address = 0x5000;
  TraceBuilder trace;
  trace.add(Kind::Detail, None, {}, packDetail(code))
      .add(Kind::Packet, None, {0x10, 7, 2, 0, 0, 0, 0x5000, 0, 0, 0});
  return trace;
}

TEST(Text, AReusedHandleGetsANewName) {
  TraceBuilder trace;
  trace.createSignal(0x40, 1).createSignal(0x40, 1).call(hsa_signal_store_relaxed, {0x40, ~Word{0}});
  const std::vector<std::string> lines = printAll(trace, eventText);
  EXPECT_EQ(lines[1], "< hsa_signal_create = HSA_STATUS_SUCCESS, signal=signal#0");
  EXPECT_EQ(lines[4], "> hsa_signal_store_relaxed(signal=signal#1, value=-1)");
}

TEST(Text, AKernelsNameCannotBreakTheLineOrSteerTheTerminal) {
  EXPECT_THAT(printAll(dispatchOf("a\n\x1b[2J\"b"), eventText)[1],
              HasSubstr(R"(dispatch "a\x0a\x1b[2J\"b" )"));
}

TEST(Text, OnlyMangledNamesAreDemangled) {
  EXPECT_EQ(demangle("_Z5scalePii"), "scale(int*, int)");
  EXPECT_EQ(demangle("f"), "f");
}

TEST(Json, AKernelsNameStaysTextEvenIfItIsNotUtf8) {
  const Json packet = Json::parse(printAll(dispatchOf("a\"\n\xff"), asJson)[1]);
  EXPECT_EQ(packet["kernel"], "a\"\n\xef\xbf\xbd");
  EXPECT_EQ(packet["index"], 7);
}

TEST(Json, ANestedCallNamesItsParentAndAReturnItsEntry) {
  TraceBuilder trace;
  trace.enter(hsa_iterate_agents, {1, 0}).add(Kind::CallbackEnter, hsa_iterate_agents, {1, 0x20});
  trace.call(hsa_agent_get_info, {0x20, 17, 1}, 0, 1);
  EXPECT_THAT(
      printAll(trace, asJson),
      ElementsAre(
          HasSubstr(R"("args":{"callback":1,"data":false})"), HasSubstr(R"("parent":0)"),
          HasSubstr(
              R"("parent":1,"function":"hsa_agent_get_info","args":{"agent":"0x20","attribute":"DEVICE"})"),
          HasSubstr(R"("entry":2,"result":"HSA_STATUS_SUCCESS")")));
}

}  // namespace
}  // namespace hsareplay::test
