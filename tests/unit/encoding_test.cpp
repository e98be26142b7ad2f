// What crosses between the command and a process on the mock, and the list of tools that ROCr reads.
#include "protocol/encoding.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "protocol/run_file.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::test {
namespace {

struct EveryKind {
  struct Inner {
    std::optional<Word> number;
    std::int32_t negative = 7;
    bool operator==(const Inner&) const = default;
  };

  bool flag = true;
  protocol::Verdict choice{};
  Word large = 0;
  double fraction = 0;
  std::string text = "default";
  Buffer bytes{};
  std::optional<Inner> present{};
  std::optional<Inner> absent = Inner{};
  std::vector<Inner> list{{}};
  std::map<std::string, std::vector<Word>> table{};
  std::set<Word> members{};
  std::array<std::pair<Word, std::string>, 2> fixed{};
  bool operator==(const EveryKind&) const = default;
};

TEST(Encoding, EveryKindOfFieldSurvivesAndReplacesItsDefault) {
  const EveryKind value{false,
                        protocol::Verdict::Crash,
                        ~Word{0},
                        0.1,
                        "",
                        {0, 255},
                        EveryKind::Inner{0, -5},
                        std::nullopt,
                        {},
                        {{std::string("\xff\0not UTF-8", 11), {1, Word{1} << 40}}, {"", {}}},
                        {3, 1},
                        {{{1, "one"}, {2, "two"}}}};
  EXPECT_EQ(protocol::decode<EveryKind>(protocol::encode(value)), value);
  EXPECT_EQ(protocol::decode<EveryKind>(protocol::encode(EveryKind{})), EveryKind{});
}

TEST(Encoding, AStructWithOtherFieldsIsRefused) {
  EXPECT_THROW(protocol::decode<EveryKind>(protocol::encode(EveryKind::Inner{})), Error);
}

TEST(Encoding, AResultThatWasCutShortIsRefused) {
  Buffer message = protocol::encode(protocol::ProcessResult{.message = "whole"});
  const Word size = message.size();
  const Bytes first = bytesOf(std::span(&size, 1));
  message.insert(message.begin(), first.begin(), first.end());
  EXPECT_EQ(protocol::RunFile::resultIn(message).message, "whole");
  for (std::size_t length = 0; length < message.size(); ++length)
    EXPECT_THROW(protocol::RunFile::resultIn(Bytes(message).first(length)), Error) << length;
}

TEST(ToolList, AnyNameSurvivesAndOnlyOddOnesAreQuoted) {
  const std::vector<std::string> names{"/a/plain.so", "/with space/b.so", R"(quote"and\slash)"};
  EXPECT_EQ(toolListText(names), R"(/a/plain.so "/with space/b.so" "quote\"and\\slash")");
  EXPECT_EQ(parseToolList("  " + toolListText(names) + ' '), names);
}

}  // namespace
}  // namespace hsareplay::test
