// The files by which the mock's machine shows outside HSA: the KFD driver's topology in sysfs, and a render
// node for each GPU.
//
// They are real files in a temporary folder, to which paths are redirected, so that a program can read and
// list them in any way. The folder is written when a process first asks for it, and the supervisor removes
// it. rocprofiler-sdk asks from a constructor that runs before ours, so none of this code may rely on a
// global constructor.
#pragma once

#include <climits>
#include <cstdint>

namespace hsareplay::mock {

// These are paths within the folder. A render node's file is named by its minor number.
inline constexpr const char* kKfdFolder = "kfd";
inline constexpr const char* kRenderFolder = "render";

// A render node's file holds this.
struct RenderNode {
  static constexpr std::uint64_t kMagic = 0x6d72'646b'636f'6d68;

  std::uint64_t magic = kMagic;
  std::uint32_t chip = 0;
  std::uint32_t family = 0;
  char productName[64]{};
};

// The mock exports this. It gives the folder's path, or false if the process has no supervisor.
using DriverFolderFunction = bool(char (&folder)[PATH_MAX]);
inline constexpr const char* kDriverFolderSymbol = "hsareplay_mock_driver_folder";

// Calls that function, and loads the mock if need be. The result is `folder/part` followed by `rest`.
bool findDriverFile(const char* part, const char* rest, char (&path)[PATH_MAX]);

}  // namespace hsareplay::mock
