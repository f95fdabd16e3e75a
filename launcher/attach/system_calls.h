// The calls that newer processors lack. There, each name stands for the call that libc makes instead.
#pragma once

#include <sys/syscall.h>

#include <algorithm>

namespace allocswap {

#ifdef SYS_poll
inline constexpr int kPollCall = SYS_poll, kSelectCall = SYS_select, kEpollCall = SYS_epoll_wait,
                     kPauseCall = SYS_pause;
#else
inline constexpr int kPollCall = SYS_ppoll, kSelectCall = SYS_pselect6, kEpollCall = SYS_epoll_pwait,
                     kPauseCall = SYS_ppoll;
#endif

inline bool is_among(long call, std::initializer_list<long> calls) {
  return std::find(calls.begin(), calls.end(), call) != calls.end();
}

}  // namespace allocswap
