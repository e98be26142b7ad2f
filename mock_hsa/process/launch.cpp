#include "mock_hsa/process/launch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <xxhash.h>

#include "mock_hsa/machine/devices.h"
#include "os/error.h"
#include "os/process/loaded_libraries.h"

namespace hsareplay::mock {
namespace {

// Each entity is its size in a word, and then a detail padded to a word.
trace::Machine readMachine(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  std::vector<Word> words(wordsFor(file.size()));
  file.readAt(0, {reinterpret_cast<std::uint8_t*>(words.data()), words.size() * sizeof(Word)});
  trace::Machine machine;
  for (std::span<const Word> rest = words; !rest.empty(); rest = rest.subspan(1 + wordsFor(rest[0]))) {
    const Bytes data = bytesOf(rest.subspan(1));
    if (rest[0] > data.size() || !trace::isValidDetail(data.first(rest[0])))
      throw Error(path + " does not describe a machine");
    machine.observe({.kind = trace::Kind::Detail, .data = data.first(rest[0])});
  }
  return machine;
}

bool wantsVersion5() {
  if (const std::optional<bool> version6 = requestedVersion6()) return !*version6;
  void* hip5 = openIfLoaded("libamdhip64.so.5");
  if (hip5 != nullptr) ::dlclose(hip5);
  ::dlerror();
  return hip5 != nullptr;
}

}  // namespace

File shareMachine(const trace::Machine& machine) {
  File file = File::inMemory("hsareplay-machine");
  Word offset = 0;
  for (const fb::EntityT& entity : machine.entities) {
    const Buffer detail = trace::packDetail(entity);
    const Word size = detail.size();
    file.writeAt(offset, bytesOf(std::span(&size, 1)));
    file.writeAt(offset + sizeof size, detail);
    offset += (1 + wordsFor(size)) * sizeof(Word);
  }
  return file;
}

std::optional<bool> requestedVersion6() {
  const char* abi = std::getenv(kAbiVariable);
  return abi != nullptr && *abi != 0 ? std::optional(std::string_view(abi) != "5.2") : std::nullopt;
}

Word machineKey() {
  const char* path = std::getenv(kMachineVariable);
  return XXH3_64bits_withSeed(path, path != nullptr ? std::strlen(path) : 0, wantsVersion5() ? 5 : 6);
}

trace::Machine machineFromEnvironment() {
  const char* path = std::getenv(kMachineVariable);
  const trace::Machine machine =
      path != nullptr ? readMachine(path)
                      : buildMachine(hostWith(kDefaultDevice, 1).value_or(std::vector<AgentSpec>{}));
  return wantsVersion5() ? asSeenByVersion5(machine) : machine;
}

}  // namespace hsareplay::mock
