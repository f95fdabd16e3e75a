// Each scenario makes one system call that the traced run must judge.
// Those that this kernel lacks exit with 77.
#include <fcntl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "check.h"

namespace {

int number_in(const char* variable) {
  return static_cast<int>(std::strtol(std::getenv(variable), nullptr, 10));
}

void expect_success(long result) {
  if (result < 0 && errno == ENOSYS) _exit(77);
  EXPECT(result >= 0);
}

void open_with_openat2(uint64_t flags) {
  const std::array<uint64_t, 3> how{flags};
  expect_success(syscall(SYS_openat2, AT_FDCWD, "file", &how, sizeof how));
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {{"null-device", [] { expect_success(open("/dev/null", O_WRONLY)); }},
       {"other-device", [] { expect_success(open("/dev/ptmx", O_WRONLY | O_NOCTTY)); }},
       {"truncating-read", [] { expect_success(open("file", O_RDONLY | O_TRUNC)); }},
       {"openat2-read", [] { open_with_openat2(O_RDONLY); }},
       {"openat2-write", [] { open_with_openat2(O_WRONLY); }},
       {"fchmodat2", [] { expect_success(syscall(452, AT_FDCWD, "file", 0644, 0)); }},
       {"signal-self", [] { expect_success(raise(SIGURG) + kill(getpid(), SIGURG) + kill(0, SIGURG)); }},
       {"look-for-outsider", [] { expect_success(kill(number_in("OUTSIDER"), 0)); }},
       {"signal-outsider", [] { expect_success(kill(number_in("OUTSIDER"), SIGURG)); }},
       {"signal-by-descriptor",
        [] {
          expect_success(syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, number_in("OUTSIDER"), 0),
                                 SIGURG, nullptr, 0));
        }},
       {"shared-memory",
        [] { expect_success(reinterpret_cast<long>(shmat(number_in("SEGMENT"), nullptr, 0))); }}});
}
