// Usage: parity_cases 5.2|6.3|7.0|latest [--list | [--job] PREFIX...]
// With --job, it runs the cases that need two GPUs and two processes, and otherwise the rest.
// Runs the cases on whichever runtime is loaded, and prints "CASE<tab>NOTE" for each note. Cases run in a
// child process; one that dies or hangs gets a note that starts with '!', and the rest go on in a new child.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "rocm/api/table_layout.h"
#include "rocm/api/value_text.h"
#include "tests/parity/peer_process.h"

namespace parity {

struct Case {
  std::string name;
  unsigned needs;
  std::function<void()> body;
};

namespace {

// A case takes milliseconds, so one that takes this long has hung.
constexpr unsigned kTimeLimitSeconds = 20;

std::vector<Case>& allCases() {
  static std::vector<Case> cases;
  return cases;
}

bool rocr63 = false;

// Unbuffered, so that a crash loses nothing, and in one write, so that threads do not mix their lines.
void print(const Case& of, std::string_view text) {
  std::string line = of.name + '\t' + std::string(text);
  std::ranges::replace(line, '\n', ' ');
  line += '\n';
  EXPECT(::write(STDOUT_FILENO, line.data(), line.size()) == static_cast<ssize_t>(line.size()));
}

// Runs cases from `next` for as long as they can share a process.
[[noreturn]] void work(std::span<const Case> cases, std::size_t& next) {
  const bool alone = (cases[next].needs & kOwnProcess) != 0;
  ::alarm(kTimeLimitSeconds);
  if ((cases[next].needs & kJob) != 0) {
    startWithPeer();
  } else if (!alone) {
    start();
  }
  do {
    ::alarm(kTimeLimitSeconds);
    currentCase = &cases[next];
    currentCase->body();
    ++next;
  } while (next < cases.size() && !alone && (cases[next].needs & kOwnProcess) == 0);
  endPeer();
  ::_exit(0);
}

std::string causeOfDeath(int status) {
  if (WIFEXITED(status)) return "!exited with " + std::to_string(WEXITSTATUS(status));
  return WTERMSIG(status) == SIGALRM ? "!hung"
                                     : "!died of SIG" + std::string(::sigabbrev_np(WTERMSIG(status)));
}

void supervise(std::span<const Case> cases) {
  void* shared =
      ::mmap(nullptr, sizeof(std::size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT(shared != MAP_FAILED);
  for (auto& next = *static_cast<std::size_t*>(shared); next < cases.size();) {
    const std::size_t first = next;
    const pid_t worker = ::fork();
    if (worker == 0) work(cases, next);
    int status = 0;
    EXPECT(worker > 0 && ::waitpid(worker, &status, 0) == worker);
    if ((status != 0 || next == first) && next < cases.size()) print(cases[next++], causeOfDeath(status));
  }
}

}  // namespace

void addCase(std::string name, unsigned needs, std::function<void()> body) {
  allCases().push_back({std::move(name), needs, std::move(body)});
}

void note(std::string_view label, std::string_view value) {
  print(*currentCase, std::string(label) + " = " + std::string(value));
}

void note(std::string_view label, hsa_status_t status) {
  const std::string_view name = hsareplay::knownStatusName(status);
  name.empty() ? noteNumber(label, status) : note(label, name);
}

void noteNumber(std::string_view label, std::int64_t value) { note(label, std::to_string(value)); }

void noteBytes(std::string_view label, const void* bytes, std::size_t count) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : std::span(static_cast<const unsigned char*>(bytes), count))
    text += {kDigits[byte / 16], kDigits[byte % 16]};
  note(label, text);
}

bool isRocr63() { return rocr63; }

std::string builtFile(std::string_view name) { return PARITY_BUILD_DIR "/" + std::string(name); }

void* exported(const char* function) { return ::dlsym(RTLD_DEFAULT, function); }

void* fromToolTable(const char* function) {
  using namespace hsareplay;
  void* tool = ::dlopen(builtFile("libparity_tool.so").c_str(), RTLD_NOW | RTLD_NOLOAD);
  const Function* described = findFunction(function);
  EXPECT(tool != nullptr && described != nullptr);
  TableVersion* table = (*static_cast<RootTable**>(::dlsym(tool, "parityToolTable")))->find(described->table);
  const auto slot = table != nullptr ? slotIn(*described, table->slotCount()) : std::nullopt;
  return slot ? reinterpret_cast<void*>(table->slots()[*slot]) : nullptr;
}

}  // namespace parity

int main(int argc, char** argv) {
  using namespace parity;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool later = !arguments.empty() && (arguments[0] == "7.0" || arguments[0] == "latest");
  if (arguments.empty() || (arguments[0] != "5.2" && arguments[0] != "6.3" && !later)) {
    (void)std::fputs("usage: parity_cases 5.2|6.3|7.0|latest [--list | [--job] PREFIX...]\n", stderr);
    return 2;
  }
  rocr63 = arguments[0] != "5.2";
  const bool job = arguments.size() > 1 && arguments[1] == "--job";
  const std::span prefixes = std::span(arguments).subspan(job ? 2 : 1);
  const bool list = prefixes.size() == 1 && prefixes[0] == "--list";
  std::vector<Case>& cases = allCases();
  std::erase_if(cases, [&](const Case& one) {
    const auto matches = [&](const std::string& prefix) { return one.name.starts_with(prefix); };
    return ((one.needs & kRocr63) != 0 && !rocr63) || ((one.needs & kLaterRocr) != 0 && !later) ||
           (!list && ((one.needs & kJob) != 0) != job) ||
           !(list || prefixes.empty() || std::ranges::any_of(prefixes, matches));
  });
  if (list) {
    for (const Case& one : cases) std::puts(one.name.c_str());
    return 0;
  }
  std::ranges::stable_partition(cases, [](const Case& one) { return (one.needs & kOwnProcess) == 0; });
  const rlimit noCore{};
  ::setrlimit(RLIMIT_CORE, &noCore);
  ::setenv("HSA_TOOLS_LIB", ('"' + builtFile("libparity_tool.so") + '"').c_str(), 1);
  supervise(cases);
}
