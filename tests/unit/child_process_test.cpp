#include "os/process/child_process.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "os/error.h"

namespace hsareplay::test {
namespace {

using Tree = ChildProcess::Tree;

// A tree whose processes all hold a pipe open, so that the pipe's end shows that the last has gone.
class PipedTree : public ::testing::Test {
 protected:
  PipedTree() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    reader_ = File(ends[0], "a pipe");
    writer_ = File(ends[1], "a pipe");
  }

  // Each of its three branches prints a line: a child, an orphan in a new session, and one that keeps
  // forking.
  ChildProcess::Options options(Tree tree) const {
    return {.command = {"sh", "-c", R"(sh -c 'echo; sleep 100' & (setsid sh -c 'echo; sleep 100' &)
                                       echo; for i in $(seq 200); do sleep 100 & done; wait)"},
            .output = writer_.descriptor(),
            .tree = tree};
  }
  void awaitBranches() {
    writer_ = {};
    for (int i = 0; i < 3; ++i) ASSERT_TRUE(readByte());
  }
  bool readByte() const {
    char byte = 0;
    return ::read(reader_.descriptor(), &byte, 1) == 1;
  }
  bool isGone(std::chrono::seconds patience = {}) const {
    return awaitReadable({reader_.descriptor()}, patience) && !readByte();
  }

  File reader_;
  File writer_;
};

TEST_F(PipedTree, KillEndsEveryDescendantAndNoOtherProcess) {
  ChildProcess other({.command = {"sleep", "100"}, .tree = Tree::EndsWithOwner});
  ChildProcess child(options(Tree::EndsOnRequest));
  awaitBranches();
  EXPECT_FALSE(isGone());
  child.kill();
  EXPECT_TRUE(isGone());
  EXPECT_EQ(child.waitStatus(), SIGKILL);
  ::kill(other.pid(), SIGTERM);
  EXPECT_EQ(other.wait(), SIGTERM);
}

TEST_F(PipedTree, DescendantsEndWithTheObjectAfterTheChildHasExited) {
  {
    ChildProcess child(options(Tree::EndsWithOwner));
    awaitBranches();
    ::kill(child.pid(), SIGTERM);
    EXPECT_EQ(child.wait(), SIGTERM);
    EXPECT_FALSE(isGone());
  }
  EXPECT_TRUE(isGone());
}

TEST_F(PipedTree, DescendantsEndWhenTheirOwnerIsKilled) {
  ChildProcess owner({.body = [&] { return ChildProcess(options(Tree::EndsWithOwner)).wait(); }});
  awaitBranches();
  owner.kill();
  EXPECT_EQ(owner.wait(), SIGKILL);
  EXPECT_TRUE(isGone(std::chrono::seconds(60)));
}

TEST(ChildProcesses, ACommandThatCannotStartIsAnErrorWithItsReason) {
  for (const Tree tree : {Tree::Left, Tree::EndsWithOwner}) {
    const auto start = [&] { ChildProcess({.command = {"/no/such/program"}, .tree = tree}); };
    EXPECT_THAT(start,
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr("/no/such/program: No such file")));
  }
}

// As Linux does before 5.3.
bool refusePidfds() {
  std::array<sock_filter, 4> filter{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 &&
         ::syscall(SYS_pidfd_open, ::getpid(), 0) < 0;
}

TEST(ChildProcesses, AnExitIsSeenWithoutPidfds) {
  for (const Tree tree : {Tree::Left, Tree::EndsWithOwner}) {
    ChildProcess oldKernel({.body = [&] {
      if (!refusePidfds()) return 1;
      return exitStatusOf(ChildProcess({.command = {"sh", "-c", "sleep 0.05; exit 7"}, .tree = tree}).wait());
    }});
    EXPECT_EQ(exitStatusOf(oldKernel.wait()), 7);
  }
}

TEST(CaughtSignal, ThatIsNotTakenEndsTheProcessAfterItHasTidiedUp) {
  const File output = File::inMemory("output");
  const auto body = [] {
    const CaughtSignals signals;
    static_cast<void>(std::raise(SIGTERM));
    return static_cast<int>(::write(STDOUT_FILENO, "tidy", 4));
  };
  EXPECT_EQ(ChildProcess({.body = body, .output = output.descriptor()}).wait(), SIGTERM);
  EXPECT_EQ(output.text(), "tidy");
}

}  // namespace
}  // namespace hsareplay::test
