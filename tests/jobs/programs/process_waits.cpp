// Processes that wait for each other in each of the ways that POSIX offers.
// Usage: process_waits MODE [ARGUMENT]. A mode that ends well prints what it saw, which may depend on the
// schedule.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <map>
#include <string>
#include <thread>

#include "tests/clients/hsa_client.h"

namespace {

std::string gArgument;

template <class T>
T& shared() {
  return *new (::mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) T{};
}

template <class Body>
pid_t inChild(Body body) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  body();
  ::_exit(0);
}

void reap(pid_t child) {
  int status = 0;
  EXPECT(::waitpid(child, &status, 0) == child && status == 0);
}

std::array<int, 2> newPipe() {
  std::array<int, 2> ends{};
  EXPECT(::pipe(ends.data()) == 0);
  return ends;
}

double seconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

// Three writers race for one pipe.
void pipes() {
  const auto [in, out] = newPipe();
  for (const char letter : {'a', 'b', 'c'}) {
    inChild([&, out = out] {
      for (int i = 0; i < 4; ++i) EXPECT(::write(out, &letter, 1) == 1);
    });
  }
  ::close(out);
  std::string seen;
  for (char letter = 0; ::read(in, &letter, 1) == 1;) seen += letter;
  EXPECT(seen.size() == 12);
  std::puts(seen.c_str());
}

