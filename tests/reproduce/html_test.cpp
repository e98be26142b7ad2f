// The page that `diagnose --html` writes.
#include "diagnosis/page/markup.h"
#include "diagnosis/page/page.h"
#include "tests/reproduce/reproduce_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// What lies between each `open` and the next `close`.
Strings between(const std::string& text, const std::string& open, const std::string& close) {
  Strings pieces;
  for (std::size_t at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    at += open.size();
    pieces.push_back(text.substr(at, text.find(close, at) - at));
  }
  return pieces;
}

class Page : public ReproduceFixture {
 protected:
  static std::string pageOf(const diagnosis::Report& report) {
    return diagnosis::htmlPage("test", diagnosis::htmlArticle(report, withQueue().source({})));
  }
  std::string diagnosed(const std::string& trace, int status) const {
    const Result result = run(hsareplay({"diagnose", trace, "--html", folder_ / "page.html"}));
    EXPECT_EQ(result.status, status) << result;
    return readFile(folder_ / "page.html");
  }
};

TEST_F(Page, OfAHangHasTheGraphTheWaitsAndALaneForEachThread) {
  TraceBuilder trace = withQueue();
  trace.createSignal(1, 1).createSignal(2, 1);
  addBarrier(trace, 0, 1, 2);
  trace.onThread(1).enter(FunctionId::hsa_signal_wait_scacquire, until(2, 0));
  const std::string page = diagnosed(saveStuck(trace), 1);
  EXPECT_THAT(page,
              HasSubstr("Hang: queue#0[0] (barrier_and) waits for signal#0, which nothing will change."));
  EXPECT_THAT(between(page, "<svg", "</svg>"), ::testing::ElementsAre(HasSubstr("queue#0[0] (barrier_and)")));
  EXPECT_THAT(page, HasSubstr("<code>signal#0</code> waits for <code>nobody</code>"));
  EXPECT_THAT(
      between(page, "<div class=\"names\">", "\n"),
      ::testing::ElementsAre("<div>thread 0: HSA</div><div>thread 1: HSA</div><div>queue#0</div></div>"));
  EXPECT_THAT(page, HasSubstr("never returned"));
  for (const char* outside : {"src=", "<link", "url(", "://"}) EXPECT_THAT(page, Not(HasSubstr(outside)));
}

TEST_F(Page, OfATraceThatEndedWellSaysSoAndHasItsTimeline) {
  const std::string page = diagnosed(HSAREPLAY_FORMAT_1_TRACE, 0);
  EXPECT_THAT(page, HasSubstr("No hang"));
  EXPECT_THAT(page, Not(HasSubstr("<svg")));
  EXPECT_EQ(between(page, "<div class=\"bar ", "<").size(), 400);
}

TEST_F(Page, NeverOverwritesItsTrace) {
  const std::string trace = saveComplete(withQueue());
  EXPECT_THAT(run(hsareplay({"diagnose", trace, "--html", trace})).err, HasSubstr("would overwrite"));
  EXPECT_EQ(infoOf(trace)["complete"], true);
}

TEST_F(Page, KeepsRecordedTextAsText) {
  const std::string odd = "</title></svg><blink a='\">&amp;\x1b";
  diagnosis::Report report;
  report.message = odd;
  report.notes = {odd};
  report.waits = {{.waiter = odd, .waitsFor = odd + '2', .reason = odd, .waitsForId = {0, 1}}};
  report.brief = {odd, {{odd, odd}}, {odd}, false, {{{odd, odd}, {odd, odd}}}};
  report.backtraces = {{odd, {odd}, {odd}}};
  TraceBuilder trace = withQueue();
  fb::PlaceT place;
  place.address = 1;
  place.file = odd;
  trace.add(Kind::Detail, FunctionId::None, {}, packDetail(place));
  trace.add(Kind::SpanEnter, FunctionId::None, {6, 1, 0, 0});
  const std::string page = diagnosis::htmlPage(
      odd,
      diagnosis::htmlArticle(report, TraceSource::fromBytes("<blink>", encodeTrace(trace.events(), {}))));
  EXPECT_THAT(page, Not(HasSubstr("<blink")));
  EXPECT_THAT(page, Not(HasSubstr("\x1b")));
  EXPECT_THAT(page, HasSubstr("from &lt;/title&gt;&lt;/svg&gt;&lt;blink a=&#39;&quot;&gt;&amp;amp;"));
}

TEST_F(Page, DrawsAHundredWaitsWithNoNodeOverAnotherAndTellsEdgesApart) {
  const auto kernel = [](std::uint32_t i) {
    return "kernel" + std::to_string(i % 10) + std::string(500, 'x');
  };
  diagnosis::Report report;
  for (std::uint32_t i = 0; i < 100; ++i) {
    report.waits.push_back({i < 10 ? kernel(i) : "thread " + std::to_string(i),
                            kernel(i + 1),
                            "",
                            i < 3 ? Origin::Tool : Origin::Program,
                            i == 0,
                            i < 10,
                            {0, i},
                            {0, (i + 1) % 10}});
  }
  const std::string svg = between(pageOf(report), "<svg", "</svg>").at(0);

  const Strings edges = between(svg, "class=\"edge ", "\"");
  EXPECT_EQ(std::ranges::count(edges, "tool inferred cause"), 1);
  EXPECT_EQ(std::ranges::count(edges, "tool cause"), 2);
  EXPECT_EQ(std::ranges::count(edges, "program cause"), 7);
  EXPECT_EQ(std::ranges::count(edges, "program"), 90);
  int bottom = -1;
  for (const std::string& box : between(svg, "<rect y=\"", "/>")) {
    ASSERT_GT(std::stoi(box), bottom);
    bottom = std::stoi(box) + std::stoi(between(box, "height=\"", "\"").at(0));
  }
  for (const std::string& line : between(svg, "<text x=\"12\"", "</text>")) EXPECT_LT(line.size(), 100);
}

TEST_F(Page, DrawsTheNodesOfTwoProcessesApartThoughTheirNamesAreTheSame) {
  diagnosis::Report report;
  for (const std::uint32_t process : {0, 1}) {
    report.waits.push_back({.waiter = "thread 0",
                            .waitsFor = "thread 0",
                            .reason = "",
                            .waiterId = {process, 0},
                            .waitsForId = {1 - process, 0}});
  }
  EXPECT_THAT(between(pageOf(report), "<g class=\"node\"><title>", "<"),
              ::testing::ElementsAre("thread 0", "thread 0"));
}

TEST(Label, KeepsBothEndsOfALongNameAndSplitsNoCharacter) {
  EXPECT_THAT(diagnosis::wrapLabel("0123456789abcdefghijKLMNOPQRST", 10, 2),
              ::testing::ElementsAre("0123456789", "… MNOPQRST"));
  EXPECT_THAT(diagnosis::wrapLabel("012345678é9", 10, 2), ::testing::ElementsAre("012345678", "é9"));
}

}  // namespace
}  // namespace hsareplay::test
