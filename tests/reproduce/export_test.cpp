// Exported programs, compiled and run on real ROCr.
#include "replay/export/cpp_program.h"
#include "replay/export/expressions.h"
#include "rocm/aql.h"
#include "tests/reproduce/reproduce_fixture.h"
#include "trace/format/pointees.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Export : public ReproduceFixture {
 protected:
  // By queue and index, without the handles and addresses that differ between runs.
  static std::map<std::pair<int, Word>, Strings> packetsOf(const std::string& trace) {
    std::map<std::pair<int, Word>, Strings> packets;
    std::map<Word, int> queues;
    TraceState state;
    Nesting nesting;
    Word events = 0;
    int created = 0;
    for (const OwnedEvent& event : readEvents(TraceSource::open(findOneTrace(trace)))) {
      state.observe(nesting.see(event.view(), EventId{events++}));
      if (const auto* queue = factOf<fb::QueueInfo>(event.view())) queues[queue->queue()] = created++;
      if (event.kind != Kind::Packet) continue;
      const AqlPacket packet = packetOf(event.view());
      Strings& fields = packets[{queues[event.words[0]], event.words[1]}];
      fields = {std::to_string(packet.header()), state.nameOf(Type::Signal, packet.completion())};
      for (const Word signal : packet.dependencies()) fields.push_back(state.nameOf(Type::Signal, signal));
      if (!packet.isDispatch()) continue;
      fields.push_back(*state.kernelAt(packet.words[AqlPacket::kKernelObject]));
      for (const Word sizes : std::span(packet.words).first(4)) fields.push_back(std::to_string(sizes));
    }
    return packets;
  }

  void expectSameWorkAs(const Strings& command) {
    record(command);
    const std::string again = folder_ / "again";
    const Result result = run(onRocr(hsareplay({"record", "-o", again, "--", exportAndCompile(traces_)})));
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(packetsOf(again), packetsOf(traces_));
    EXPECT_EQ(infoOf(again)["copies"], infoOf(traces_)["copies"]);
    EXPECT_EQ(replayOf(again)["verdict"], "ok");
  }
};

class ExportOnRocr : public Export, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(ExportOnRocr, SubmitsTheSamePacketsAndCopiesAsHip) {
  expectSameWorkAs({hipClient("hip_features")});
  EXPECT_GT(infoOf(traces_)["dispatches"], 0);
  EXPECT_THAT(readFile(source_), Not(HasSubstr("hsa_isa_get_info")));
}

// With a made-up value for each parameter.
void addAnyCall(TraceBuilder& trace, const Function& function, Word queue) {
  const Word object = 0x100000 * Word{indexOf(function.id)};
  trace.createSignal(object + 1, 1);
  std::vector<Word> args;
  Buffer inputs;
  Buffer outputs;
  for (const Param& param : function.params()) {
    const bool isMissing = param.form == rocm::Form::Value && isHandle(param.type);
    args.push_back(param.form == rocm::Form::Callback ? object : static_cast<Word>(!isMissing));
    if (isMissing && param.type == Type::Signal) args.back() = object + 1;
    if (isMissing && param.type == Type::Queue && param.usage != Usage::Destroyed) args.back() = queue;
    if (param.isInput()) appendPointee(inputs, Buffer(3 * sizeof(Word)));
    if (param.isOutput()) appendPointee(outputs, bytesOf(std::span(&object, 1)));
  }
  trace.add(Kind::Enter, function.id, args, inputs)
      .add(Kind::Return, function.id, std::vector<Word>(function.result == Type::Void ? 0 : 1), outputs);
}

TEST_P(ExportOnRocr, CompilesForEveryCallThatChangesSomething) {
  TraceBuilder trace = withQueue();
  std::vector<std::string_view> called;
  for (const Function& function : kFunctions) {
    if (!isProgress(function.role) || !replay::isExportable(function) ||
        function.id == FunctionId::hsa_amd_enable_logging)
      continue;
    addAnyCall(trace, function, kQueue);
    if (function.id != FunctionId::hsa_code_object_reader_create_from_file) called.push_back(function.name);
  }
  exportAndCompile(saveComplete(trace));
  const std::string program = readFile(source_);
  EXPECT_GT(called.size(), 90);
  for (const std::string_view name : called) EXPECT_NE(program.find(name), std::string::npos) << name;
}

