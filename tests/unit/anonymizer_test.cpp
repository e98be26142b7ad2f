// The anonymizer keeps only what it knows to be harmless.
#include "trace/cut/anonymizer.h"

#include <gmock/gmock.h>

#include "tests/unit/event_script.h"

namespace hsareplay::test {
namespace {

constexpr std::string_view kSecret = "customer_secret";

// A detail of any kind, with a text in a field that no table of this build has.
Buffer detailWithNewField(fb::Fact kind) {
  constexpr flatbuffers::voffset_t kNewField = 200;
  flatbuffers::FlatBufferBuilder builder;
  const auto text = builder.CreateString(kSecret.data(), kSecret.size());
  const flatbuffers::uoffset_t start = builder.StartTable();
  builder.AddOffset(kNewField, text);
  builder.Finish(fb::CreateDetail(builder, kind, flatbuffers::Offset<void>(builder.EndTable(start))));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

bool leaks(const Event& event) {
  Anonymizer anonymizer;
  const std::optional<Event> kept = anonymizer.anonymize(event);
  return kept && !std::ranges::search(kept->data, bytesOf(kSecret)).empty();
}

TEST(Anonymizer, DropsTheKindsOfDetailAndTheFieldsThatItDoesNotKnow) {
  for (int kind = 1; kind <= static_cast<int>(fb::Fact::MAX) + 1; ++kind) {
    const Buffer detail = detailWithNewField(static_cast<fb::Fact>(kind));
    EXPECT_FALSE(leaks({.kind = Kind::Detail, .data = detail})) << "kind " << kind;
  }
}

TEST(Anonymizer, DropsAnAttributeThatItDoesNotKnow) {
  fb::EntityT agent;
  agent.domain = static_cast<std::uint8_t>(Domain::Agent);
  setAttribute(agent, 0xfffff, bytesOf(kSecret));
  const Buffer detail = packDetail(agent);
  EXPECT_FALSE(leaks({.kind = Kind::Detail, .data = detail}));
}

TEST(Anonymizer, KeepsTheNameOfNoLibraryButTheRuntime) {
  for (const fb::Origin origin : {fb::Origin::Program, fb::Origin::Tool, fb::Origin::Runtime}) {
    fb::ModuleT library;
    library.name = kSecret;
    library.origin = origin;
    const Buffer detail = packDetail(library);
    EXPECT_EQ(leaks({.kind = Kind::Detail, .data = detail}), origin == fb::Origin::Runtime);
  }
}

TEST(Anonymizer, DropsDataFromEventsThatShouldHaveNone) {
  EXPECT_FALSE(leaks({.kind = Kind::Sweep, .data = bytesOf(kSecret)}));
}

}  // namespace
}  // namespace hsareplay::test
