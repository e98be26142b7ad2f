// Programs with addresses in their arguments, their data and their results. Addresses differ from run to run.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <deque>

#include "tests/playback/resources.h"

namespace playback {

// A kernel returns a pointer into device memory, that memory's end, a pointer into pinned memory, and one of
// the host's own pointers. The host uses them all.
inline void pointersInResults(Seen& seen) {
  constexpr unsigned kCount = 512;
  static const Word inProgram = 11;
  const Word onStack = 22;
  const std::vector<Word> onHeap{33};
  const std::vector<Word> inMapping(1 << 20, 44);
  const Buffer<const Word*> hosts(Memory::Device, 4);
  upload<const Word*>(hosts, {&inProgram, &onStack, onHeap.data(), &inMapping[77]});

  const Buffer<> device(Memory::Device, kCount);
  const Buffer<> pinned(Memory::Pinned, kCount);
  const Buffer<Picks> picksOnDevice(Memory::Device, 1);
  const Buffer<Picks> picksOnHost(Memory::Pinned, 1);
  *picksOnHost = {};
  upload<Picks>(picksOnDevice, {Picks{}});
  for (Word round = 0; round < 10; ++round) {
    noise<<<8, 64>>>(device, kCount, round);
    pick<<<1, 1>>>(round % 2 == 0 ? picksOnDevice : picksOnHost, device, pinned, hosts, kCount);
    OK(hipDeviceSynchronize());
    const Picks picks = round % 2 == 0 ? download<Picks>(picksOnDevice, 1)[0] : *picksOnHost;
    if (picks.device == nullptr) return seen.add("null", round);
    seen.add("device", picks.device - device);
    seen.add("left", picks.deviceEnd - picks.device);
    seen.add("pinned", picks.pinned - pinned);
    seen.add("host", *picks.host);
    stir<<<1, 1>>>(picks.pinned, picks.device, 1, round);
    seen.add("picked", download(picks.device, 1)[0]);
    seen.add("stirred", *picks.pinned);
  }
}

// One buffer's end may be the next one's start in one run, and not in another.
inline void ranges(Seen& seen) {
  constexpr unsigned kPageOfWords = 512;
  std::deque<Buffer<>> buffers;
  for (const Memory memory : {Memory::Device, Memory::Pinned}) {
    for (const unsigned count : {kPageOfWords, kPageOfWords, 512 * kPageOfWords, 100U}) {
      const Buffer<>& words = buffers.emplace_back(memory, count);
      OK(hipMemset(words, 0, words.bytes()));
    }
  }
  Word key = 1;
  for (const Buffer<>& words : buffers) {
    Word* const end = words + words.count();
    stirRange<<<8, 64>>>(words + key % 50, end, key);
    stirRange<<<1, 64>>>(end, end, key);
    OK(hipDeviceSynchronize());
    seen.add("last", key = words.memory() == Memory::Pinned ? end[-1] : download(end - 1, 1)[0]);
  }
}

// A compiler leaves padding as it finds it, which is often an address or something else that varies.
inline void padding(Seen& seen) {
  const Buffer<> words(Memory::Pinned, 200);
  std::fill_n(words.data(), words.count(), 0);
  for (uint8_t round = 0; round < 4; ++round) {
    Padded what;
    Word leftovers[sizeof what / sizeof(Word)];
    std::fill(std::begin(leftovers), std::end(leftovers),
              round % 2 == 0 ? mix(getpid()) : reinterpret_cast<Word>(&what));
    memcpy(&what, leftovers, sizeof what);
    what.shift = round;
    what.to = words + round;
    what.count = 100;
    what.key = words[50];
    what.isReversed = words[50] % 2 == 1;
    stirPadded<<<1, 64>>>(round, what);
    OK(hipDeviceSynchronize());
    seen.add("words", digestOf(words, words.count()));
  }
}

// As in a batched BLAS call, the kernel finds its outputs in an array that was uploaded.
inline void pointerTable(Seen& seen) {
  std::deque<Buffer<>> outputs;
  std::vector<Word*> addresses;
  for (const Memory memory : {Memory::Pinned, Memory::Managed, Memory::Pinned}) {
    addresses.push_back(outputs.emplace_back(memory, 100) + 40);
    *addresses.back() = 0;
  }
  const Buffer<Word*> onDevice(Memory::Device, addresses.size());
  upload<Word*>(onDevice, addresses);
  for (int round = 0; round < 2; ++round) {
    noiseInEach<<<1, 64>>>(onDevice, onDevice.count(), *addresses[0]);
    OK(hipDeviceSynchronize());
    for (const Word* address : addresses) seen.add("output", *address);
  }
}

// The host links separate allocations by plain stores, and the kernel is given only the first.
inline void linkedList(Seen& seen) {
  std::deque<Buffer<Node>> nodes;
  Node* head = nullptr;
  for (Word round = 0; round < 4; ++round) {
    Node* const node = nodes.emplace_back(round % 2 == 0 ? Memory::Managed : Memory::Pinned, 1);
    *node = {head, round};
    head = node;
    if (round < 2) continue;
    walk<<<1, 1>>>(head, round);
    OK(hipDeviceSynchronize());
    for (const Node* each = head; each != nullptr; each = each->next) seen.add("node", each->value);
  }
}

// Nothing that the kernel is given looks like an address, so a recording cannot tell what it writes.
inline void hiddenAddress(Seen& seen) {
  const Buffer<> word(Memory::Pinned, 1);
  *word = 0;
  noiseAtComplement<<<1, 1>>>(~reinterpret_cast<Word>(word.data()));
  OK(hipDeviceSynchronize());
  seen.add("word", *word);
}

// Only a kernel ever puts the buffer's address into device memory, and that kernel also writes to the buffer.
inline void storedAddress(Seen& seen) {
  const Buffer<> output(Memory::Pinned, 2);
  const Buffer<Word*> slot(Memory::Device, 1);
  output[0] = output[1] = 0;
  storeAndMark<<<2, 1>>>(slot, output);
  for (Word round = 0; round < 10; ++round) {
    noiseInEach<<<1, 64>>>(slot, 1, round);
    OK(hipDeviceSynchronize());
    seen.add("output", digestOf(output, 2));
  }
}

}  // namespace playback
