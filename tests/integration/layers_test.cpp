// ci/check-layers, which says who may include whom.
#include <gmock/gmock.h>

#include "tests/integration/command.h"
#include "tests/support/temporary_folder.h"

namespace hsareplay::test {
namespace {

// Checks a tree whose only file has that one line.
Result checkLayers(const std::string& file, const std::string& line) {
  const TemporaryFolder tree;
  std::filesystem::create_directories(std::filesystem::path(tree / file).parent_path());
  writeFile(tree / file, line + '\n');
  return run({HSAREPLAY_SOURCE_DIR "/ci/check-layers", tree.path()});
}

TEST(Layers, AFileMayIncludeItsOwnLayerLowerOnesAndOtherLibraries) {
  for (const char* header : {"\"trace/ring/a.h\"", "\"rocm/a.h\"", "\"os/text/a.h\"", "<hsa/hsa.h>"})
    EXPECT_EQ(checkLayers("trace/cut/a.cpp", std::string("#include ") + header).status, 0) << header;
  EXPECT_EQ(checkLayers("agents/rgp/a.cpp", "#include \"mock_hsa/pal/a.h\"").status, 0);
}

TEST(Layers, AHigherLayerIsRefusedWithItsPlaceHoweverItIsSpelt) {
  for (const char* line :
       {"#include \"replay/a.h\"", "#include <replay/a.h>", "  #  include \"replay/a.h\""}) {
    const Result result = checkLayers("trace/a.h", line);
    EXPECT_EQ(result.status, 1) << line;
    EXPECT_EQ(result.err, "trace/a.h:1: trace may not include replay/a.h\n");
  }
  EXPECT_EQ(checkLayers("trace/a.h", "#include \"os/../replay/a.h\"").status, 1);
}

TEST(Layers, TheRuleOfTheDeepestFolderApplies) {
  EXPECT_EQ(checkLayers("mock_hsa/device/a.cpp", "#include \"rocm/a.h\"").status, 0);
  EXPECT_EQ(checkLayers("mock_hsa/scheduler/a.cpp", "#include \"rocm/a.h\"").status, 1);
  EXPECT_EQ(checkLayers("agents/trace/a.cpp", "#include \"mock_hsa/pal/a.h\"").status, 1);
  EXPECT_EQ(checkLayers("agents/trace/a.cpp", "#include \"trace/format/a.h\"").status, 1);
}

}  // namespace
}  // namespace hsareplay::test