INSTANTIATE_TEST_SUITE_P(, ExportOnRocr, kBothVersions, versionName);

TEST_F(Export, KeepsTheOrderBetweenThreads) {
  constexpr Word kSignal = 0x1000;
  TraceBuilder trace = withQueue();
  trace.createSignal(kSignal, 0);
  Strings expected;
  for (std::uint32_t turn = 1; turn <= 60; ++turn) {
    trace.onThread(turn % 3).call(FunctionId::hsa_signal_store_relaxed, {kSignal, turn});
    expected.push_back(std::to_string(turn));
  }
  record({exportAndCompile(saveComplete(trace))});
  Strings stored;
  std::set<ThreadId> threads;
  for (const OwnedEvent& event : recordedEvents()) {
    if (event.kind != Kind::Enter || event.function != FunctionId::hsa_signal_store_relaxed) continue;
    stored.push_back(std::to_string(event.words[1]));
    threads.insert(event.thread);
  }
  EXPECT_EQ(stored, expected);
  EXPECT_EQ(threads.size(), 3);
}

TEST_F(Export, OfAKernelThatNeverEndedHangsToo) {
  recordUntilStuck(scenario("polls_for_ever"), traces_, {"SIMKFD_ENDLESS_GRID=666"});
  recordUntilStuck({exportAndCompile(traces_)}, folder_ / "again");
  EXPECT_EQ(infoOf(folder_ / "again")["in_flight"][0]["function"], "hsa_signal_load_scacquire");
}

TEST_F(Export, KeepsRecordedTextAsText) {
  const std::string name = "k\");\n#error injected\n*/ ?\?/ \xe2\x80\xae \\";
  record(scenario("two_kernels"));
  std::vector<OwnedEvent> events = recordedEvents();
  for (OwnedEvent& event : events) {
    const auto* loaded = factOf<fb::CodeObject>(event.view());
    if (loaded == nullptr) continue;
    fb::CodeObjectT code = unpack(*loaded);
    for (const auto& symbol : code.symbols) symbol->name.insert(0, name);
    event.data = packDetail(code);
  }
  writeFile(folder_ / "odd.hsatrace", textOf(encodeTrace(events, endingWith(fb::Reason::Exited))));
  std::filesystem::remove_all(traces_);
  record({exportAndCompile(folder_ / "odd.hsatrace")});
  const Summary again = summarize(TraceSource::open(findOneTrace(traces_)));
  ASSERT_FALSE(again.dispatchesByKernel.empty());
  EXPECT_THAT(again.dispatchesByKernel.begin()->first, ::testing::StartsWith(name));
}

TEST_F(Export, RefusesALongTraceAndPointsToMinimize) {
  TraceBuilder trace = withQueue();
  trace.createSignal(1, 0);
  for (std::size_t i = 0; i < replay::kMaxExportedSteps; ++i)
    trace.call(FunctionId::hsa_signal_store_relaxed, {1, i});
  const Result result = run(hsareplay({"export", "--cpp", saveComplete(trace)}));
  EXPECT_EQ(result.status, 2);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("hsareplay minimize"));
}

TEST_F(Export, NamesACallThatAProgramCannotMake) {
  TraceBuilder trace = withQueue();
  trace.call(FunctionId::hsa_amd_spm_release, {0});
  const Result result = run(hsareplay({"export", "--cpp", saveComplete(trace)}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("calls hsa_amd_spm_release"));
}

TEST_F(Export, GoesToStdoutAndNeverOverItsTrace) {
  const std::string trace = saveComplete(withQueue());
  EXPECT_THAT(run(hsareplay({"export", "--cpp", trace})).out, HasSubstr("CHECK(hsa_queue_create(gpu0, 64,"));
  EXPECT_THAT(run(hsareplay({"export", "--cpp", trace, "-o", trace})).err, HasSubstr("would overwrite"));
  EXPECT_EQ(infoOf(trace)["complete"], true);
}

}  // namespace
}  // namespace hsareplay::test
