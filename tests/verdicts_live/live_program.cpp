// Programs that hang, crash or only look as if they did. Some need live_tool.
// Usage: live_program SCENARIO [buggy | fixed]
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <future>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/clients/hsa_client.h"

extern "C" [[gnu::visibility("default")]] void ensureRuntime() {
  static std::once_flag once;
  std::call_once(once, client::start);
}

namespace client {
namespace {

using namespace std::chrono_literals;

// Longer than a free run needs to be certain of a stall.
constexpr useconds_t kLongPause = 1'800'000;

bool gIsFixed = false;
hsa_signal_t gSignal;
hsa_queue_t* gQueue = nullptr;
sem_t gEvent;
std::mutex gLock;
std::atomic<bool> gFlag;

hsa_signal_t submitBehind(hsa_signal_t gate, hsa_queue_t* queue = createQueue()) {
  const hsa_signal_t done = createSignal(1);
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, done));
  return done;
}

hsa_queue_t* startAndStep() {
  start();
  hsa_queue_t* queue = createQueue();
  await(submitBehind({}, queue));
  return queue;
}

void onCompletion(hsa_signal_t signal, hsa_amd_signal_handler handler, void* argument = nullptr) {
  OK(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_EQ, 0, handler, argument));
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  EXPECT(sigaction(number, &action, nullptr) == 0);
}

void inChild(void (*body)()) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// ---- Programs that end.

template <class Poll>
void pollAndThenOpen(Poll poll) {
  start();
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = submitBehind(gate);
  poll(done);
  hsa_signal_store_screlease(gate, 0);
  await(done);
}

void boundedPoll() {
  pollAndThenOpen([](hsa_signal_t done) {
    for (int i = 100'000; i > 0 && hsa_signal_load_scacquire(done) != 0; --i) {
    }
  });
}

void boundedPollWithSleeps() {
  pollAndThenOpen([](hsa_signal_t done) {
    static int tries = 0;
    while (hsa_signal_load_scacquire(done) != 0 && ++tries < 20'000) usleep(10);
  });
}

void pollUntilDeadline() {
  pollAndThenOpen([](hsa_signal_t done) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(kLongPause);
    while (hsa_signal_load_scacquire(done) != 0 && std::chrono::steady_clock::now() < end) usleep(1000);
  });
}

