// The kernels of the programs in this folder. Each is compiled twice: by HIP for the GPU, and by
// host_kernels.cpp as the function that stands in for it on the simulated driver. One work-item does all the
// work, so that the two are the same code.
#pragma once

#include <cstdint>

namespace playback {

using Word = uint64_t;

struct Mailbox {
  Word value;
  Word isFull;
};

// Has padding after `shift` and `count`, and at its end.
struct Padded {
  uint8_t shift;
  Word* to;
  uint16_t count;
  Word key;
  bool isReversed;
};

struct Picks {
  Word* device;
  Word* deviceEnd;
  Word* pinned;
  const Word* host;
};

struct Node {
  Node* next;
  Word value;
};

struct Dialogue {
  Mailbox question;
  Mailbox answer;
  Word result;
};

enum class Trouble : uint32_t { Hang, Fault };

constexpr unsigned kTableWords = 64;

constexpr Word mix(Word value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 + 0x9e3779b97f4a7c15;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

constexpr Word digestOf(const Word* words, Word count) {
  Word digest = count;
  for (Word i = 0; i < count; ++i) digest = mix(digest + words[i]);
  return digest;
}

}  // namespace playback

#ifdef __HIP__
#include "tests/playback/on_gpu.h"
#else
#include "tests/playback/on_host.h"
#endif

namespace playback {

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this in one file.

// One step of Jacobi's method, which halves the error. The first and the last element are the boundary.
KERNEL void relax(double* next, const double* now, unsigned count) {
  if (!isFirstWorkItem()) return;
  next = at(next);
  now = at(now);
  next[0] = now[0];
  next[count - 1] = now[count - 1];
  for (unsigned i = 1; i + 1 < count; ++i) next[i] = (now[i - 1] + now[i + 1]) / 4 + 1;
}

KERNEL void residual(double* result, const double* next, const double* now, unsigned count) {
  if (!isFirstWorkItem()) return;
  next = at(next);
  now = at(now);
  double sum = 0;
  for (unsigned i = 0; i < count; ++i) sum += (next[i] - now[i]) * (next[i] - now[i]);
  *at(result) = sum;
}

KERNEL void noise(Word* to, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  to = at(to);
  for (unsigned i = 0; i < count; ++i) to[i] = mix(mix(key) + i);
}

// The next four have the same parameters, so that a generated program can launch any in place of another.
KERNEL void stir(Word* to, const Word* from, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  to = at(to);
  from = at(from);
  for (unsigned i = 0; i < count; ++i) to[i] = mix(from[i] + key);
}

KERNEL void accumulate(Word* to, const Word* from, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  to = at(to);
  from = at(from);
  for (unsigned i = 0; i < count; ++i) to[i] += from[i] ^ key;
}

// Changes one byte of a few words.
KERNEL void sprinkle(Word* to, const Word* from, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  to = at(to);
  from = at(from);
  for (unsigned i = 0; i < count; i += 37) to[i] ^= (mix(from[i] + key) & 0xff) << i % 8 * 8;
}

KERNEL void reduce(Word* to, const Word* from, unsigned count, Word key) {
  if (isFirstWorkItem()) *at(to) = mix(digestOf(at(from), count) + key);
}

KERNEL void post(Mailbox* mailbox, const Word* from, unsigned count) {
  if (!isFirstWorkItem()) return;
  at(mailbox)->value = digestOf(at(from), count);
  publish(&at(mailbox)->isFull);
}

KERNEL void setMailbox(Mailbox* mailbox) {
  if (isFirstWorkItem()) VARIABLE(currentMailbox) = mailbox;
}

KERNEL void postThroughVariable(const Word* from, unsigned count) {
  if (!isFirstWorkItem()) return;
  Mailbox* mailbox = at(VARIABLE(currentMailbox));
  mailbox->value = digestOf(at(from), count);
  publish(&mailbox->isFull);
}

KERNEL void stirTable(Word key) {
  if (!isFirstWorkItem()) return;
  for (Word& word : VARIABLE(table)) word = mix(word + ++key);
}

// Its result depends on how many launches of it came before, on any stream.
KERNEL void takeTicket(Word* to) {
  if (isFirstWorkItem()) *at(to) = mix(__atomic_add_fetch(&VARIABLE(ticketsTaken), 1, __ATOMIC_RELAXED));
}

KERNEL void noiseAtComplement(Word complement) {
  if (isFirstWorkItem()) *at(reinterpret_cast<Word*>(~complement)) = mix(1);
}

KERNEL void stirRange(Word* begin, Word* end, Word key) {
  if (!isFirstWorkItem()) return;
  Word* words = at(begin);
  for (int64_t i = 0; i < end - begin; ++i) words[i] = mix(words[i] + ++key);
}

KERNEL void stirPadded(uint8_t rounds, Padded what) {
  if (!isFirstWorkItem()) return;
  Word* to = at(what.to);
  for (unsigned i = 0; i < what.count; ++i)
    to[what.isReversed ? what.count - 1 - i : i] = mix(what.key + rounds + i) >> what.shift;
}

// Writes only the upper half of each word.
KERNEL void noiseInUpperHalves(uint32_t* halves, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  halves = at(halves);
  for (Word i = 0; i < count; ++i) halves[2 * i + 1] = static_cast<uint32_t>(mix(key + i));
}

// `hosts` holds four pointers of the host's, which the kernel does not follow.
KERNEL void pick(Picks* picks, Word* device, Word* pinned, const Word* const* hosts, unsigned count) {
  if (!isFirstWorkItem()) return;
  const Word choice = digestOf(at(device), count);
  *at(picks) = {device + choice % count, device + count, pinned + choice / count % count,
                at(hosts)[choice % 4]};
}

KERNEL void noiseInEach(Word* const* buffers, unsigned count, Word key) {
  if (!isFirstWorkItem()) return;
  for (unsigned i = 0; i < count; ++i) *at(at(buffers)[i]) = mix(key + i);
}

KERNEL void storeAndMark(Word** slot, Word* buffer) {
  if (!isFirstWorkItem()) return;
  *at(slot) = buffer;
  at(buffer)[1] = mix(1);
}

KERNEL void walk(Node* node, Word key) {
  if (!isFirstWorkItem()) return;
  for (; node != nullptr; node = at(node)->next) key = at(node)->value = mix(at(node)->value + key);
}

KERNEL void awaitAnswer(Dialogue* dialogue, Word key) {
  if (!isFirstWorkItem()) return;
  dialogue = at(dialogue);
  dialogue->question.value = mix(key);
  publish(&dialogue->question.isFull);
  if (awaitFlag(&dialogue->answer.isFull)) dialogue->result = mix(dialogue->answer.value + key);
}

// Goes wrong only for some values of the state.
KERNEL void stumble(Word* state, Trouble trouble) {
  if (!isFirstWorkItem()) return;
  if (*at(state) % 16 != 7) {
    *at(state) = mix(*at(state));
  } else if (trouble == Trouble::Hang) {
    neverFinish();
  } else {
    faultAt(reinterpret_cast<Word*>(0xbad000));
  }
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace playback
