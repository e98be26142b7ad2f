// What release 0.1 did, later versions still do. Each file in fixtures/release-0.1/checks lists commands with
// the results that the release gave; the README there describes the form. These tests know only the command.
#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <iterator>
#include <set>
#include <sstream>

#include "tests/integration/command.h"

namespace hsareplay::test {
namespace {

using Json = nlohmann::ordered_json;

std::filesystem::path frozen(std::string_view name) {
  return std::filesystem::path(HSAREPLAY_SOURCE_DIR) / "fixtures/release-0.1" / name;
}

// A change that is meant to alter nothing at all can be held to the release's wording and digests too.
bool comparesWording() { return std::getenv("HSAREPLAY_TEST_WORDING") != nullptr; }

// Only the type of these keys is promised.
bool valueMayChange(const std::string& key) {
  static const std::set<std::string> kMeasured{"frames", "repeat", "seconds"};
  static const std::set<std::string> kWording{"digest", "ending", "message", "notes",
                                              "reason", "text",   "why"};
  return kMeasured.contains(key) || (kWording.contains(key) && !comparesWording());
}

bool haveSameType(const Json& one, const Json& other) {
  return one.type() == other.type() || (one.is_number() && other.is_number());
}

// Objects may have gained keys. A check that says "types" leaves every value free.
void expectIncludes(const Json& now, const Json& then, const std::string& path, bool comparesValues) {
  ASSERT_TRUE(haveSameType(now, then)) << path << " was " << then << " and is " << now;
  if (then.is_object()) {
    for (const auto& [key, value] : then.items()) {
      std::string member = path;
      member.append(".").append(key);
      if (now.contains(key))
        expectIncludes(now[key], value, member, comparesValues && !valueMayChange(key));
      else
        ADD_FAILURE() << member << " is missing";
    }
  } else if (then.is_array()) {
    ASSERT_TRUE(!comparesValues || now.size() == then.size())
        << path << " was " << then.dump(1) << " and is " << now.dump(1);
    for (std::size_t i = 0; i < std::min(now.size(), then.size()); ++i)
      expectIncludes(now[i], then[i], path + '[' + std::to_string(i) + ']', comparesValues);
  } else if (comparesValues) {
    EXPECT_EQ(now, then) << path;
  }
}

// JSON Lines without the keys that have been added since the release.
std::string withKeysOfRelease(const std::string& lines) {
  const std::set<std::string> known = Json::parse(readFile(frozen("dump_keys.json")));
  const auto isKept = [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    return event != Json::parse_event_t::key || known.contains(parsed);
  };
  std::string kept;
  std::istringstream stream(lines);
  for (std::string line; std::getline(stream, line);) {
    Json event = Json::parse(line, isKept);
    // The release had this key only in a Blob.
    if (event.value("fact_type", "") == "Content") event["fact"].erase("offset");
    kept += event.dump() + '\n';
  }
  return kept;
}

std::set<std::string> wordsIn(std::string text) {
  std::ranges::replace_if(
      text,
      [](unsigned char letter) {
        return std::isalnum(letter) == 0 && std::strchr("-_.@", letter) == nullptr;
      },
      ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

class Release : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::filesystem::create_symlink(built(""), folder_ / "build");
    for (const char* name : {"inputs", "schedules", "suite", "traces"})
      std::filesystem::create_symlink(frozen(name), folder_ / name);
    for (const char* path :
         {"fixtures/hangs", "lib/hsareplay", "tests/clients", "tests/opencl", "tests/simkfd"})
      std::filesystem::create_symlink(built(path), folder_ / std::filesystem::path(path).filename().string());
  }

  void runAndCompare(const Json& check) const {
    const std::string command = check["command"];
    SCOPED_TRACE(command);
    std::filesystem::remove(folder_ / "report.json");
    const Result result =
        run({"sh", "-ec", R"(cd "$1"; PATH=$2:$PATH; )" + command, "-", folder_.path(), built("bin")});
    ASSERT_EQ(result.status, check["status"]) << result;

    const bool comparesValues = !check.contains("types");
    if (check.contains("json"))
      expectIncludes(Json::parse(result.out), check["json"], "stdout", comparesValues);
    if (check.contains("report"))
      expectIncludes(Json::parse(readFile(folder_ / "report.json")), check["report"], "report",
                     comparesValues);
    if (check.contains("words")) {
      const std::set<std::string> printed = wordsIn(result.out);
      for (const std::string word : check["words"])
        EXPECT_TRUE(printed.contains(word)) << word << " is missing";
    }
    if (check.contains("jsonl_sha256") && sha256Of(result.out) != check["jsonl_sha256"].get<std::string>()) {
      EXPECT_EQ(sha256Of(withKeysOfRelease(result.out)), check["jsonl_sha256"].get<std::string>());
    }
    if (check.contains("text_sha256")) {
      EXPECT_EQ(sha256Of(result.out), check["text_sha256"].get<std::string>());
    }
  }

 private:
  std::string sha256Of(const std::string& text) const {
    writeFile(folder_ / "hashed", text);
    const std::string line = run({"sha256sum", folder_ / "hashed"}).out;
    return line.substr(0, line.find(' '));
  }

  TemporaryFolder folder_;
};

TEST_P(Release, CommandsGiveWhatTheyGave) {
  std::istringstream lines(readFile(frozen("checks/" + GetParam() + ".jsonl")));
  ASSERT_FALSE(lines.view().empty());
  for (std::string line; std::getline(lines, line);) {
    const Json check = Json::parse(line);
    if (!check.contains("text_sha256") || comparesWording()) runAndCompare(check);
  }
}

std::set<std::string> checkFiles() {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(frozen("checks")))
    names.insert(entry.path().stem());
  return names;
}

INSTANTIATE_TEST_SUITE_P(, Release, ::testing::ValuesIn(checkFiles()), [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace hsareplay::test
