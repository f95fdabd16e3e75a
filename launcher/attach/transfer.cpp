#include "launcher/attach/transfer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

namespace allocswap {

struct CutTransfer::Kind {
  enum Buffer { kPlain, kVector, kMessage, kNoBuffer };
  enum IsWhole { kAlways, kWhenItBlocks, kFromEndlessDevice, kWhenItWaitsForAll };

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
    Kind{SYS_sendto, Kind::kPlain, 1, 2, Kind::kWhenItBlocks, 3},
    Kind{SYS_sendmsg, Kind::kMessage, 1, 0, Kind::kWhenItBlocks, 2},
    Kind{SYS_sendfile, Kind::kNoBuffer, 0, 3, Kind::kWhenItBlocks},
    Kind{SYS_recvfrom, Kind::kPlain, 1, 2, Kind::kWhenItWaitsForAll, 3},
    Kind{SYS_recvmsg, Kind::kMessage, 1, 0, Kind::kWhenItWaitsForAll, 2},
    Kind{SYS_read, Kind::kPlain, 1, 2, Kind::kFromEndlessDevice},
    Kind{SYS_readv, Kind::kVector, 1, 2, Kind::kFromEndlessDevice},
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
  if (kind.is_whole == Kind::kWhenItBlocks) return true;
  int type = 0;
  socklen_t size = sizeof type;
  return (flags & MSG_WAITALL) != 0 && getsockopt(file.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
         type == SOCK_STREAM;
}

std::deque<iovec> pieces_of(const RunningProcess& process, const Kind& kind, const KernelCall& call) {
  uint64_t start = call.arguments[kind.start], size = call.arguments[kind.size];
  if (kind.buffer == Kind::kPlain || kind.buffer == Kind::kNoBuffer)
    return {{reinterpret_cast<void*>(start), size}};
  if (kind.buffer == Kind::kMessage) {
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
  CutTransfer rest(*kind, call);
  rest.pieces_ = pieces_of(process, *kind, call);
  rest.advance(result);
  return !rest.is_done() && is_meant_to_be_whole(process, *kind, call) ? std::optional(rest) : std::nullopt;
}

// A message's address and its control data went with the first part.
KernelCall CutTransfer::next_call(const RunningProcess& process, uint64_t scratch) const {
  static_assert(sizeof(iovec) + sizeof(msghdr) <= kScratchBytes);
  const iovec& piece = pieces_.front();
  KernelCall call = call_;
  uint64_t &start = call.arguments[kind_->start], &size = call.arguments[kind_->size];
  if (kind_->buffer == Kind::kPlain) start = reinterpret_cast<uint64_t>(piece.iov_base);
  if (kind_->buffer == Kind::kPlain || kind_->buffer == Kind::kNoBuffer) return size = piece.iov_len, call;
  process.write_value(start = scratch, piece);
  if (kind_->buffer == Kind::kVector) return size = 1, call;
  msghdr message{};
  message.msg_iov = reinterpret_cast<iovec*>(scratch);
  message.msg_iovlen = 1;
  process.write_value(start = scratch + sizeof piece, message);
  return call;
}

void CutTransfer::advance(size_t bytes) {
  for (; !pieces_.empty() && bytes >= pieces_.front().iov_len; pieces_.pop_front())
    bytes -= pieces_.front().iov_len;
  if (pieces_.empty()) return;
  pieces_.front().iov_base = static_cast<char*>(pieces_.front().iov_base) + bytes;
  pieces_.front().iov_len -= bytes;
}

}  // namespace allocswap
