// HIP programs that look at their results. Each prints one line with what it saw, which is the same in every
// run on a device that computes.
// Usage: programs NAME...
//        programs generated SEED [kernel|grid|value|buffer|stream|upload|added|dropped]
#include <map>

#include "tests/playback/generated.h"
#include "tests/playback/loops.h"
#include "tests/playback/memories.h"
#include "tests/playback/pointers.h"
#include "tests/playback/processes.h"
#include "tests/playback/streams.h"
#include "tests/playback/threads.h"

namespace playback {
namespace {

const std::map<std::string, void (*)(Seen&)> kPrograms{{"array", array},
                                                       {"asking-kernel", askingKernel},
                                                       {"callbacks", callbacks},
                                                       {"destructor", destructor},
                                                       {"downloads", downloads},
                                                       {"events", events},
                                                       {"fault", fault},
                                                       {"fine-grained", fineGrained},
                                                       {"forks", forks},
                                                       {"graph-roots", graphRoots},
                                                       {"graphs", graphs},
                                                       {"hang", hang},
                                                       {"hidden-address", hiddenAddress},
                                                       {"identical-threads", identicalThreads},
                                                       {"large-bar", largeBar},
                                                       {"linked-list", linkedList},
                                                       {"managed", managed},
                                                       {"null-stream", nullStream},
                                                       {"own-writes", ownWrites},
                                                       {"padding", padding},
                                                       {"pinned", pinned},
                                                       {"pinned-pool", pinnedPool},
                                                       {"pointer-table", pointerTable},
                                                       {"pointers", pointersInResults},
                                                       {"polled-copy", polledCopy},
                                                       {"polling", polling},
                                                       {"ranges", ranges},
                                                       {"ranks", ranks},
                                                       {"registered", registered},
                                                       {"rows", rows},
                                                       {"sizes", sizes},
                                                       {"slices", slices},
                                                       {"solver", solver},
                                                       {"stored-address", storedAddress},
                                                       {"stream-ordered", streamOrdered},
                                                       {"sum-of-streams", sumOfStreams},
                                                       {"symbol", symbol},
                                                       {"thread-pool", threadPool},
                                                       {"tickets", tickets},
                                                       {"turns", turns},
                                                       {"twins", twins},
                                                       {"variable", variable},
                                                       {"waiting-kernel", waitingKernel}};

const std::map<std::string, Change> kChanges{{"kernel", Change::Kernel}, {"grid", Change::Grid},
                                             {"value", Change::Value},   {"buffer", Change::Buffer},
                                             {"stream", Change::Stream}, {"upload", Change::Upload},
                                             {"added", Change::Added},   {"dropped", Change::Dropped}};

void print(const std::string& name, const Seen& seen) {
  if (*seen.text() != 0) printf("%s:%s\n", name.c_str(), seen.text());
  static_cast<void>(fflush(stdout));
}

}  // namespace
}  // namespace playback

int main(int argc, char** argv) {
  using namespace playback;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() >= 2 && words[0] == "generated") {
    EXPECT(words.size() == 2 || kChanges.count(words[2]) == 1);
    Seen seen;
    generated(seen, std::stoull(words[1]),
              words.size() > 2 ? std::optional(kChanges.at(words[2])) : std::nullopt);
    print(words[0], seen);
    return 0;
  }
  for (const std::string& name : words) {
    EXPECT(kPrograms.count(name) == 1);
    Seen seen;
    kPrograms.at(name)(seen);
    print(name, seen);
  }
}
