// Tests of an HSA tool, with GoogleTest and no GPU. docs/testkit.md is the manual.
//
//   class Tracer : public hsareplay::kit::Test {
//     void SetUp() override { loadTool("libtracer.so"); }
//   };
//
//   HSAREPLAY_TEST_UNDER_SCHEDULES(Tracer, SeesEveryKernel, 100) {
//     hsa_queue_t* queue = createQueue();
//     dispatch(queue, "first");
//     synchronize(queue);
//     EXPECT_THAT(tracer::records(), UnorderedElementsAreArray(kernelsThatRan()));
//   }
//
// Tools keep static state, and a hang leaves threads blocked for good. So the fixture lives and dies in a
// process of its own, once for each schedule, and its failures are passed back.
#pragma once

#include <gtest/gtest-spi.h>

#include <array>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "hsareplay/host_kernels.h"
#include "hsareplay/matchers.h"

namespace hsareplay::kit {
namespace detail {

using Words = std::array<std::uint64_t, 10>;

// Every parameter and result of HSA fits a word.
template <class T>
std::uint64_t wordOf(T value) {
  std::uint64_t word = 0;
  std::memcpy(&word, static_cast<const void*>(&value), sizeof value);
  return word;
}

template <class T>
T valueOf([[maybe_unused]] std::uint64_t word) {
  if constexpr (!std::is_void_v<T>) {
    T value;
    std::memcpy(static_cast<void*>(&value), &word, sizeof value);
    return value;
  }
}

// The runtime's own function, for the hook that the calling thread is in.
inline thread_local const std::function<std::uint64_t(const Words&)>* tRuntime = nullptr;

template <class Signature>
struct Hook;

template <class Result, class... Parameters>
struct Hook<Result(Parameters...)> {
  Hook() {
    ON_CALL(mock, Call).WillByDefault([](Parameters... arguments) {
      return valueOf<Result>((*tRuntime)({wordOf(arguments)...}));
    });
  }

  template <std::size_t... I>
  std::uint64_t call([[maybe_unused]] const Words& words, std::index_sequence<I...> /*indices*/) {
    if constexpr (std::is_void_v<Result>) {
      return mock.Call(valueOf<Parameters>(words[I])...), 0;
    } else {
      return wordOf(mock.Call(valueOf<Parameters>(words[I])...));
    }
  }

  using Indices = std::index_sequence_for<Parameters...>;
  ::testing::NiceMock<::testing::MockFunction<Result(Parameters...)>> mock;
};

class Forwarder final : public ::testing::ScopedFakeTestPartResultReporter {
 public:
  Forwarder() : ScopedFakeTestPartResultReporter(INTERCEPT_ALL_THREADS, nullptr) {}

  void ReportTestPartResult(const ::testing::TestPartResult& result) override {
    if (result.passed()) return;
    endsTest = endsTest || !result.nonfatally_failed();
    report({result.skipped(), result.file_name() != nullptr ? result.file_name() : "", result.line_number(),
            result.message()});
  }

  bool endsTest = false;
};

template <class Fixture>
void runTest(const char* file, int line, std::uint64_t schedules) {
  const ::testing::TestInfo& info = *::testing::UnitTest::GetInstance()->current_test_info();
  const auto body = [&] {
    hsareplay_take_control();
    const Forwarder forwarder;
    try {
      Fixture().hsareplayRun(forwarder);
    } catch (const std::exception& error) {
      report({false, file, line, std::string("an exception was thrown: ") + error.what()});
    }
  };
  for (const Finding& finding :
       runSchedules(std::string(info.test_suite_name()) + '.' + info.name(), schedules, body)) {
    if (finding.isSkip) GTEST_SKIP() << finding.message;
    GTEST_MESSAGE_AT_(finding.file.empty() ? file : finding.file.c_str(),
                      finding.file.empty() ? line : finding.line, finding.message.c_str(),
                      ::testing::TestPartResult::kNonFatalFailure);
  }
}

}  // namespace detail

class Test : public ::testing::Test, public Rig {
 public:
  // For EXPECT_CALL and ON_CALL: calls of that function as they reach the runtime, from the test or from a
  // tool. Unless an action says otherwise, the runtime then carries them out.
  template <class Signature>
  auto& hook(const std::string& function) {
    using Hook = detail::Hook<Signature>;
    std::shared_ptr<void>& known = hooks_[function];
    if (!known) {
      const auto made = std::make_shared<Hook>();
      setHook(function, [hook = made.get()](const Words& words, const Call& runtime) {
        const Call* outer = std::exchange(detail::tRuntime, &runtime);
        const std::uint64_t result = hook->call(words, typename Hook::Indices());
        detail::tRuntime = outer;
        return result;
      });
      known = made;
    }
    return static_cast<Hook*>(known.get())->mock;
  }

 protected:
  Test() : Rig(unsigned{HSA_AMD_INTERFACE_VERSION_MINOR}) {}
  ~Test() override {
    for (const auto& [function, hook] : hooks_) {
      if (hook) setHook(function, {});
    }
  }

  // GoogleTest's own are protected, and a fixture's may be private.
  void callSetUp() { SetUp(); }
  void callTearDown() { TearDown(); }

 private:
  void TestBody() override {}

  std::map<std::string, std::shared_ptr<void>> hooks_;
};

}  // namespace hsareplay::kit

// EXPECT_CALL(HSAREPLAY_HOOK(hsa_signal_destroy), Call(IsHandle(signal)));
#define HSAREPLAY_HOOK(function) this->template hook<decltype(::function)>(#function)

// In place of TEST_F, for a fixture that derives from hsareplay::kit::Test.
#define HSAREPLAY_TEST(Fixture, Name) HSAREPLAY_TEST_UNDER_SCHEDULES(Fixture, Name, 1)

// NOLINTBEGIN(bugprone-macro-parentheses): Fixture is a base class.
#define HSAREPLAY_TEST_UNDER_SCHEDULES(Fixture, Name, schedules)                               \
  class Fixture##Name##Isolated final : public Fixture {                                       \
   public:                                                                                     \
    void hsareplayRun(const ::hsareplay::kit::detail::Forwarder& forwarder) {                  \
      callSetUp();                                                                             \
      if (!forwarder.endsTest) hsareplayBody();                                                \
      if (!forwarder.endsTest) shutDown();                                                     \
      callTearDown();                                                                          \
    }                                                                                          \
                                                                                               \
   private:                                                                                    \
    void hsareplayBody();                                                                      \
  };                                                                                           \
  TEST(Fixture, Name) {                                                                        \
    ::hsareplay::kit::detail::runTest<Fixture##Name##Isolated>(__FILE__, __LINE__, schedules); \
  }                                                                                            \
  void Fixture##Name##Isolated::hsareplayBody()
// NOLINTEND(bugprone-macro-parentheses)
