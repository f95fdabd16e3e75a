#include "launcher/attach/transfer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

namespace allocswap {

struct CutTransfer::Kind {
  enum Buffer { kPlain, kVector, kMessage, kMessages, kNoBuffer };
  enum IsWhole { kAlways, kWhenItBlocks, kFromEndlessDevice, kWhenItWaitsForAll, kWhenItWaitsForEach };

  long number;
  Buffer buffer;
  size_t start, size;  // Which argument each is.
  IsWhole is_whole;
  size_t socket_flags = 0;  // The same, or 0 for none.
};

namespace {

using Kind = CutTransfer::Kind;

constexpr std::array kTransferKinds{
    Kind{SYS_write, Kind::kPlain, 1, 2, Kind::kWhenItBlocks},
    Kind{SYS_writev, Kind::kVector, 1, 2, Kind::kWhenItBlocks},
    Kind{SYS_pwritev2, Kind::kVector, 1, 2, Kind::kWhenItBlocks},
    Kind{SYS_sendto, Kind::kPlain, 1, 2, Kind::kWhenItBlocks, 3},
    Kind{SYS_sendmsg, Kind::kMessage, 1, 0, Kind::kWhenItBlocks, 2},
    Kind{SYS_sendmmsg, Kind::kMessages, 1, 2, Kind::kWhenItBlocks, 3},
    Kind{SYS_sendfile, Kind::kNoBuffer, 0, 3, Kind::kWhenItBlocks},
    Kind{SYS_recvfrom, Kind::kPlain, 1, 2, Kind::kWhenItWaitsForAll, 3},
    Kind{SYS_recvmsg, Kind::kMessage, 1, 0, Kind::kWhenItWaitsForAll, 2},
    Kind{SYS_recvmmsg, Kind::kMessages, 1, 2, Kind::kWhenItWaitsForEach, 3},
    Kind{SYS_read, Kind::kPlain, 1, 2, Kind::kFromEndlessDevice},
    Kind{SYS_readv, Kind::kVector, 1, 2, Kind::kFromEndlessDevice},
    Kind{SYS_preadv2, Kind::kVector, 1, 2, Kind::kFromEndlessDevice},
    Kind{SYS_getrandom, Kind::kPlain, 0, 1, Kind::kAlways},
};

bool is_meant_to_be_whole(const RunningProcess& process, const Kind& kind, const KernelCall& call) {
  const auto number = static_cast<int>(call.arguments[0]);
  if (kind.is_whole == Kind::kAlways) return true;
  if (kind.is_whole == Kind::kFromEndlessDevice)
    return contains({"/dev/zero", "/dev/random", "/dev/urandom"},
                    read_link(cat("/proc/", process.pid(), "/fd/", number)));
  const uint64_t flags = kind.socket_flags != 0 ? call.arguments[kind.socket_flags] : 0;
  const Descriptor file = process.copy_descriptor(number);
  if ((flags & (MSG_DONTWAIT | MSG_PEEK)) != 0 || (fcntl(file.get(), F_GETFL) & O_NONBLOCK) != 0)
    return false;
  // With an offset, it is for a file, which no stop cuts short.
  if (kind.number == SYS_pwritev2)
    return call.arguments[3] == UINT64_MAX && (call.arguments[5] & RWF_NOWAIT) == 0;
  if (kind.is_whole == Kind::kWhenItBlocks) return true;
  if (kind.is_whole == Kind::kWhenItWaitsForEach)
    return (flags & MSG_WAITFORONE) == 0 && call.arguments[4] == 0;
  int type = 0;
  socklen_t size = sizeof type;
  return (flags & MSG_WAITALL) != 0 && getsockopt(file.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
         type == SOCK_STREAM;
}

std::deque<iovec> pieces_of(const RunningProcess& process, Kind::Buffer buffer, uint64_t start,
                            uint64_t size) {
  if (buffer == Kind::kPlain || buffer == Kind::kNoBuffer) return {{reinterpret_cast<void*>(start), size}};
  if (buffer == Kind::kMessage) {
    const auto message = process.read<msghdr>(start);
    start = reinterpret_cast<uint64_t>(message.msg_iov), size = message.msg_iovlen;
  }
  std::deque<iovec> pieces;
  for (size_t index = 0; index < std::min<size_t>(size, UIO_MAXIOV); ++index)
    pieces.push_back(process.read<iovec>(start + index * sizeof(iovec)));
  return pieces;
}

}  // namespace

std::optional<CutTransfer> CutTransfer::find(const RunningProcess& process, const KernelCall& call,
                                             long result) {
  const auto* kind = std::find_if(kTransferKinds.begin(), kTransferKinds.end(),
                                  [&](const Kind& each) { return each.number == call.number; });
  if (kind == kTransferKinds.end() || result <= 0) return std::nullopt;
  CutTransfer rest(process, *kind, call);
  const uint64_t size = call.arguments[kind->size];
  if (kind->buffer == Kind::kMessages) {
    rest.messages_left_ = std::min<long>(static_cast<unsigned>(size), UIO_MAXIOV);
  } else {
    rest.pieces_ = pieces_of(process, kind->buffer, call.arguments[kind->start], size);
  }
  rest.advance(result);
  return !rest.is_done() && is_meant_to_be_whole(process, *kind, call) ? std::optional(rest) : std::nullopt;
}

// A message's address and its control data went with the first part.
KernelCall CutTransfer::next_call(uint64_t scratch) const {
  static_assert(sizeof(iovec) + sizeof(msghdr) <= kScratchBytes);
  KernelCall call = call_;
  uint64_t &start = call.arguments[kind_->start], &size = call.arguments[kind_->size];
  if (pieces_.empty()) return start = place_of_message(result_), size = messages_left_, call;
  const iovec& piece = pieces_.front();
  if (kind_->buffer == Kind::kPlain) start = reinterpret_cast<uint64_t>(piece.iov_base);
  if (kind_->buffer == Kind::kPlain || kind_->buffer == Kind::kNoBuffer) return size = piece.iov_len, call;
  process_->write_value(start = scratch, piece);
  if (kind_->buffer == Kind::kVector) return size = 1, call;
  msghdr message{};
  message.msg_iov = reinterpret_cast<iovec*>(scratch);
  message.msg_iovlen = 1;
  process_->write_value(start = scratch + sizeof piece, message);
  if (kind_->buffer == Kind::kMessages) return {SYS_sendmsg, {call.arguments[0], start, call.arguments[3]}};
  return call;
}

uint64_t CutTransfer::place_of_message(long index) const {
  return call_.arguments[kind_->start] + index * sizeof(mmsghdr);
}

void CutTransfer::advance(long result) {
  if (kind_->buffer != Kind::kMessages) return result_ += result, drop_bytes(result);
  const bool was_whole_messages = pieces_.empty();
  if (was_whole_messages) result_ += result, messages_left_ -= result;
  if (kind_->number != SYS_sendmmsg) return;
  // On a stream, the last message may have gone only in part.
  const uint64_t last = place_of_message(result_ - 1), length = last + offsetof(mmsghdr, msg_len);
  const auto sent = process_->read<unsigned>(length);
  if (was_whole_messages) return pieces_ = pieces_of(*process_, Kind::kMessage, last, 0), drop_bytes(sent);
  process_->write_value(length, static_cast<unsigned>(sent + result));
  drop_bytes(result);
}

void CutTransfer::drop_bytes(size_t bytes) {
  for (; !pieces_.empty() && bytes >= pieces_.front().iov_len; pieces_.pop_front())
    bytes -= pieces_.front().iov_len;
  if (pieces_.empty()) return;
  pieces_.front().iov_base = static_cast<char*>(pieces_.front().iov_base) + bytes;
  pieces_.front().iov_len -= bytes;
}

}  // namespace allocswap
