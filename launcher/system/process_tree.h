// What /proc tells of a process and its descendants.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "support/text.h"

namespace allocswap {

struct ProcessStatus {
  pid_t pid = 0, parent = 0, group = 0;
  std::string name = {};
  char state = '?';
  long threads = 0;
  double resident_bytes = 0;  // Rough: it lacks what each processor has batched, and reserved huge pages.
  double minor_faults = 0;
  double childrens_cpu_seconds = 0;  // Of those that it has waited for, in whole clock ticks.
  bool ignores_children = false;     // The kernel then keeps no account of them.
  int processor = 0;                 // The one that it last ran on.
  bool is_unchanged_fork = false;    // It has not called exec.
  double started = 0;                // No later than this, on the monotonic clock.
  uint64_t heap_start = 0;           // 0 if it hides that.
};

std::set<pid_t> list_processes();
std::optional<ProcessStatus> read_process_status(pid_t pid);
// `pid`, unless that thread has ended before the others. /proc then shows the memory only under theirs.
pid_t live_thread_of(pid_t pid);
inline std::string folder_in_proc(pid_t pid) { return cat("/proc/", live_thread_of(pid)); }
// Fails if there is no such process. For a thread's id, it gives that thread's process.
pid_t parse_pid(std::string_view text);
// The first word of a line of /proc/PID/status, or 0.
long status_number(pid_t pid, std::string_view name);
Strings read_command_line(pid_t pid);
// Its threads that are on a processor or wait for one, counted up to 2.
int running_threads(const ProcessStatus& process);
// True if the program's own threads have stopped, and the shim's has yet to.
bool only_helper_runs(const ProcessStatus& process);
// True if no thread works, waits for a disk, or waits for more of standard input.
bool has_nothing_to_do(const ProcessStatus& process);
// Of all its threads, ended or not.
double own_cpu_seconds(pid_t pid);

// The name of a thread of ours whose children are no part of any tree.
inline constexpr const char* kCensusThreadName = "allocswap-walk";

// Not every kernel lists a process's children, so this scans /proc and remembers the strangers.
class ProcessTree {
 public:
  enum Root { kWithoutRoot, kWithRoot };
  enum Wanted { kAllOfIt, kWhatIsLeft };
  // The second is cheaper, and may miss a new process for a moment.
  enum Listing { kFresh, kRecent };

  explicit ProcessTree(pid_t root, Root extent = kWithoutRoot) : root_(root), extent_(extent) {}
  // Of the children that we have yet to start. It spares us a look at each process of the machine.
  static ProcessTree from_now_on();
  void ignore(pid_t pid) { strangers_.insert(pid); }
  [[nodiscard]] bool ignores(pid_t pid) const { return strangers_.contains(pid); }
  // Those that have ended are left out. The root, if it is wanted, comes first.
  std::vector<ProcessStatus> descendants(Listing listing = kFresh);
  // What they have used so far, living or not. The kernel keeps no account of children that are ignored, and
  // all of it is then NaN.
  double cpu_seconds(Wanted wanted = kAllOfIt);

 private:
  std::vector<ProcessStatus> scan(Listing listing);

  pid_t root_;
  Root extent_;
  std::set<pid_t> strangers_, listed_;
  std::string last_id_;
  double listed_until_ = 0;
};

// A line of /proc such as "Rss: 12 kB", or 0.
double bytes_in_field(const std::string& text, std::string_view name);

// What the machine, or our control group, can still give.
double available_memory();

}  // namespace allocswap
