// What stands in for the functions that an old glibc lacks. ci/check-glibcs tries the packages on old ones.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>

#include <cstring>

#include "os/error.h"
#include "os/process/bare_fork.h"
#include "os/process/child_process.h"
#include "os/process/descriptors.h"
#include "os/process/next_symbol.h"
#include "os/process/signal_names.h"
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

int statusOfForkThatRuns(const std::function<int()>& body) {
  return exitStatusOf(ChildProcess({.body = body}).wait());
}

TEST(Portability, SignalsHaveGlibcsNames) {
  for (int number = -1; number <= SIGRTMAX + 1; ++number)
    EXPECT_STREQ(signalAbbreviation(number), number == 0 ? nullptr : ::sigabbrev_np(number)) << number;
}

TEST(Portability, DescriptorsAreClosedWithAndWithoutCloseRange) {
  for (const auto closeFrom : {closeDescriptorsFrom, closeEachDescriptorFrom}) {
    const int status = statusOfForkThatRuns([&] {
      for (const int descriptor : {20, 21, 700}) ::dup2(STDERR_FILENO, descriptor);
      closeFrom(21);
      return ::fcntl(20, F_GETFD) == 0 && ::fcntl(21, F_GETFD) < 0 && ::fcntl(700, F_GETFD) < 0 ? 0 : 1;
    });
    EXPECT_EQ(status, 0);
  }
}

TEST(Portability, AForkByCloneRunsNoHandlerAndKnowsItsOwnId) {
  const int status = statusOfForkThatRuns([] {
    const auto fail = [] { ::_exit(2); };
    ::pthread_atfork(fail, fail, fail);
    const pid_t child = bareForkByClone();
    if (child == 0) {
      pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
      ::pthread_mutex_lock(&mutex);
      ::_exit(mutex.__data.__owner == ::getpid() ? 0 : 3);
    }
    int ending = 0;
    return ::waitpid(child, &ending, 0) == child ? exitStatusOf(ending) : 4;
  });
  EXPECT_EQ(status, 0);
}

TEST(Portability, TheSearchForTheNextSymbolAgreesWithDlsym) {
  // With two versions, chosen at load time, also in the vDSO, in another library, and in none.
  for (const char* name :
       {"pthread_cond_wait", "gettimeofday", "clock_gettime", "__cxa_throw", "no_such_name"})
    EXPECT_EQ(nextSymbol(name), ::dlsym(RTLD_NEXT, name)) << name;
}

TEST(Portability, AChildStartsInItsFolderOrNotAtAll) {
  const TemporaryFolder folder;
  const auto tree = ChildProcess::Tree::EndsWithOwner;
  EXPECT_EQ(ChildProcess({.command = {"touch", "made"}, .tree = tree, .folder = folder.path()}).wait(), 0);
  EXPECT_EQ(::access((folder / "made").c_str(), F_OK), 0);
  EXPECT_THROW(ChildProcess({.command = {"true"}, .tree = tree, .folder = folder / "missing"}), Error);
  EXPECT_THROW(ChildProcess({.command = {"true"}, .folder = folder.path()}), Error);
}

TEST(Portability, EveryTimedWaitKeepsItsClockUnderControlAndOutside) {
  const std::string client = built("tests/delivery/libc_client");
  const Result controlled = run(hsareplay({"run", "--seed", "1", "--", client, "waits", "3600000"}));
  EXPECT_EQ(controlled.out, "PASS\n") << controlled;
  const Result outside =
      run({"env", "LD_PRELOAD=" + built("lib/hsareplay/libhsareplay-scheduler.so"), client, "waits", "1"});
  EXPECT_EQ(outside.out, "PASS\n") << outside;
}

TEST(Portability, ExceptionsAndCancellationPassThroughALibraryThatNeedsNoLibgcc) {
  const std::string scheduler = built("tests/delivery/libportable_scheduler.so");
  EXPECT_THAT(run({"readelf", "--dynamic", scheduler}).out,
              ::testing::AllOf(HasSubstr("libc.so"), ::testing::Not(HasSubstr("libgcc_s"))));
  const Result result = run(hsareplay({"run", "--seed", "1", "--", "env", "LD_PRELOAD=" + scheduler,
                                       built("tests/delivery/libc_client"), "unwinding"}));
  EXPECT_EQ(result.out, "PASS\n") << result;
}

TEST(Portability, TheCheckOfElfFilesRefusesAnOrdinaryBuild) {
  const TemporaryFolder folder;
  std::filesystem::copy(built("lib/hsareplay/libhsa-runtime64.so.1"), folder / "mock.so");
  std::filesystem::copy(built("lib/hsareplay/libhsareplay-testkit.so"), folder.path());
  const Result result = run({HSAREPLAY_CHECK_ELF, folder.path(), "2.28", "/lib/hsareplay"});
  EXPECT_EQ(result.status, 1);
  for (const char* reason :
       {"mock.so needs GLIBC_2.3", "mock.so needs libelf.so.1", "mock.so is not stripped",
        "testkit.so looks for libraries in /", "testkit.so holds the path /lib/hsareplay"})
    EXPECT_THAT(result.err, HasSubstr(reason));
}

}  // namespace
}  // namespace hsareplay::test
