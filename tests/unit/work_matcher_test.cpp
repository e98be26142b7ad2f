// A model of a program with threads runs twice, in different orders: once to be recorded and once live. A
// buffer of the model holds one hash, so each download has a right result.
#include "mock_hsa/playback/work_matcher.h"

#include <gmock/gmock.h>

#include "tests/generated/dice.h"
#include "trace/results/changes.h"

namespace hsareplay::mock {
namespace {

using client::Dice;

struct ModelProgram {
  enum class Owner : std::uint8_t { Worker, Task, MainThread };

  explicit ModelProgram(Dice dice)
      : workers(dice.between(2, 5)),
        isPool(dice.oneIn(2)),
        tasks(isPool ? dice.between(3, 16) : workers),
        buffersOf(static_cast<Owner>(dice.between(0, 2))),
        clearsFirst(dice.oneIn(2)),
        differsInUpload(dice.oneIn(2)),
        areTwins(!isPool && dice.oneIn(3)),
        hasOwnStreams(dice.oneIn(2)),
        hasSharedTable(dice.oneIn(2)),
        kindsOfTask(dice.oneIn(3) ? dice.between(2, 4) : tasks),
        sendsTwice(dice.oneIn(3)),
        hasSpans(!dice.oneIn(3)),
        setsUpOnce(dice.oneIn(2)) {}

  std::string text() const {
    const char* const owners[] = {"workers", "tasks", "the main thread"};
    return std::string(isPool     ? "a pool"
                       : areTwins ? "twins"
                                  : "threads") +
           " with buffers of " + owners[static_cast<int>(buffersOf)] + (clearsFirst ? ", clearing" : "") +
           (hasSharedTable ? ", with a table" : "");
  }

  unsigned workers;
  bool isPool;  // Otherwise worker N does task N.
  unsigned tasks;
  Owner buffersOf;
  bool clearsFirst;      // Each task begins with work that is the same in all.
  bool differsInUpload;  // Otherwise in an argument.
  bool areTwins;         // The tasks differ only in their length.
  bool hasOwnStreams;
  bool hasSharedTable;
  unsigned kindsOfTask;  // Tasks of one kind are equal.
  bool sendsTwice;
  bool hasSpans;
  bool setsUpOnce;  // The first worker that is about to launch a kernel fills a buffer.
};

class ModelRun {
 public:
  struct Submitted {
    LiveWork work;
    Word result = 0;  // Of a download.
  };

  ModelRun(const ModelProgram& program, Word seed) : program_(program), dice_(seed), table_(allocate()) {
    submit(0, {fb::WorkKind::Upload, table_, 0, 77});
    for (unsigned task = 0; program.buffersOf == ModelProgram::Owner::MainThread && task < program.tasks;
         ++task) {
      ofTasks_.push_back({allocate(), allocate()});
      submit(0, {fb::WorkKind::Upload, ofTasks_.back()[0], 0, valueOf(task)});
    }
    std::vector<Worker> workers(program.workers);
    for (unsigned idle = 0; idle < 100; ++idle) {
      const unsigned number = dice_.between(0, program.workers - 1);
      for (unsigned steps = dice_.between(1, 9); steps > 0 && step(workers[number], number); --steps)
        idle = 0;
    }
    for (const auto& [input, output] : ofTasks_) submit(0, {fb::WorkKind::Download, 0, output});
  }

  std::vector<Submitted> submitted;
  BufferCatalogue buffers;

 private:
  struct Operation {
    fb::WorkKind kind;
    Word to = 0;
    Word from = 0;
    Word value = 0;
  };
  struct Worker {
    std::deque<Operation> left;
    std::array<Word, 2> buffers{};
    unsigned tasksDone = 0;
  };

  Word allocate(bool onMainThread = true) {
    fb::MemoryBufferT buffer;
    buffer.number = contents_.size();
    buffer.size = 64;
    buffer.pooled = !program_.hasSpans;
    buffers.add(buffer, onMainThread);
    contents_.push_back(0);
    return buffer.number;
  }

  Word valueOf(unsigned task) const { return program_.areTwins ? 100 : 100 + task % program_.kindsOfTask; }

