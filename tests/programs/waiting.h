// Ways for a test program to wait for what allocswap does, however slow the machine is.
#pragma once

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>

#include "check.h"

// How often the other threads of this process have gone to sleep.
inline long naps_of_other_threads() {
  rusage all{}, own{};
  getrusage(RUSAGE_THREAD, &own), getrusage(RUSAGE_SELF, &all);
  return all.ru_nvcsw - own.ru_nvcsw;
}

// Until the thread of +trim or +prefault, if there is one, has done its work so many times more.
inline void await_helper(long passes) {
  struct stat threads {};
  EXPECT(stat("/proc/self/task", &threads) == 0);
  const long wanted = naps_of_other_threads() + passes;
  while (threads.st_nlink > 3 && naps_of_other_threads() < wanted) usleep(500);
}

// Until another process has begun to read what is resident in this one, so many times.
inline void await_readings(int readings,
                           std::initializer_list<const char*> files = {"smaps", "smaps_rollup"}) {
  const int events = inotify_init1(IN_CLOEXEC);
  for (const char* name : files) {
    std::array<char, 64> path{};
    std::snprintf(path.data(), path.size(), "/proc/%d/%s", getpid(), name);
    // The kernel makes these files anew for each reader, unless one is open.
    EXPECT(open(path.data(), O_PATH | O_CLOEXEC) >= 0 &&
           inotify_add_watch(events, path.data(), IN_OPEN) >= 0);
  }
  for (inotify_event event{}; readings > 0; --readings) EXPECT(read(events, &event, sizeof event) > 0);
}

// Until a run that is being recorded has been looked at as it is now. The next reading shows that one to be
// over.
inline void await_look() {
  if (std::getenv("ALLOCSWAP_RECORDING") != nullptr) await_readings(2);
}
