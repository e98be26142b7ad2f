// Makes HSA calls from POSIX signal handlers that interrupt other HSA calls. Each handler adds kByHandler to
// a signal, and the program prints how many did. Usage: interrupted_calls every_instruction | first_calls |
// doorbells | wait | timer | own_packets | allocator | reservations
//        interrupted_calls timer_after | start_after FILE
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>
#include <utility>

#include "tests/clients/hsa_client.h"

namespace {

using namespace client;

constexpr hsa_signal_value_t kByHandler = 1 << 24;
constexpr greg_t kTrapFlag = 0x100;

hsa_signal_t gCounter;
hsa_signal_t gOther;
hsa_queue_t* gQueue = nullptr;
std::atomic<long> gHandled = 0;
long gAdded = 0;
void (*gAlsoInHandler)() = nullptr;

void add() {
  hsa_signal_add_relaxed(gCounter, 1);
  ++gAdded;
}

void makeHandlersCalls(int /*number*/) {
  hsa_signal_add_relaxed(gCounter, kByHandler);
  ++gHandled;
  EXPECT(hsa_signal_load_relaxed(gCounter) >= kByHandler);
  if (gQueue != nullptr)
    EXPECT(hsa_queue_load_read_index_relaxed(gQueue) <= hsa_queue_load_write_index_relaxed(gQueue));
  if (gAlsoInHandler != nullptr) gAlsoInHandler();
}

// The trap flag raises SIGTRAP after each instruction, which stands in for a signal that arrives just there.
struct Stepping {
  long stepsToSkip = 0;
  bool skippedToBlockedSignals = false;
  sigset_t mask{};
  // A loop that retries after each interruption must end, so an instruction is interrupted only once.
  std::array<greg_t, 1 << 15> interrupted{};
} gStepping;
thread_local bool tSteps = false;

void onStep(int number, siginfo_t* /*info*/, void* pointer) {
  ucontext_t& context = *static_cast<ucontext_t*>(pointer);
  greg_t* registers = context.uc_mcontext.gregs;
  if (!tSteps) {
    registers[REG_EFL] &= ~kTrapFlag;
    return;
  }
  // A SIGTRAP that is blocked kills the process, so it is taken out of each new mask.
  if (memcmp(reinterpret_cast<void*>(registers[REG_RIP]), "\x0f\x05", 2) == 0 &&
      registers[REG_RAX] == SYS_rt_sigprocmask && registers[REG_RSI] != 0) {
    memmove(&gStepping.mask, reinterpret_cast<void*>(registers[REG_RSI]), sizeof(greg_t));
    sigdelset(&gStepping.mask, SIGTRAP);
    registers[REG_RSI] = reinterpret_cast<greg_t>(&gStepping.mask);
  }
  if (sigismember(&context.uc_sigmask, SIGALRM) == 1) {
    gStepping.skippedToBlockedSignals = gStepping.skippedToBlockedSignals || gStepping.stepsToSkip > 0;
    return;
  }
  if (gStepping.stepsToSkip-- > 0) return;
  greg_t& seen = gStepping.interrupted.at(registers[REG_RIP] % gStepping.interrupted.size());
  if (std::exchange(seen, registers[REG_RIP]) != registers[REG_RIP]) makeHandlersCalls(number);
}

template <class Work>
void stepThrough(Work work, long stepsToSkip = 0) {
  gStepping = {.stepsToSkip = stepsToSkip};
  tSteps = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | kTrapFlag);
  work();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  tSteps = false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void everyInstruction() {
  gQueue = createQueue();
  gOther = createSignal(2);
  const auto submitOne = [] { submit(gQueue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, gOther)); };
  submitOne();
  await(gOther, 1);
  stepThrough(add);
  stepThrough(submitOne);
  await(gOther);
  stepThrough([] {
    std::array<char, 64> name{};
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name.data()));
    EXPECT(std::string_view(name.data()).starts_with("gfx"));
  });
}

// The first interruption comes ever later, until it is past the point where the thread is set up.
void firstCalls() {
  constexpr long kMostStepsToSkip = 120;
  for (long skip = 0; skip < kMostStepsToSkip && !gStepping.skippedToBlockedSignals; skip += 3)
    std::thread([&] { stepThrough(add, skip); }).join();
}

