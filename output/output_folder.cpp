#include "output/output_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <mutex>
#include <set>

#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::output {
namespace {

// Paths stay off the heap, whose layout would otherwise depend on their lengths, and a seeded run on that.
using Path = std::array<char, PATH_MAX>;

void (*gLossListener)(const char*) = nullptr;

template <class... Parts>
Path pathOf(fmt::format_string<Parts...> format, Parts&&... parts) {
  Path path{};
  fmt::format_to_n(path.data(), path.size() - 1, format, std::forward<Parts>(parts)...);
  return path;
}

const char* outputRoot() {
  const char* root = std::getenv(kOutputVariable);
  return root != nullptr && *root != '\0' ? root : ".";
}

Path nameOfProcess() {
  if (const char* given = std::getenv(kProcessNameVariable)) return pathOf("{}", given);
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  return pathOf("{}.{}.{}", program_invocation_short_name, host.data(), ::getpid());
}

bool isFirstInRoster(const Path& name) {
  const char* roster = std::getenv(kRosterVariable);
  if (roster == nullptr) return false;
  const Path first = pathOf("{}/{}", roster, kFirstInRoster);
  Path holder{};
  if (::symlink(name.data(), first.data()) == 0 ||
      (::readlink(first.data(), holder.data(), holder.size() - 1) > 0 && holder == name))
    return true;
  [[maybe_unused]] const int entered = ::symlink(name.data(), pathOf("{}/{}", roster, name.data()).data());
  return false;
}

void makeFolders(Path path) {
  for (char* slash = path.data(); (slash = std::strchr(slash + 1, '/')) != nullptr; *slash = '/') {
    *slash = '\0';
    ::mkdir(path.data(), 0777);
  }
  if (::mkdir(path.data(), 0777) != 0 && errno != EEXIST)
    throw systemError(fmt::format("cannot create the folder {}", path.data()));
}

}  // namespace

void warn(std::string_view message) {
  const std::string line = "hsareplay: " + printable(message) + '\n';
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

void warnOnce(const std::string& message) {
  static std::mutex mutex;
  static auto& written = *new std::set<std::string>;  // Agents still warn after static destructors have run.
  const std::lock_guard lock(mutex);
  if (written.insert(message).second) warn(message);
}

void reportLostFile(const std::string& message) {
  if (gLossListener == nullptr) return warn(message);
  gLossListener(message.c_str());
}

void onFileLost(void (*listener)(const char*)) { gLossListener = listener; }

OutputFolder::OutputFolder() {
  if (outputRoot() == kNoOutput) return;
  const Path name = nameOfProcess();
  const Path path = pathOf("{}/{}", outputRoot(), isFirstInRoster(name) ? "" : name.data());
  makeFolders(path);
  folder_ = File(::open(path.data(), O_PATH | O_DIRECTORY | O_CLOEXEC), "the folder");
  if (!folder_ || ::access(path.data(), W_OK | X_OK) != 0)
    throw systemError(fmt::format("cannot write to the folder {}", path.data()));
}

File OutputFolder::create(const std::string& name) const {
  if (!keepsFiles()) return {::memfd_create("hsareplay-output", MFD_CLOEXEC), name};
  if (const std::size_t slash = name.find('/'); slash != std::string::npos)
    ::mkdirat(folder_.descriptor(), name.substr(0, slash).c_str(), 0777);
  File file(::openat(folder_.descriptor(), name.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), name);
  if (!file) throw systemError(fmt::format("cannot create {} in {}", name, outputRoot()));
  return file;
}

File OutputFolder::createScratch() const {
  // Each agent has a folder object of its own, and they are made one after another.
  const std::string name = ".scratch";
  File file = create(name);
  if (keepsFiles()) ::unlinkat(folder_.descriptor(), name.c_str(), 0);
  return file;
}

void OutputFolder::replace(const std::string& name, const std::function<void(const File&)>& write) const {
  if (!keepsFiles()) return;
  const std::string partial = '.' + name + ".partial";
  try {
    write(create(partial));
    if (::renameat(folder_.descriptor(), partial.c_str(), folder_.descriptor(), name.c_str()) != 0)
      throw systemError("cannot replace " + name);
  } catch (const Error&) {
    ::unlinkat(folder_.descriptor(), partial.c_str(), 0);
    throw;
  }
}

std::string OutputFolder::sharedPath(const std::string& name) {
  const char* roster = std::getenv(kRosterVariable);
  const char* process = std::getenv(kProcessNameVariable);
  return fmt::format("{}/{}{}", roster != nullptr ? roster : outputRoot(), name,
                     process != nullptr ? process : "");
}

}  // namespace hsareplay::output
