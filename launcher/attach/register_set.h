// ptrace's sets of registers, as bytes.
#pragma once

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <optional>
#include <string>

namespace allocswap {

template <typename T>
std::string_view raw_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::optional<std::string> read_register_set(pid_t thread, long kind, size_t most = 32 << 10) {
  std::string bytes(most, '\0');
  iovec room{bytes.data(), bytes.size()};
  if (ptrace(PTRACE_GETREGSET, thread, kind, &room) != 0) return std::nullopt;
  return bytes.substr(0, room.iov_len);
}

inline bool write_register_set(pid_t thread, long kind, std::string_view bytes) {
  iovec content{const_cast<char*>(bytes.data()), bytes.size()};
  return ptrace(PTRACE_SETREGSET, thread, kind, &content) == 0;
}

}  // namespace allocswap