  void plan(Worker& worker, unsigned task) {
    if (!ofTasks_.empty()) {
      worker.buffers = ofTasks_[task];
    } else if (program_.buffersOf == ModelProgram::Owner::Task || worker.tasksDone == 0) {
      worker.buffers = {allocate(false), allocate(false)};
    }
    const auto [input, output] = worker.buffers;
    if (program_.clearsFirst) worker.left.push_back({fb::WorkKind::Fill, output, 0, 1});
    for (unsigned time = 0; ofTasks_.empty() && time < (program_.sendsTwice ? 2U : 1U); ++time)
      worker.left.push_back(
          {program_.differsInUpload ? fb::WorkKind::Upload : fb::WorkKind::Kernel, input, 0, valueOf(task)});
    for (unsigned round = 0; round <= (program_.areTwins ? task : task % program_.kindsOfTask) % 4; ++round) {
      worker.left.push_back({fb::WorkKind::Kernel, output, input, 2});
      worker.left.push_back({fb::WorkKind::Download, 0, output});
      worker.left.push_back({fb::WorkKind::Kernel, input, output, 3});
    }
    ++worker.tasksDone;
  }

  bool step(Worker& worker, unsigned number) {
    if (worker.left.empty()) {
      if (program_.isPool ? nextTask_ == program_.tasks : worker.tasksDone > 0) return false;
      plan(worker, program_.isPool ? nextTask_++ : number);
    }
    if (program_.setsUpOnce && worker.left.front().value == 2 && !std::exchange(isSetUp_, true))
      submit(number + 1, {fb::WorkKind::Fill, settings_, 0, 55});
    submit(number + 1, worker.left.front());
    worker.left.pop_front();
    return true;
  }

  void submit(unsigned thread, const Operation& operation) {
    auto& [work, result] = submitted.emplace_back();
    work.site.thread = work.form.thread = thread;
    // The hint is wrong as often as it is right.
    work.birthOrder = thread == 0 ? 0 : 1 + (thread + birthShift_) % program_.workers;
    work.form.kind = operation.kind;
    work.form.number = submitted.size();
    work.form.stream = program_.hasOwnStreams && thread != 0
                           ? streams_.try_emplace(thread, streams_.size() + 1).first->second
                           : 0;
    work.form.shape.assign(7, 1);
    work.form.values = operation.value;
    const bool readsTable = program_.hasSharedTable && operation.kind == fb::WorkKind::Kernel;
    for (Word place = 0; const Word buffer : {operation.to, operation.from, readsTable ? table_ : 0}) {
      if (buffer != 0) work.form.pointers.insert(work.form.pointers.end(), {place, buffer, 0, 0});
      place += sizeof(Word);
    }
    if (operation.to == 0) result = contents_[operation.from];
    if (operation.to != 0) contents_[operation.to] = Dice(contents_[operation.from] + operation.value).next();
  }