// One call moves more than the kernel's buffers hold.
void largeTransfers() {
  std::string sent(1 << 20, 0);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<char>(i % 251);
  std::string received(sent.size(), 0);
  std::array<int, 2> ends{};
  EXPECT(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const auto [in, out] = newPipe();
  const pid_t child = inChild([&, out = out] {
    EXPECT(::recv(ends[0], received.data(), received.size(), MSG_WAITALL) == std::ssize(sent));
    EXPECT(::write(out, received.data(), received.size()) == std::ssize(sent));
  });
  EXPECT(::send(ends[1], sent.data(), sent.size(), 0) == std::ssize(sent));
  for (std::size_t done = 0; done < sent.size();) done += ::read(in, &received[done], sent.size() - done);
  EXPECT(received == sent);
  reap(child);
}

// As RCCL's bootstrap does: blocking accept, and recv in a loop.
void tcp() {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  EXPECT(::bind(listener, name, size) == 0 && ::listen(listener, 4) == 0 &&
         ::getsockname(listener, name, &size) == 0);
  for (const char letter : {'a', 'b', 'c'}) {
    inChild([&] {
      const int own = ::socket(AF_INET, SOCK_STREAM, 0);
      EXPECT(::connect(own, name, size) == 0);
      for (int i = 0; i < 2; ++i) EXPECT(::usleep(1000) == 0 && ::send(own, &letter, 1, 0) == 1);
    });
  }
  for (int i = 0; i < 3; ++i) {
    const int peer = ::accept(listener, nullptr, nullptr);
    for (char letter = 0, count = 0; count < 2; ++count) {
      while (::recv(peer, &letter, 1, MSG_DONTWAIT) != 1) {
      }
      std::putchar(letter);
    }
  }
  std::puts("");
}

void pollsSocketOfThread() {
  std::array<int, 2> ends{};
  EXPECT(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  for (int round = 0; round < 3; ++round) {
    const std::jthread answer([&] { EXPECT(::usleep(1000) == 0 && ::write(ends[1], "x", 1) == 1); });
    for (char letter = 0; ::recv(ends[0], &letter, 1, MSG_DONTWAIT) != 1;) {
    }
  }
}

// Each waits an hour for a child that answers after 100 s, which only a seeded run can afford.
void polls() {
  const int event = ::eventfd(0, 0);
  const int epoll = ::epoll_create1(0);
  epoll_event wanted{EPOLLIN, {}};
  EXPECT(::epoll_ctl(epoll, EPOLL_CTL_ADD, event, &wanted) == 0);
  const auto await = [&](int kind, int limit) {
    pollfd one{event, POLLIN, 0};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(event, &set);
    timeval time{limit, 0};
    return kind == 0   ? ::poll(&one, 1, limit * 1000)
           : kind == 1 ? ::select(event + 1, &set, nullptr, nullptr, &time)
                       : ::epoll_wait(epoll, &wanted, 1, limit * 1000);
  };
  for (int kind = 0; kind < 3; ++kind) {
    const double start = seconds();
    const pid_t child = inChild([&] { EXPECT(::sleep(100) == 0 && ::eventfd_write(event, 1) == 0); });
    EXPECT(await(kind, 10) == 0 && await(kind, 3600) == 1);
    EXPECT(seconds() - start >= 100 && seconds() - start < 101);
    eventfd_t count = 0;
    EXPECT(::eventfd_read(event, &count) == 0);
    reap(child);
  }
}

// The C library reads, writes and waits here, where no interposed function sees it.
// NOLINTBEGIN(bugprone-command-processor): these calls are the subject.
void streams() {
  FILE* from = ::popen("sleep 0.01; echo one; echo two", "r");
  std::array<char, 16> line{};
  while (std::fgets(line.data(), line.size(), from) != nullptr) EXPECT(std::fputs(line.data(), stdout) >= 0);
  EXPECT(::pclose(from) == 0);
  FILE* to = ::popen("test \"$(wc -c)\" = 200000", "w");
  EXPECT(std::fputs(std::string(200'000, 'x').c_str(), to) >= 0 && ::pclose(to) == 0);
  EXPECT(WEXITSTATUS(std::system("exit 3")) == 3);
}
// NOLINTEND(bugprone-command-processor)

void spawns() {
  std::string program = "true";
  std::array<char*, 2> arguments{program.data(), nullptr};
  // Without variables, the child has no scheduler.
  for (char* const* variables : {environ, &arguments[1]}) {
    pid_t child = 0;
    EXPECT(::posix_spawnp(&child, "true", nullptr, nullptr, arguments.data(), variables) == 0);
    reap(child);
  }
  EXPECT(::wait(nullptr) == -1 && errno == ECHILD);
}

void futex() {
  auto& word = shared<std::atomic<int>>();
  const pid_t child = inChild([&] {
    ::usleep(1000);
    word = 1;
    ::syscall(SYS_futex, &word, FUTEX_WAKE, 1);
  });
  while (word == 0) ::syscall(SYS_futex, &word, FUTEX_WAIT, 0, nullptr);
  reap(child);
}

// Three processes take turns under each kind of object, and note their order.
void pthreadObjects() {
  struct Objects {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    pthread_rwlock_t lock;
    pthread_barrier_t barrier;
    sem_t semaphore;
    int arrived;
    std::array<char, 16> order;
    int count;
  }& all = shared<Objects>();
  pthread_mutexattr_t mutexes;
  pthread_condattr_t conditions;
  pthread_rwlockattr_t locks;
  pthread_barrierattr_t barriers;
  pthread_mutexattr_init(&mutexes), pthread_mutexattr_setpshared(&mutexes, 1),
      pthread_mutex_init(&all.mutex, &mutexes);
  pthread_condattr_init(&conditions), pthread_condattr_setpshared(&conditions, 1),
      pthread_cond_init(&all.condition, &conditions);
  pthread_rwlockattr_init(&locks), pthread_rwlockattr_setpshared(&locks, 1),
      pthread_rwlock_init(&all.lock, &locks);
  pthread_barrierattr_init(&barriers), pthread_barrierattr_setpshared(&barriers, 1),
      pthread_barrier_init(&all.barrier, &barriers, 3);
  sem_init(&all.semaphore, 1, 1);
  const auto takePart = [&](char letter) {
    const auto note = [&] {
      const int place = all.count;
      ::usleep(100);
      all.order.at(place) = letter;
      all.count = place + 1;
    };
    pthread_mutex_lock(&all.mutex), note(), ++all.arrived, pthread_cond_broadcast(&all.condition);
    while (all.arrived < 3) pthread_cond_wait(&all.condition, &all.mutex);
    pthread_mutex_unlock(&all.mutex);
    pthread_rwlock_wrlock(&all.lock), note(), pthread_rwlock_unlock(&all.lock);
    pthread_barrier_wait(&all.barrier);
    sem_wait(&all.semaphore), note(), sem_post(&all.semaphore);
    pthread_barrier_wait(&all.barrier);
    const int file = ::open(gArgument.c_str(), O_CREAT | O_RDWR, 0600);
    ::flock(file, LOCK_EX), note(), ::close(file);
  };
  const std::array children{inChild([&] { takePart('a'); }), inChild([&] { takePart('b'); })};
  takePart('c');
  for (const pid_t child : children) reap(child);
  EXPECT(all.count == 12 && pthread_barrier_destroy(&all.barrier) == 0);
  std::puts(all.order.data());
}

void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  EXPECT(::sigaction(number, &action, nullptr) == 0);
  EXPECT(::sigaction(number, nullptr, &action) == 0 && action.sa_handler == handler);
}

void signals() {
  static volatile std::sig_atomic_t handled = 0;
  static sigjmp_buf outOfRead;
  const auto [in, out] = newPipe();
  char letter = 0;
  const auto signalThenWrite = [out = out] {
    return inChild([=] {
      EXPECT(::sleep(1) == 0 && ::kill(::getppid(), SIGUSR1) == 0 && ::sleep(1) == 0 &&
             ::write(out, "x", 1) == 1);
    });
  };
  for (const int flags : {SA_RESTART, 0}) {
    handle(SIGUSR1, [](int) { handled = handled + 1; }, flags);
    const pid_t child = signalThenWrite();
    if (flags == 0) EXPECT(::read(in, &letter, 1) == -1 && errno == EINTR);
    EXPECT(::read(in, &letter, 1) == 1);
    reap(child);
  }
  EXPECT(handled == 2);

  handle(SIGUSR1, [](int) { ::siglongjmp(outOfRead, 1); }, 0);
  const pid_t child = signalThenWrite();
  if (::sigsetjmp(outOfRead, 1) == 0) EXPECT(::read(in, &letter, 1) == 2);
  reap(child);

  const pid_t paused = inChild(::pause);
  int status = 0;
  EXPECT(::kill(paused, SIGKILL) == 0 && ::waitpid(paused, &status, 0) == paused &&
         WTERMSIG(status) == SIGKILL);

  sigset_t ofChild;
  sigemptyset(&ofChild), sigaddset(&ofChild, SIGCHLD), ::sigprocmask(SIG_BLOCK, &ofChild, nullptr);
  const pid_t last = inChild([] { ::sleep(1); });
  siginfo_t info{};
  EXPECT(::sigwaitinfo(&ofChild, &info) == SIGCHLD && info.si_pid == last);
}

// The worker computes without a call, beside a zombie, while its parent looks for a file.
void file() {
  inChild([] {});
  inChild([] {
    for (volatile int i = 0; i < 30'000'000;) i = i + 1;
    ::close(::open(gArgument.c_str(), O_CREAT, 0600));
  });
  while (::access(gArgument.c_str(), F_OK) != 0) ::usleep(10'000);
}

// The worker has started the runtime, and waits while its parent sleeps. `argument` says whether that ever
// posts.
void workerWaitsForParent() {
  auto& go = shared<sem_t>();
  sem_init(&go, 1, 0);
  const pid_t worker = inChild([&] {
    OK(hsa_init());
    sem_wait(&go);
  });
  if (gArgument != "never") ::sleep(3), sem_post(&go);
  int status = 0;
  ::waitpid(worker, &status, 0);
  EXPECT(status == 0);
}

// Two processes count themselves in on one IPC signal. Unless `argument` is "atomic", one count can be lost.
void barrierOnSignal() {
  const auto [in, out] = newPipe();
  const pid_t child = ::fork();
  OK(hsa_init());
  hsa_signal_t arrived{};
  hsa_amd_ipc_signal_t handle{};
  if (child != 0) {
    OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_IPC, &arrived));
    OK(hsa_amd_ipc_signal_create(arrived, &handle));
    EXPECT(::write(out, &handle, sizeof handle) == sizeof handle);
  } else {
    EXPECT(::read(in, &handle, sizeof handle) == sizeof handle);
    OK(hsa_amd_ipc_signal_attach(&handle, &arrived));
  }
  if (gArgument == "atomic") {
    hsa_signal_add_screlease(arrived, 1);
  } else {
    hsa_signal_store_screlease(arrived, hsa_signal_load_scacquire(arrived) + 1);
  }
  client::await(arrived, 2);
  if (child == 0) ::_exit(0);
  reap(child);
}

// The worker polls memory, while its parent sleeps for longer than a hang takes, in a loop that counts.
void countsItsSleeps() {
  auto& isDone = shared<std::atomic<bool>>();
  const pid_t worker = inChild([&] {
    while (!isDone) ::usleep(100'000);
  });
  for (int i = 0; i < 300 || gArgument == "never"; ++i) ::sleep(1);
  isDone = true;
  reap(worker);
}

// As the workers of Python's multiprocessing do, if it spawns them.
void awaitNamedSemaphore() {
  const int file = ::open(gArgument.c_str(), O_CREAT | O_RDWR, 0600);
  EXPECT(::ftruncate(file, sizeof(sem_t)) == 0);
  auto* semaphore =
      static_cast<sem_t*>(::mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  sem_init(semaphore, 1, 0);
  EXPECT(::fork() >= 0);
  OK(hsa_init());
  sem_wait(semaphore);
}

void eachReadsFirst() {
  const auto [fromChild, toParent] = newPipe();
  const auto [fromParent, toChild] = newPipe();
  const bool isChild = ::fork() == 0;
  OK(hsa_init());
  char letter = 0;
  EXPECT(::read(isChild ? fromParent : fromChild, &letter, 1) == 1);
  EXPECT(::write(isChild ? toParent : toChild, &letter, 1) == 1);
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> modes{{"pipes", pipes},
                                                {"large_transfers", largeTransfers},
                                                {"tcp", tcp},
                                                {"polls_socket_of_thread", pollsSocketOfThread},
                                                {"polls", polls},
                                                {"streams", streams},
                                                {"spawns", spawns},
                                                {"futex", futex},
                                                {"pthread_objects", pthreadObjects},
                                                {"signals", signals},
                                                {"file", file},
                                                {"worker_waits_for_parent", workerWaitsForParent},
                                                {"counts_its_sleeps", countsItsSleeps},
                                                {"named_semaphore", awaitNamedSemaphore},
                                                {"each_reads_first", eachReadsFirst},
                                                {"barrier_on_signal", barrierOnSignal}};
  EXPECT(count >= 2 && modes.contains(arguments[1]));
  if (count > 2) gArgument = arguments[2];
  modes.at(arguments[1])();
  std::puts("done");
}
