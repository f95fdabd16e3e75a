// For test programs that put themselves under a seccomp filter.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <vector>

#include "check.h"

inline long by_prctl(const sock_fprog* program) {
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program);
}
inline long by_seccomp(const sock_fprog* program) {
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program);
}

inline void install_filter(const std::vector<uint32_t>& calls, uint32_t for_those, uint32_t for_others,
                           long (*install)(const sock_fprog*) = by_prctl) {
  std::vector<sock_filter> rules{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t call : calls)
    rules.insert(rules.end(),
                 {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, for_those)});
  rules.push_back(BPF_STMT(BPF_RET | BPF_K, for_others));
  const sock_fprog program{static_cast<uint16_t>(rules.size()), rules.data()};
  EXPECT((prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) &&
         install(&program) == 0);
}

inline void forbid(uint32_t call, long (*install)(const sock_fprog*) = by_prctl) {
  install_filter({call}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, install);
}