  const ModelProgram program_;
  Dice dice_;
  std::vector<Word> contents_{0};
  const Word table_;
  const Word settings_ = allocate();
  bool isSetUp_ = false;
  const unsigned birthShift_ = dice_.between(0, 1);
  std::vector<std::array<Word, 2>> ofTasks_;
  std::map<unsigned, std::int32_t> streams_;
  unsigned nextTask_ = 0;
};

std::list<RecordedProcess> recordingOf(const ModelRun& run) {
  std::list<RecordedProcess> processes(1);
  RecordedProcess& process = processes.front();
  process.buffers = run.buffers;
  process.hasSpans = true;
  for (const auto& [work, result] : run.submitted) {
    process.birthOrder[work.form.thread] = work.birthOrder;
    RecordedWork& recorded = process.work.emplace_back(RecordedWork{work.form, &process});
    const Bytes hash = bytesOf<Word>({&result, 1});
    if (result != 0) recorded.results.emplace_back().content.hash.assign(hash.begin(), hash.end());
  }
  return processes;
}

struct Played {
  std::optional<Departure> departure;
  unsigned wrongResults = 0;
  unsigned otherValues = 0;
  bool hasGuessed = false;
};

Played play(const ModelRun& recorded, const ModelRun& live) {
  const std::list<RecordedProcess> recording = recordingOf(recorded);
  WorkMatcher matcher(recording, live.buffers, true);
  Played played;
  for (const auto& [work, result] : live.submitted) {
    const auto found = matcher.match(work);
    if (const auto* departure = std::get_if<Departure>(&found)) {
      const Departure* cause = matcher.causeOf(*departure);
      played.departure = {cause != nullptr ? cause->live : departure->live};
      return played;
    }
    const RecordedWork& match = *std::get<WorkMatcher::Match>(found).work;
    played.hasGuessed = played.hasGuessed || std::get<WorkMatcher::Match>(found).isGuess;
    played.otherValues += differenceInValues(match.form, work) ? 1 : 0;
    played.wrongResults +=
        result != 0 && elementOf(match.results.at(0).content.hash, Type::U64) != result ? 1 : 0;
  }
  if (const std::optional<Departure> missing = matcher.firstMissing()) {
    const Departure* cause = matcher.causeOf(*missing);
    played.departure = {cause != nullptr ? cause->live : std::nullopt};
  }
  return played;
}

constexpr Word kModels = 600;

TEST(WorkMatcher, GivesEachThreadItsOwnResultsInAnyOrder) {
  for (Word seed = 1; seed <= kModels; ++seed) {
    const ModelProgram program{Dice(seed)};
    const Played played = play(ModelRun(program, 2 * seed), ModelRun(program, 2 * seed + 1));
    EXPECT_FALSE(played.departure) << program.text() << ", model " << seed;
    // Twins are known by their whole past, which the work that one of them does once spoils. Playback then
    // warns.
    if (program.areTwins && program.setsUpOnce && played.hasGuessed) continue;
    EXPECT_FALSE(played.hasGuessed && !program.areTwins && program.kindsOfTask == program.tasks &&
                 !program.sendsTwice)
        << program.text() << ", model " << seed;
    EXPECT_EQ(played.wrongResults + played.otherValues, 0) << program.text() << ", model " << seed;
  }
}

TEST(WorkMatcher, NoticesWorkThatIsDroppedOrRepeated) {
  for (Word seed = 1; seed <= kModels; ++seed) {
    const ModelProgram program{Dice(seed)};
    ModelRun live(program, 2 * seed + 1);
    const auto changed =
        live.submitted.begin() + Dice(seed).between(0, static_cast<unsigned>(live.submitted.size()) - 1);
    if (seed % 2 == 0) {
      live.submitted.erase(changed);
    } else {
      live.submitted.insert(changed, ModelRun::Submitted(*changed));
    }
    EXPECT_TRUE(play(ModelRun(program, 2 * seed), live).departure) << program.text() << ", model " << seed;
  }
}

TEST(WorkMatcher, NamesTheLaunchWhoseGridHasChanged) {
  for (Word seed = 1; seed <= kModels; ++seed) {
    const ModelProgram program{Dice(seed)};
    ModelRun live(program, 2 * seed + 1);
    fb::WorkT& changed = live.submitted[Dice(seed).next() % live.submitted.size()].work.form;
    ++changed.shape[0];
    const Departure departure = play(ModelRun(program, 2 * seed), live).departure.value_or(Departure{});
    EXPECT_EQ(departure.live.value_or(LiveWork{}).form.number, changed.number)
        << program.text() << ", model " << seed;
  }
}

TEST(Changes, TurnTheOldContentsIntoTheNew) {
  Dice dice(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Word> before(dice.between(0, 40));
    std::ranges::generate(before, [&] { return dice.between(0, 1); });
    std::vector<Word> now = before;
    for (Word& word : now) word += dice.oneIn(3) ? 1 : 0;
    std::vector<Word> played = before;
    EXPECT_TRUE(trace::forEachChange(trace::changesBetween(before, now), [&](const trace::ChangedRun& run) {
      for (std::size_t i = 0; i < run.now.size(); ++i) {
        EXPECT_EQ(run.before[i], before.at(run.first + i));
        EXPECT_NE(run.before[i], run.now[i]);
        played.at(run.first + i) = run.now[i];
      }
    }));
    EXPECT_EQ(played, now);
  }
}

TEST(Changes, ARunThatIsCutShortIsRefused) {
  EXPECT_FALSE(
      trace::forEachChange(std::array<Word, 5>{0, 2, 1, 1, 7}, [](const trace::ChangedRun&) { FAIL(); }));
}

}  // namespace
}  // namespace hsareplay::mock
