// The input is a list of edits to a real trace, which is then replayed on the mock. Any verdict will do.
//
// A replay leaves threads behind, so each runs in a child, whose coverage is copied back.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <utility>
#include <vector>

#include "diagnosis/explain.h"
#include "mock_hsa/scheduler/controlled_scheduler.h"
#include "replay/engine.h"
#include "tests/fuzz/essence.h"
#include "tests/unit/controlled.h"
#include "trace/format/pointees.h"

extern std::uint8_t gFirstCounter[] asm("__start___sancov_cntrs");
extern std::uint8_t gCountersEnd[] asm("__stop___sancov_cntrs");

namespace hsareplay::test {
namespace {

struct Edit {
  std::uint16_t event;
  std::uint8_t kind;
  std::uint8_t place;
  std::uint32_t value;
};

// What the trace has elsewhere, something near what is there, or an extreme.
Word valueFor(const std::vector<OwnedEvent>& events, Word old, std::uint32_t choice) {
  const std::uint32_t rest = choice >> 3;
  const OwnedEvent& other = events[(rest >> 4) % events.size()];
  switch (choice & 7) {
    case 0: return rest & 0xff;
    case 1: return old + (Word{1} << rest % 64);
    case 2: return old - (Word{1} << rest % 64);
    case 3: return (Word{1} << rest % 64) - (rest >> 6 & 1);
    case 4: return ~Word{rest & 0xff};
    case 5:
      return elementOf(Bytes(other.data).subspan(std::min<std::size_t>(4, other.data.size())), Type::U64);
    default: return other.words.empty() ? 0 : other.words[(rest & 15) % other.words.size()];
  }
}

// A call of any function, whose arguments are mostly things of the right type that the trace has used.
void insertCall(std::vector<OwnedEvent>& events, std::size_t at, const Edit& edit) {
  const Function& function = kFunctions[edit.place % std::size(kFunctions)];
  std::array<Word, kTypeCount> latest{};
  for (const OwnedEvent& event : std::span(events).first(at)) {
    for (std::size_t i = 0; event.kind == Kind::Enter && i < event.words.size(); ++i) {
      const Param& param = describe(event.function).storage[i];
      if (param.keepsValue()) latest.at(static_cast<std::size_t>(param.type)) = event.words[i];
    }
  }
  OwnedEvent entry{.kind = Kind::Enter, .function = function.id, .thread = events[at].thread};
  OwnedEvent end{.kind = Kind::Return, .function = function.id, .thread = entry.thread};
  end.words.resize(function.result == Type::Void ? 0 : 1);
  std::uint32_t choice = edit.value;
  for (const Param& param : function.params()) {
    choice = choice * 1'664'525 + 1'013'904'223;
    const Word usual = isHandle(param.type) || param.type == Type::Address
                           ? latest.at(static_cast<std::size_t>(param.type))
                           : choice >> 30;
    const Word value = (choice >> 24 & 3) != 0 ? usual : valueFor(events, usual, choice >> 4);
    entry.words.push_back(param.keepsValue() ? narrowed(param.type, value) : 1);
    const std::array<Word, 4> pointee{param.isOutput() ? 0x5000 + (Word{edit.value} << 12) : value, usual,
                                      value, 1};
    if (param.isInput() || param.isOutput())
      appendPointee(param.isInput() ? entry.data : end.data, bytesOf<Word>(pointee));
  }
  events.insert(events.begin() + static_cast<std::ptrdiff_t>(at), {entry, end});
}

void applyEdit(std::vector<OwnedEvent>& events, const Edit& edit) {
  const std::size_t at = edit.event % events.size();
  OwnedEvent& event = events[at];
  const auto position = events.begin() + static_cast<std::ptrdiff_t>(at);
  const bool isWholeCall =
      event.kind == Kind::Enter && at + 1 < events.size() && events[at + 1].kind == Kind::Return;
  const auto end = position + (isWholeCall ? 2 : 1);
  switch (edit.kind % 10) {
    case 0: events.erase(position, end); break;
    case 1: {
      const std::vector<OwnedEvent> copy(position, end);
      events.insert(events.begin() + static_cast<std::ptrdiff_t>(edit.value % events.size()), copy.begin(),
                    copy.end());
      break;
    }
    case 2:
      std::for_each(position, end, [&](OwnedEvent& one) { one.thread = ThreadId{edit.place % 4U}; });
      break;
    case 3:
    case 4: insertCall(events, at, edit); break;
    case 5:
    case 6:
      if (event.data.size() >= sizeof(Word)) {
        std::uint8_t* place = &event.data[(edit.place + Word{edit.kind} / 10 * 256) * 4 %
                                          (event.data.size() - sizeof(Word) + 1)];
        const Word value = valueFor(events, elementOf({place, sizeof(Word)}, Type::U64), edit.value);
        std::memcpy(place, &value, edit.kind % 10 == 5 ? sizeof value : sizeof(std::uint32_t));
        break;
      }
      [[fallthrough]];
    default:
      if (event.words.empty()) break;
      Word& word = event.words[edit.place % event.words.size()];
      word = valueFor(events, word, edit.value);
  }
}

void replayEdited(std::vector<OwnedEvent> events, Bytes input) {
  for (; input.size() >= sizeof(Edit) && events.size() > 2; input = input.subspan(sizeof(Edit)))
    applyEdit(events, std::bit_cast<Edit>(elementOf(input, Type::U64)));
  TraceSource source = TraceSource::fromBytes("input", encodeTrace(events, endingWith(fb::Reason::Exited)));
  mock::ControlledScheduler::takeControl(0);
  const replay::Backend backend = freshMock();
  protocol::Script script;
  script.hasKernelArguments = false;
  script.checksProtocol = input.size() % 2 == 0;
  backend.control->setScript(script);
  try {
    diagnosis::explain(replay::replay(std::move(source), backend, {.checksProtocol = script.checksProtocol}));
  } catch (const Error&) {
    return;
  }
}

// As ROCr does, the mock ends a process whose GPU has faulted.
bool isFaultOfGpu(int status, std::string_view said) {
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT &&
         (said.starts_with("Memory access fault") || said.starts_with("Queue at "));
}

void tryInChild(Bytes input) {
  constexpr unsigned kSeconds = 20;
  static const std::vector<OwnedEvent> kEvents = essenceOfFrozenTrace();
  static const std::span kCounters(gFirstCounter, gCountersEnd);
  static auto* const kShared = static_cast<std::uint8_t*>(
      ::mmap(nullptr, kCounters.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const File errors = File::inMemory("errors");
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(errors.descriptor(), STDERR_FILENO);
    for (const int number : {SIGABRT, SIGALRM}) static_cast<void>(std::signal(number, SIG_DFL));
    ::alarm(kSeconds);
    replayEdited(kEvents, input);
    std::memcpy(kShared, kCounters.data(), kCounters.size());
    ::_exit(0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (status == 0) return static_cast<void>(std::memcpy(kCounters.data(), kShared, kCounters.size()));
  Buffer said(errors.size());
  errors.readAt(0, said);
  if (isFaultOfGpu(status, textOf(said))) return;
  fmt::print(stderr, "{}\nthe replay ended with wait status {}\n", textOf(said), status);
  std::abort();
}

}  // namespace
}  // namespace hsareplay::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hsareplay::test::tryInChild({data, size});
  return 0;
}
