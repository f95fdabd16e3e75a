// The calls that newer processors lack. There, each name stands for the call that libc makes instead.
#pragma once

#include <sys/syscall.h>

namespace allocswap {

#ifdef SYS_poll
inline constexpr int kPollCall = SYS_poll, kSelectCall = SYS_select, kEpollCall = SYS_epoll_wait,
                     kPauseCall = SYS_pause, kReadLinkCall = SYS_readlink;
#else
inline constexpr int kPollCall = SYS_ppoll, kSelectCall = SYS_pselect6, kEpollCall = SYS_epoll_pwait,
                     kPauseCall = SYS_ppoll, kReadLinkCall = SYS_readlinkat;
#endif

}  // namespace allocswap