void doorbells() {
  constexpr hsa_signal_value_t kPackets = 8192;
  static hsa_signal_value_t left = kPackets;
  gQueue = createQueue(kPackets);
  gOther = createSignal(kPackets);
  const auto submitOne = [] {
    if (left == 0) return;
    --left;
    submit(gQueue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, gOther));
  };
  submitOne();
  await(gOther, left);
  const uint64_t index = hsa_queue_add_write_index_relaxed(gQueue, 1);
  --left;
  publish(gQueue, index, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, gOther));
  gAlsoInHandler = submitOne;
  stepThrough([&] { ring(gQueue, index); });
  gAlsoInHandler = nullptr;
  await(gOther, left);
}

// Each handler submits to a queue of its own, and waits for that packet.
void waitForOwnPackets() {
  // A round trip to the device after each instruction would take too long.
  constexpr long kHandlersPerPacket = 16;
  static hsa_queue_t* const own = createQueue();
  static const hsa_signal_t done = createSignal(0);
  gQueue = createQueue();
  gOther = createSignal(2);
  const auto submitOne = [] { submit(gQueue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, gOther)); };
  submitOne();
  await(gOther, 1);
  gAlsoInHandler = [] {
    if (gHandled % kHandlersPerPacket != 0) return;
    hsa_signal_store_relaxed(done, 1);
    submit(own, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done));
    await(done);
  };
  stepThrough(submitOne);
  gAlsoInHandler = nullptr;
  await(gOther);
}

// Each handler reserves a slot of the queue whose doorbell it interrupts. No slot may be given out twice.
void reserveInDoorbell() {
  constexpr uint64_t kSlots = 8192;
  static uint64_t reserved = 0;
  gQueue = createQueue(kSlots);
  gOther = createSignal(1);
  const auto reserve = [] {
    if (reserved < kSlots) EXPECT(hsa_queue_add_write_index_relaxed(gQueue, 1) == reserved++);
  };
  reserve();
  publish(gQueue, 0, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn({}, gOther));
  gAlsoInHandler = reserve;
  stepThrough([] { ring(gQueue, 0); });
  gAlsoInHandler = nullptr;
  await(gOther);
  EXPECT(hsa_queue_load_write_index_relaxed(gQueue) == reserved);
}

// The handlers interrupt malloc and free, with a block that is too large for a thread's cache.
void submitInAllocator() {
  static hsa_signal_value_t submitted = 0;
  gQueue = createQueue(4096);
  gOther = createSignal(0);
  gAlsoInHandler = [] {
    ++submitted;
    submit(gQueue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, gOther));
  };
  stepThrough([] {
    void* volatile block = malloc(1 << 14);
    free(block);
  });
  gAlsoInHandler = nullptr;
  await(gOther, -submitted);
}

// Only the handler can end the wait that it interrupts.
void endWait() {
  gOther = createSignal(1);
  gAlsoInHandler = [] { hsa_signal_store_screlease(gOther, 0); };
  std::thread sender([waiter = pthread_self()] {
    usleep(100'000);
    pthread_kill(waiter, SIGALRM);
  });
  await(gOther);
  sender.join();
}

// As under a sampling profiler. The calls fill a ring three times.
void addUnderTimer() {
  ualarm(1000, 1000);
  while (gAdded < 150'000) add();
  ualarm(0, 0);
}

void awaitFile(const char* path) {
  puts("ready");
  EXPECT(fflush(stdout) == 0);
  while (access(path, F_OK) != 0) usleep(5000);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view how = argc > 1 ? argv[1] : "";
  struct sigaction action{};
  action.sa_sigaction = onStep;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  EXPECT(sigaction(SIGTRAP, &action, nullptr) == 0 && std::signal(SIGALRM, makeHandlersCalls) != SIG_ERR);
  if (how == "start_after") awaitFile(argv[2]);
  start();
  gCounter = createSignal(0);
  if (how == "timer_after") awaitFile(argv[2]);
  if (how == "every_instruction") everyInstruction();
  if (how == "first_calls") firstCalls();
  if (how == "doorbells") doorbells();
  if (how == "wait") endWait();
  if (how == "own_packets") waitForOwnPackets();
  if (how == "reservations") reserveInDoorbell();
  if (how == "allocator") submitInAllocator();
  if (how.starts_with("timer")) addUnderTimer();
  EXPECT(std::signal(SIGALRM, SIG_IGN) != SIG_ERR);
  EXPECT(hsa_signal_load_scacquire(gCounter) == gAdded + gHandled * kByHandler);
  printf("PASS %ld\n", gHandled.load());
}
