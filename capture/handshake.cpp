#include "capture/handshake.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/patience.h"
#include "os/error.h"
#include "trace/format/detail.h"

namespace hsareplay::capture {
namespace {

constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 10;

// Bytes, with room for one file descriptor.
struct Message {
  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};

  Message(void* data, std::size_t size) : bytes{data, size} {
    header.msg_iov = &bytes;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
};

// False if the patience ran out first. The recorder's answer has then either arrived, or will fail to be
// sent.
bool awaitAnswer(const File& socket) {
  pollfd answer{socket.descriptor(), POLLIN, 0};
  for (Patience patience; !patience.isOver(); patience.countNap()) {
    if (::poll(&answer, 1, Patience::kLongestNap / 1'000'000) > 0) return true;
  }
  ::shutdown(socket.descriptor(), SHUT_RD);
  return false;
}

}  // namespace

File requestRingFile(const File& socket, const fb::HeaderT& header) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(fb::Header::Pack(builder, &header));
  if (TEMP_FAILURE_RETRY(
          ::send(socket.descriptor(), builder.GetBufferPointer(), builder.GetSize(), MSG_NOSIGNAL)) < 0)
    throw systemError("cannot reach the recorder");

  std::string reason(kMaxMessageBytes, '\0');
  Message reply(reason.data(), reason.size());
  const bool inTime = awaitAnswer(socket);
  const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket.descriptor(), &reply.header, MSG_CMSG_CLOEXEC));
  if (size <= 0) throw Error(inTime ? "the recorder hung up" : "the recorder does not answer");
  const cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
  if (rights == nullptr) throw Error(reason.substr(0, static_cast<std::size_t>(size)));
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  return {descriptor, "the ring file"};
}

std::optional<fb::HeaderT> Request::header() const {
  std::vector<Word> message(kMaxMessageBytes / sizeof(Word));
  const ssize_t size = ::recv(connection.descriptor(), message.data(), kMaxMessageBytes, 0);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  if (size <= 0) throw Error("it hung up");
  flatbuffers::Verifier verifier(bytesOf<Word>(message).data(), static_cast<std::size_t>(size));
  if (!verifier.VerifyBuffer<fb::Header>(nullptr)) throw Error("its request is malformed");
  return trace::unpack(*flatbuffers::GetRoot<fb::Header>(message.data()));
}

bool Request::grant(const File& ringFile) const {
  char granted = 0;
  Message reply(&granted, sizeof granted);
  const int passed = ringFile.descriptor();
  cmsghdr* rights = CMSG_FIRSTHDR(&reply.header);
  rights->cmsg_len = CMSG_LEN(sizeof passed);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);
  return ::sendmsg(connection.descriptor(), &reply.header, MSG_NOSIGNAL) >= 0;
}

// A program that has died meanwhile needs no answer, so a failure to send is ignored.
void Request::refuse(const std::string& reason) const {
  ::send(connection.descriptor(), reason.data(), reason.size(), MSG_NOSIGNAL);
}

}  // namespace hsareplay::capture
