// Damaged copies of a trace, given to the command under limits of memory and time.
#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

std::string damaged(std::string bytes, std::mt19937& random) {
  const std::size_t at = random() % bytes.size();
  const std::size_t length = std::min<std::size_t>(1 + random() % 600, bytes.size() - at);
  switch (random() % 6) {
    case 0: bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8); break;
    case 1: std::generate_n(&bytes[at], length, [&] { return static_cast<char>(random()); }); break;
    case 2: std::fill_n(&bytes[at], length, 0); break;
    case 3: bytes.erase(at, length); break;
    case 4: bytes.insert(at, bytes.substr(at, length)); break;
    default: bytes.resize(at);
  }
  return bytes;
}

class Damage : public ::testing::TestWithParam<unsigned> {
 protected:
  Result limited(const Strings& arguments) const {
    return run(Strings{"timeout", "-s", "KILL", "10", "prlimit", "--as=1073741824"} +
               hsareplay(arguments + Strings{path_}));
  }

  TemporaryFolder folder_;
  const std::string path_ = folder_ / "damaged.hsatrace";
};

TEST_P(Damage, IsRefusedOrReadsAsTheFrontOfTheOriginal) {
  const std::vector<OwnedEvent> original = readEvents(TraceSource::open(HSAREPLAY_FORMAT_1_TRACE));
  const std::string whole(textOf(encodeTrace(original, endingWith(fb::Reason::Exited), 200)));
  const std::array<std::string, 4> verbs{"info", "dump", "diagnose", "replay"};
  std::mt19937 random(GetParam());
  std::array<int, 2> readAndRefused{};
  for (int i = 0; i < 250; ++i) {
    writeFile(path_, damaged(whole, random));
    const Result result = limited({verbs.at(i % verbs.size())});
    ++readAndRefused.at(result.status == 2 ? 1 : 0);
    if (result.status == 2) {
      ASSERT_THAT(result.err, ::testing::HasSubstr(path_));
      continue;
    }
    ASSERT_EQ(result.status, 0) << i << ' ' << result;
    const TraceSource source = TraceSource::open(path_);
    const std::vector<OwnedEvent> read = readEvents(source);
    ASSERT_TRUE(read.size() <= original.size() && std::equal(read.begin(), read.end(), original.begin()))
        << i;
    ASSERT_TRUE(read.size() == original.size() || !summarize(source).complete) << i;
  }
  EXPECT_THAT(readAndRefused, ::testing::Each(::testing::Gt(10)));
}

INSTANTIATE_TEST_SUITE_P(, Damage, ::testing::Range(0U, 4U));

}  // namespace
}  // namespace hsareplay::test
