// Finds a thread that can call the loader and the allocator without harm, since it is inside neither.
#pragma once

#include <map>
#include <memory>

#include "launcher/attach/borrowed_thread.h"
#include "launcher/system/memory_map.h"

struct Dwfl;

namespace allocswap {

class SafePoints {
 public:
  explicit SafePoints(const RunningProcess& process);

  // The threads that are worth stopping now, the least disturbed first. The longer we have `waited`, in
  // seconds, the more are. `may_restart` is as for BorrowedThread::stop.
  std::vector<pid_t> candidates(double waited, bool may_restart);
  [[nodiscard]] bool is_safe(const BorrowedThread& thread) const;

 private:
  enum Code { kProgram, kLibc, kLocking };
  // What a stop may do to a thread.
  enum Risk { kNoRisk, kIfWeDie, kIfRunning, kTooGreat };

  Risk risk_of_stopping(pid_t thread, bool has_company, bool may_restart);
  [[nodiscard]] Code code_at(uint64_t address) const;
  [[nodiscard]] std::vector<Code> read_stack(pid_t thread) const;
  [[nodiscard]] const Mapping* mapping_at(uint64_t address) const;
  [[nodiscard]] uint64_t lowest_stack_address(const BorrowedThread& thread) const;
  [[nodiscard]] bool has_room(const BorrowedThread& thread) const;

  const RunningProcess& process_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> unwinder_;
  std::vector<std::pair<const LoadedFile*, Code>> special_files_;
  std::vector<Mapping> map_;
  std::map<pid_t, long> earlier_waits_;
};

}  // namespace allocswap
