// Which signals the sampler looks at.
#include "capture/tap/queues/live_signals.h"

#include <gmock/gmock.h>

namespace hsareplay::capture {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using enum FunctionId;

// Here a signal's handle is the address of its value.
class SampledSignals : public ::testing::Test {
 protected:
  struct OneRing {
    trace::RingFileHeader header{};
    std::array<Word, 256> words{};
  };

  SampledSignals() {
    file_->header.ringWords = file_->words.size();
    file_->header.provisioned = 1;
    log_.ring = pool_.claim();
    runtime_[hsa_signal_load_relaxed] = toEntry(+[](const Word* value) { return *value; });
  }

  // The values that a sweep writes.
  std::vector<Word> sweep(const std::vector<Word>& awaited = {}) {
    constexpr std::size_t kRecordWords = trace::RecordHeader::kWords + 2;
    const std::atomic<Word>& head = file_->header.rings[0].head;
    Word at = head;
    signals_.sample(log_, runtime_, awaited);
    std::vector<Word> values;
    for (; at < head; at += kRecordWords) values.push_back(file_->words.at(at + kRecordWords - 1));
    return values;
  }

  std::unique_ptr<OneRing> file_ = std::make_unique<OneRing>();
  RingPool pool_{file_->header};
  ThreadLog log_;
  ApiEntries runtime_;
  LiveSignals signals_;
  Word value_ = 0;
  const Word signal_ = toWord(&value_);
};

TEST_F(SampledSignals, AnAttachedSignalIsSampledUntilItIsDestroyed) {
  signals_.afterSuccess(describe(hsa_amd_ipc_signal_attach), {1, toWord(&signal_)});
  EXPECT_THAT(sweep(), ElementsAre(0));
  EXPECT_THAT(sweep(), IsEmpty());
  value_ = 5;
  EXPECT_THAT(sweep(), ElementsAre(5));
  signals_.beforeCall(describe(hsa_signal_destroy), {signal_});
  value_ = 6;
  EXPECT_THAT(sweep(), IsEmpty());
}

TEST_F(SampledSignals, AWaitForSeveralGetsOneSampleOfAnUnchangedSignal) {
  value_ = 3;
  signals_.afterSuccess(describe(hsa_signal_create), {3, 0, 0, toWord(&signal_)});
  EXPECT_THAT(sweep(), IsEmpty());
  EXPECT_THAT(sweep({kSeveralSignals}), ElementsAre(3));
  EXPECT_THAT(sweep({kSeveralSignals}), IsEmpty());
}

}  // namespace
}  // namespace hsareplay::capture
