// systemd takes us for the service's main process. This lets the program act as that all the same.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <thread>

#include "support/file.h"

namespace allocswap {

// In the child: the variables that name `launcher` as the owner of sockets or of the watchdog now name this
// process.
void inherit_service_variables(Strings& environment, pid_t launcher);

// Passes on what is sent to NOTIFY_SOCKET. The program's messages go out as ours, and those of its
// descendants as another process's, so the unit's NotifyAccess decides as it would without us.
class NotifyRelay {
 public:
  // It does nothing if there is no such socket. Otherwise it changes the variable in `environment`.
  explicit NotifyRelay(Strings& environment);
  NotifyRelay(const NotifyRelay&) = delete;
  NotifyRelay& operator=(const NotifyRelay&) = delete;
  ~NotifyRelay();

  [[nodiscard]] bool is_needed() const { return static_cast<bool>(socket_); }
  // Signals must be blocked.
  void start(pid_t program);
  // From now on our address leads to systemd itself, for a daemon that outlives us or is the new main
  // process.
  void step_aside();

 private:
  void pass_on(pid_t program);

  std::string managers_address_, folder_;
  Descriptor socket_, to_stand_in_;
  pid_t stand_in_ = 0;
  std::atomic<bool> has_stepped_aside_ = false;
  std::thread thread_;
};

}  // namespace allocswap