// HIP looks at each signal of a stream, and then destroys it.
void destroySignals() {
  start();
  for (int i = 0; i < 300; ++i, usleep(10'000)) {
    const hsa_signal_t signal = createSignal(0);
    hsa_signal_load_relaxed(signal);
    OK(hsa_signal_destroy(signal));
  }
}

// As LLVM's handler does, this one puts back the action that it found, and lets the fault happen again.
void crashUnderHandler() {
  start();
  static struct sigaction found{};
  struct sigaction own{};
  own.sa_handler = [](int number) { sigaction(number, &found, nullptr); };
  EXPECT(sigaction(SIGSEGV, &own, &found) == 0 && found.sa_handler == SIG_DFL);
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
}

// It goes on for longer than a free run lets a loop repeat itself. The count is in a register that glibc's
// sleep does not save, as in optimised code.
void countSleeps() {
  pollAndThenOpen([](hsa_signal_t /*done*/) {
    register long left asm("r15") = 115;
    for (; left > 0; --left) {
      asm volatile("" : "+r"(left));
      usleep(100'000);
      asm volatile("" : "+r"(left));
    }
  });
}

void manyThreads() {
  constexpr unsigned kThreads = 1000;
  startAndStep();
  pthread_barrier_t all;
  pthread_barrier_init(&all, nullptr, kThreads);
  std::vector<std::jthread> pool(kThreads);
  for (std::jthread& thread : pool) {
    thread = std::jthread([&] {
      pthread_barrier_wait(&all);
      OK(hsa_signal_destroy(createSignal(1)));
      pthread_barrier_wait(&all);
    });
  }
}

void setAlarm(suseconds_t interval) {
  const itimerval times{{0, interval}, {kLongPause / 1'000'000, kLongPause % 1'000'000}};
  EXPECT(setitimer(ITIMER_REAL, &times, nullptr) == 0);
}

void alarmStoresSignal() {
  startAndStep();
  gSignal = createSignal(1);
  handle(SIGALRM, [](int) { hsa_signal_store_screlease(gSignal, 0); });
  setAlarm(0);
  await(gSignal);
}

void alarmInterruptsWait() {
  startAndStep();
  handle(SIGALRM, [](int) {});
  setAlarm(100'000);
  EXPECT(sem_wait(&gEvent) == -1 && errno == EINTR);
}

void timerPosts() {
  startAndStep();
  handle(SIGPROF, [](int) { sem_post(&gEvent); });
  sigevent event{};
  event.sigev_signo = SIGPROF;
  timer_t timer{};
  const itimerspec once{.it_interval = {},
                        .it_value = {kLongPause / 1'000'000, kLongPause % 1'000'000 * 1000L}};
  EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &once, nullptr) == 0);
  while (sem_wait(&gEvent) != 0) {
  }
}

// In real time, also under a seed.
void pauseReally() {
  timeval length{kLongPause / 1'000'000, kLongPause % 1'000'000};
  select(0, nullptr, nullptr, nullptr, &length);
}

void childSignals() {
  handle(SIGUSR1, [](int) { sem_post(&gEvent); });
  if (fork() == 0) {
    pauseReally();
    _exit(kill(getppid(), SIGUSR1));
  }
  startAndStep();
  while (sem_wait(&gEvent) != 0) {
  }
}

void childPostsSharedSemaphore() {
  auto* shared = static_cast<sem_t*>(
      mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  EXPECT(sem_init(shared, 1, 0) == 0);
  if (fork() == 0) {
    pauseReally();
    _exit(sem_post(shared));
  }
  startAndStep();
  EXPECT(sem_wait(shared) == 0);
}

void mainThreadLeaves() {
  start();
  pthread_exit(nullptr);
}

// It takes a signal only if nobody else has, as MPI libraries do.
void recoversFromFault() {
  startAndStep();
  struct sigaction before{};
  EXPECT(sigaction(SIGSEGV, nullptr, &before) == 0 && before.sa_handler == SIG_DFL);
  static sigjmp_buf back;
  EXPECT(std::signal(SIGSEGV, [](int) { siglongjmp(back, 1); }) == SIG_DFL);
  if (sigsetjmp(back, 1) == 0)
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
}

// ---- Programs that never end.

void spinOnCas() {
  start();
  const hsa_signal_t lock = createSignal(1);
  while (hsa_signal_cas_scacquire(lock, 0, 1) != 0) usleep(100);
}

void spinWithClock() {
  start();
  const hsa_signal_t done = submitBehind(createSignal(1));
  uint64_t now = 0;
  timespec time{};
  for (; hsa_signal_load_scacquire(done) != 0; usleep(1000)) {
    hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now);
    clock_gettime(CLOCK_MONOTONIC, &time);
  }
}

void hangOnHandler() {
  start();
  std::promise<void> finished;
  onCompletion(
      submitBehind(createSignal(1)),
      [](hsa_signal_value_t, void* promise) {
        return static_cast<std::promise<void>*>(promise)->set_value(), false;
      },
      &finished);
  finished.get_future().wait();
}

// One helper wakes on a timer. The other is like the listener that HIP starts for a kernel built with -O0.
void callbackNeedsMutexBesideHelpers() {
  start();
  std::thread([] {
    std::mutex mutex;
    std::condition_variable never;
    for (std::unique_lock lock(mutex); !never.wait_for(lock, 50ms, [] { return gFlag.load(); });) {
    }
  }).detach();
  std::thread([doorbell = createSignal(1)] {
    while (hsa_signal_wait_scacquire(doorbell, HSA_SIGNAL_CONDITION_NE, 1, 16'000'000,
                                     HSA_WAIT_STATE_BLOCKED) == 1) {
    }
  }).detach();
  gSignal = createSignal(1);
  const std::lock_guard lock(gLock);
  onCompletion(submitBehind({}), [](hsa_signal_value_t, void*) {
    const std::lock_guard wanted(gLock);
    return hsa_signal_store_screlease(gSignal, 0), false;
  });
  await(gSignal);
}

void lostPostUnderTimer() {
  startAndStep();
  handle(SIGALRM, [](int) {});
  const itimerval often{{0, 10'000}, {0, 10'000}};
  EXPECT(setitimer(ITIMER_REAL, &often, nullptr) == 0);
  while (sem_wait(&gEvent) != 0) {
  }
}

void sleepForEver() {
  for (;;) usleep(10'000);
}

void pollsInExitHandler() {
  start();
  OK(hsa_shut_down());
  EXPECT(std::atexit(sleepForEver) == 0);
}

void deadlockBeforeAnyQueue() {
  start();
  const std::lock_guard lock(gLock);
  std::thread([] { const std::lock_guard wanted(gLock); }).join();
}

void staysBusy() {
  startAndStep();
  EXPECT(puts("busy") >= 0 && fflush(stdout) == 0);
  for (;;) pause();
}

// ---- Programs with a buggy and a fixed form.

void childUsesParentsRuntime() {
  if (!gIsFixed) gQueue = startAndStep();
  inChild([] { await(submitBehind({}, gIsFixed ? startAndStep() : gQueue)); });
}

void childCreatesQueue() {
  if (!gIsFixed) start();
  inChild([] { startAndStep(); });
}

void shutsDown() {
  OK(hsa_queue_destroy(startAndStep()));
  OK(hsa_shut_down());
}

// The helper ends when its parent has gone.
void keepsHelperProcess() {
  int ends[2];
  EXPECT(pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    char job = 0;
    _exit(static_cast<int>(read(ends[0], &job, 1)));
  }
  startAndStep();
}

void printFromHandler() {
  start();
  gSignal = createSignal(1);
  onCompletion(submitBehind({}), [](hsa_signal_value_t, void*) {
    for (int i = 0; i < 4096; ++i) printf("%63d\n", i);
    return hsa_signal_store_screlease(gSignal, 0), false;
  });
  await(gSignal);
}

void helperFillsPipe() {
  int ends[2];
  EXPECT(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    execl("/proc/self/exe", "live_program", "print_from_handler", nullptr);
    _exit(2);
  }
  close(ends[1]);
  for (char text[4096]; gIsFixed && read(ends[0], text, sizeof text) > 0;) {
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

void proxyOutlivesRuntime() {
  start();
  static auto* proxy = new std::thread([] {
    const hsa_signal_t connection = createSignal(0);
    for (int i = 0; i < 50; ++i, usleep(200)) hsa_signal_add_relaxed(connection, 1);
    hsa_signal_destroy(connection);
  });
  EXPECT(std::atexit([] {
           if (gIsFixed) proxy->join();
           hsa_shut_down();
           usleep(20'000);  // Other libraries' destructors.
         }) == 0);
  usleep(3000);
}

void queueDestroyedInHandler() {
  gQueue = startAndStep();
  gSignal = createSignal(1);
  onCompletion(createSignal(0), [](hsa_signal_value_t, void*) {
    if (!gIsFixed) OK(hsa_queue_destroy(gQueue));
    return hsa_signal_store_screlease(gSignal, 0), false;
  });
  await(gSignal);
  if (gIsFixed) OK(hsa_queue_destroy(gQueue));
}

void queueDestroyedUnderHandlersLock() {
  hsa_queue_t* queue = startAndStep();
  gSignal = createSignal(1);
  std::unique_lock lock(gLock);
  onCompletion(createSignal(0), [](hsa_signal_value_t, void*) {
    hsa_signal_store_screlease(gSignal, 0);
    const std::lock_guard wanted(gLock);
    return false;
  });
  await(gSignal);
  if (gIsFixed) lock.unlock();
  OK(hsa_queue_destroy(queue));
}

void forks() {
  startAndStep();
  inChild([] {});
}

// The destruction is registered first, so that it comes after the tool's own.
void destroysQueueAtExit() {
  EXPECT(std::atexit([] { OK(hsa_queue_destroy(gQueue)); }) == 0);
  gQueue = startAndStep();
}

}  // namespace
}  // namespace client

int main(int argc, char** argv) {
  using namespace client;
  const std::map<std::string_view, void (*)()> scenarios{
      {"bounded_poll", boundedPoll},
      {"bounded_poll_with_sleeps", boundedPollWithSleeps},
      {"poll_until_deadline", pollUntilDeadline},
      {"destroy_signals", destroySignals},
      {"crash_under_handler", crashUnderHandler},
      {"count_sleeps", countSleeps},
      {"many_threads", manyThreads},
      {"alarm_stores_signal", alarmStoresSignal},
      {"alarm_interrupts_wait", alarmInterruptsWait},
      {"timer_posts", timerPosts},
      {"child_signals", childSignals},
      {"child_posts_shared_semaphore", childPostsSharedSemaphore},
      {"main_thread_leaves", mainThreadLeaves},
      {"recovers_from_fault", recoversFromFault},
      {"spin_on_cas", spinOnCas},
      {"spin_with_clock", spinWithClock},
      {"hang_on_handler", hangOnHandler},
      {"callback_needs_mutex_beside_helpers", callbackNeedsMutexBesideHelpers},
      {"lost_post_under_timer", lostPostUnderTimer},
      {"polls_in_exit_handler", pollsInExitHandler},
      {"deadlock_before_any_queue", deadlockBeforeAnyQueue},
      {"stays_busy", staysBusy},
      {"child_uses_parents_runtime", childUsesParentsRuntime},
      {"child_creates_queue", childCreatesQueue},
      {"condition_destroyed_with_waiter", shutsDown},
      {"exit_polls_for_children", keepsHelperProcess},
      {"helper_fills_pipe", helperFillsPipe},
      {"print_from_handler", printFromHandler},
      {"init_reentered", ensureRuntime},
      {"proxy_outlives_runtime", proxyOutlivesRuntime},
      {"queue_destroyed_in_handler", queueDestroyedInHandler},
      {"queue_destroyed_under_handlers_lock", queueDestroyedUnderHandlersLock},
      {"spin_lock_held_at_fork", forks},
      {"tool_gone_at_exit", destroysQueueAtExit}};
  EXPECT(argc > 1 && scenarios.contains(argv[1]) && sem_init(&gEvent, 0, 0) == 0);
  gIsFixed = argc > 2 && std::string_view(argv[2]) == "fixed";
  scenarios.at(argv[1])();
}
