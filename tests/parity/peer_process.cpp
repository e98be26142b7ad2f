#include "tests/parity/peer_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace parity {
namespace {

int peerSocket = -1;
int descriptorFromPeer = -1;
pid_t peerProcess = 0;

// Every message is of this form, in both directions.
struct Envelope {
  Envelope() {
    header.msg_iov = &contents;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  struct {
    const Case* of = nullptr;
    PeerRequest request;
  } letter;
  iovec contents{&letter, sizeof letter};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

// False when the other process has gone.
bool receiveFromPeer(PeerRequest& request) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(::recvmsg(peerSocket, &envelope.header, 0)) != sizeof envelope.letter) return false;
  descriptorFromPeer = -1;
  if (const cmsghdr* passed = CMSG_FIRSTHDR(&envelope.header))
    std::memcpy(&descriptorFromPeer, CMSG_DATA(passed), sizeof descriptorFromPeer);
  currentCase = envelope.letter.of;
  request = envelope.letter.request;
  return true;
}

}  // namespace

void startWithPeer() {
  std::array<int, 2> ends{};
  EXPECT(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
  peerProcess = ::fork();
  EXPECT(peerProcess >= 0);
  peerSocket = ends[peerProcess == 0 ? 0 : 1];
  ::close(ends[peerProcess == 0 ? 1 : 0]);
  if (peerProcess == 0) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  start();
  if (peerProcess != 0) return inPeer([] {});
  for (PeerRequest request; receiveFromPeer(request);) {
    request.run(request.bytes);
    sendToPeer(request, -1);
  }
  ::_exit(0);
}

void endPeer() {
  if (peerProcess == 0) return;
  ::close(peerSocket);
  EXPECT(::waitpid(peerProcess, nullptr, 0) == peerProcess);
  peerProcess = 0;
}

void sendToPeer(const PeerRequest& request, int descriptor) {
  Envelope envelope;
  envelope.letter = {currentCase, request};
  cmsghdr* passed = CMSG_FIRSTHDR(&envelope.header);
  passed->cmsg_len = CMSG_LEN(sizeof descriptor);
  passed->cmsg_level = SOL_SOCKET;
  passed->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(passed), &descriptor, sizeof descriptor);
  if (descriptor < 0) envelope.header.msg_controllen = 0;
  EXPECT(::sendmsg(peerSocket, &envelope.header, 0) == sizeof envelope.letter);
}

PeerRequest::Bytes awaitPeer() {
  PeerRequest answer;
  EXPECT(receiveFromPeer(answer));
  return answer.bytes;
}

int passedDescriptor() { return descriptorFromPeer; }

}  // namespace parity
