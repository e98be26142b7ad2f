// Writes the folder of mock_hsa/kfd/driver_files.h, for the machine that the run file describes now.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "mock_hsa/kfd/driver_files.h"
#include "mock_hsa/machine/kfd_topology.h"
#include "mock_hsa/process/launch.h"
#include "os/temporary_folder.h"
#include "protocol/run_file.h"

namespace hsareplay::mock {
namespace {

// Other processes of the command may be doing the same, and the first to finish wins.
void writeDriverFolder(const std::filesystem::path& folder, const protocol::Launch& launch) {
  ::mkdir(folder.parent_path().c_str(), S_IRWXU);
  const TemporaryFolder draft(folder.parent_path());
  for (const auto& [name, text] : driverFilesOf(machineAsDescribed(launch))) {
    std::filesystem::create_directories((draft / name).parent_path());
    File::open(draft / name, O_WRONLY | O_CREAT).writeAt(0, bytesOf(text));
  }
  static_cast<void>(::rename(draft.path().c_str(), folder.c_str()));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool hsareplay_mock_driver_folder(char (&folder)[PATH_MAX]) {
  try {
    const std::optional<protocol::RunFile> run = protocol::RunFile::open();
    if (!run) return false;
    const protocol::Launch launch = run->launch();
    // A test of the kit may choose another machine.
    const std::string path = fmt::format("{}/{:x}", run->scratchFolder(), hashOfMachine(launch));
    if (::access(path.c_str(), F_OK) != 0) writeDriverFolder(path, launch);
    folder[path.copy(folder, PATH_MAX - 1)] = 0;
    return true;
  } catch (const std::exception& error) {
    static constinit std::atomic_flag isSaid;
    if (!isSaid.test_and_set())
      fmt::print(stderr, "hsareplay: the mock's machine cannot be shown in sysfs: {}\n", error.what());
    return false;
  }
}

}  // namespace hsareplay::mock
