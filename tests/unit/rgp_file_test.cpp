// Markers, bit for bit, and the .rgp file's layout.
#include "rocm/rgp/rgp_file.h"

#include <gmock/gmock.h>

#include <array>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "os/error.h"
#include "rocm/api/vocabulary.h"
#include "rocm/rgp/tokens.h"

namespace hsareplay::test {
namespace {

using rgp::Marker;
using ::testing::ElementsAre;

TEST(RgpMarkers, ADispatchIsWhatAmdsDriverWrites) {
  EXPECT_THAT(Marker::bind(0, 0x1122334455667788).words, ElementsAre(0x8c, 0x55667788, 0x11223344));
  EXPECT_THAT(Marker::userEvent(Marker::UserType::ObjectName, "k").words, ElementsAre(0x3005, 1, 0x6b));
  EXPECT_THAT(Marker::dispatch(0, 0, rgp::EventType::Kernel, {4, 2, 1}).words,
              ElementsAre(0x80000000, 0, 0, 4, 2, 1));
}

TEST(RgpMarkers, FieldsStayInTheirBits) {
  EXPECT_THAT(Marker::bind(0xffffffff, 0).words, ElementsAre(0x0fffff8c, 0, 0));
  EXPECT_THAT(Marker::dispatch(0xffffffff, 9, rgp::EventType::FillBuffer, {1, 1, 1}).words,
              ElementsAre(0x80000280, 0xfffff, 9, 1, 1, 1));
  EXPECT_THAT(Marker::barrierStart(3, rgp::BarrierReason::SignalSubmit).words,
              ElementsAre(0x183, 0xc0000002));
  EXPECT_THAT(
      Marker::barrierEnd(3, rgp::kComputePartialFlush | rgp::kInvalidateVectorCache | rgp::kInvalidateL2)
          .words,
      ElementsAre(0x40000184, 0x22));
  EXPECT_THAT(Marker::userEvent(Marker::UserType::Pop, "x").words, ElementsAre(0x1005));
}

TEST(RgpMarkers, ANameThatIsNotAsciiKeepsEveryByte) {
  EXPECT_THAT(Marker::userEvent(Marker::UserType::Push, "ékab").words,
              ElementsAre(0x2005, 5, 0x616ba9c3, 0x62));
  EXPECT_EQ(Marker::userEvent(Marker::UserType::Push, std::string(4095, 'k') + "é").text(),
            std::string(4095, 'k'));
}

TEST(RgpMarkers, TheRuntimesKernelsStandForTheirCommands) {
  const auto number = [](const std::string& name) { return static_cast<int>(rgp::eventTypeOf(name)); };
  for (const auto& [name, type] : std::map<std::string, int>{{"scheduler", 1},
                                                             {"copyBuffer", 2},
                                                             {"copyBufferAligned", 2},
                                                             {"copyBufferRect", 2},
                                                             {"copyBufferRectAligned", 2},
                                                             {"copyImageToBuffer", 3},
                                                             {"copyBufferToImage", 4},
                                                             {"fillBufferAligned", 5},
                                                             {"copyImage", 6},
                                                             {"copyImage1DA", 6},
                                                             {"fillImage", 7},
                                                             {"streamOpsWait", 0}}) {
    EXPECT_EQ(number("__amd_rocclr_" + name), type) << name;
    EXPECT_EQ(number(name), 0) << name;
  }
}

TEST(RgpTokens, EachMarkerStartsAtTheFirstRegister) {
  for (const auto& [version, low] : {std::pair{11U, 0x0209U}, {6U, 0x8c82U}}) {
    rgp::TokenWriter writer(version);
    writer.marker(std::vector{0x8cU, 2U, 3U});
    writer.marker(std::vector{4U});
    writer.waveStart();
    writer.advanceTo(77);
    writer.waveEnd();
    writer.marker(std::vector{5U});
    const Buffer stream = std::move(writer).finish(1000);
    EXPECT_EQ(stream.size() % 32, 0);
    EXPECT_EQ(elementOf(stream, Type::U64, 1), 0x0000008c'c3420000 | low);
    EXPECT_EQ(elementOf(stream, Type::U64, 2), 0x00000002'c3430000 | low);
    EXPECT_EQ(elementOf(stream, Type::U64, 4), 0x00000004'c3420000 | low);
    EXPECT_THAT(rgp::markerWordsIn(stream, version), ElementsAre(0x8c, 2, 3, 4, 5));
  }
}

Buffer smallCapture() {
  rgp::RgpFile file;
  file.gpu.shaderEngines = 6;
  file.gpu.name = {"gfx"};
  file.gpu.ldsGranule = 512;
  file.api.engineMask = 5;
  file.streams.push_back({{0, 11}, Buffer(32)});
  file.code.push_back(std::make_shared<Buffer>(5, 1));
  file.loads.emplace_back();
  file.correlations.emplace_back();
  file.queues.emplace_back();
  file.submits.emplace_back();
  file.clocks.emplace_back();
  file.counterTimes = {1, 2, 3};
  file.counters.push_back({{6, 0, 4}, {7, 8, 9}});
  return file.serialize().value_or(Buffer{});
}

TEST(RgpFiles, ChunksAndFieldsAreWherePalPutsThem) {
  const Buffer bytes = smallCapture();
  const auto at = [&](std::size_t offset) { return elementOf(bytes, Type::U32, offset / 4); };
  std::vector<std::array<Word, 3>> chunks;
  std::map<Word, std::size_t> starts;
  for (std::size_t offset = at(16); offset < bytes.size(); offset += at(offset + 8)) {
    chunks.push_back({at(offset), at(offset + 4), at(offset + 8)});
    starts[at(offset)] = offset;
  }
  EXPECT_EQ(at(0), 0x50303042);
  EXPECT_EQ(chunks, (decltype(chunks){{7, 0, 112},
                                      {0, 6, 768},
                                      {3, 2, 560},
                                      {1, 2, 32},
                                      {2, 0, 56},
                                      {9, 0, 44},
                                      {10, 0x10001, 72},
                                      {11, 0, 120},
                                      {5, 0x10001, 112},
                                      {6, 0, 40},
                                      {8, 0x20000, 92}}));
  EXPECT_EQ(at(starts[0] + 56), 6);
  EXPECT_EQ(bytes.at(starts[0] + 152), 'g');
  EXPECT_EQ(at(starts[0] + 456), 512);
  EXPECT_EQ(at(starts[3] + 552), 5);
  EXPECT_EQ(at(starts[2] + 16), starts[2] + 24);
  EXPECT_EQ(at(starts[9] + 16), starts[9]);
  EXPECT_EQ(at(starts[9] + 24), 44);
  EXPECT_EQ(at(starts[8] + at(starts[8] + 64 + 12)), 0x00080007);
}

TEST(RgpFiles, DamageAnywhereIsRefusedOrReadWithinBounds) {
  const Buffer whole = smallCapture();
  EXPECT_EQ(rgp::RgpFile::parse(whole).serialize(), whole);
  EXPECT_THROW(rgp::RgpFile::parse(Bytes(whole).first(whole.size() - 1)), Error);
  std::size_t refused = 0;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    Buffer damaged = whole;
    damaged[i] ^= 0xff;
    try {
      rgp::RgpFile::parse(damaged).markers();
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace hsareplay::test
