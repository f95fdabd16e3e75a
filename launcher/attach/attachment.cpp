#include "launcher/attach/attachment.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "launcher/system/process_tree.h"
#include "launcher/system/spawn.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {
namespace {

constexpr double kPatienceWithRoot = 5, kPatienceWithOthers = 3;

class Helper {
 public:
  Helper(pid_t root, const Recording& recording, int lifeline, int news)
      : root_(root), recording_(recording), lifeline_(lifeline), news_(news) {
    tree_.ignore(getppid());
    setsid();
    prctl(PR_SET_NAME, kHelperName);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
  }

  void run(int library) {
    keep_watch();
    close(STDERR_FILENO);  // Its reader must not have to wait for us.
    const auto attach = [&](pid_t pid, Patience patience) {
      // A child that was forked since has joined by itself.
      if (is_released(0) || is_recording(pid)) return VisitResult{};
      const VisitResult result = begin_recording_in(pid, library, recording_.descriptor(), patience);
      if (result.refusal.kind == Refusal::kNone) attached_.insert(pid);
      return result;
    };
    const VisitResult of_root = attach(root_, {now(), now() + kPatienceWithRoot});
    tell(of_root);
    if (attached_.empty() && !of_root.refusal.may_be_wrapper()) return;
    visit_in_turn(settled_descendants(), attach);
    tell({});
    while (!is_released(-1)) {
    }
    recording_.header().watcher = 0;
    const auto detach = [&](pid_t pid, Patience patience) {
      return is_recording(pid) ? end_recording_in(pid, patience) : VisitResult{};
    };
    visit_in_turn(attached_, detach);
    std::set<pid_t> later = settled_descendants();
    std::erase_if(later, [&](pid_t pid) { return attached_.contains(pid); });
    visit_in_turn(later, detach);
  }

 private:
  // The kernel takes our id out of this word when we die.
  void keep_watch() {
    static robust_list_head list{};
    list.list.next = &list.list;
    list.list_op_pending = reinterpret_cast<robust_list*>(&recording_.header().watcher);
    if (syscall(SYS_set_robust_list, &list, sizeof list) != 0) fail_with_errno("cannot attach safely");
    recording_.header().watcher = getpid();
  }

  // One that has no safe moment yet must not hold up the others.
  void visit_in_turn(std::set<pid_t> pids, const std::function<VisitResult(pid_t, Patience)>& visit) const {
    constexpr double kOneTurn = 0.02;
    for (const double since = now(); !pids.empty();) {
      const bool is_last_turn = now() - since > kPatienceWithOthers;
      std::erase_if(pids, [&](pid_t pid) {
        const VisitResult result = visit(pid, {since, now() + kOneTurn});
        if (result.refusal.kind == Refusal::kNoSafeMoment && !is_last_turn) return false;
        if (result.refusal.pid != 0) tell(result);
        return true;
      });
    }
  }

  // A new process may still be borrowing its parent's memory, on its way to exec.
  std::set<pid_t> settled_descendants() {
    constexpr useconds_t kSettling = 100'000;
    std::set<pid_t> earlier;
    for (const ProcessStatus& process : tree_.descendants()) earlier.insert(process.pid);
    if (earlier.empty()) return {};
    usleep(kSettling);
    std::set<pid_t> settled;
    for (const ProcessStatus& process : tree_.descendants()) {
      if (earlier.contains(process.pid)) settled.insert(process.pid);
    }
    return settled;
  }

  [[nodiscard]] bool is_recording(pid_t pid) const {
    return contains(read_file(cat("/proc/", pid, "/maps")).value_or(""), recording_.name());
  }

  [[nodiscard]] bool is_released(int milliseconds) const {
    pollfd end{lifeline_, POLLIN, 0};
    return poll(&end, 1, milliseconds) > 0;
  }

  void tell(const VisitResult& result) const {
    write_all(news_, {reinterpret_cast<const char*>(&result), sizeof result});
  }

  pid_t root_;
  const Recording& recording_;
  int lifeline_, news_;
  ProcessTree tree_{root_};
  std::set<pid_t> attached_;
};

// Up to one that is about no process. A helper that falls silent is waiting for a transfer of the program's
// to end, and is left to it.
std::vector<VisitResult> read_results(int news, pid_t root) {
  constexpr int kLongestSilence = 20'000;
  std::vector<VisitResult> results;
  pollfd readable{news, POLLIN, 0};
  for (VisitResult result; TEMP_FAILURE_RETRY(poll(&readable, 1, kLongestSilence)) > 0;
       results.push_back(result)) {
    if (read(news, &result, sizeof result) != sizeof result || result.refusal.pid == 0) return results;
  }
  results.push_back({{Refusal::kLongTransfer, 0, root}});
  return results;
}

}  // namespace

Attachment::Attachment(pid_t root, const Recording& recording) : root_(root) {
  recording.header().attached = 1;
  const Descriptor library = copy_visitor_library();
  Pipe lifeline = make_pipe(), news = make_pipe();
  helper_ = start_child([&] {
    const std::set kept{library.get(), recording.descriptor(), lifeline.read_end.get(), news.write_end.get()};
    close_descriptors_if([&](int number) { return number != STDERR_FILENO && !kept.contains(number); });
    Helper(root, recording, lifeline.read_end.get(), news.write_end.get()).run(library.get());
  });
  lifeline_ = std::move(lifeline.write_end);
  news_ = std::move(news.read_end);
  news.write_end.reset();
  results_ = read_results(news_.get(), root_);
  if (results_.empty()) fail("the process that attaches ended with ", describe_status(wait_for(helper_)));
}

std::vector<VisitResult> Attachment::detach() {
  if (!lifeline_) return {};
  lifeline_.reset();
  const auto is_held_up = [](const std::vector<VisitResult>& results) {
    return !results.empty() && results.back().refusal.kind == Refusal::kLongTransfer;
  };
  if (is_held_up(results_)) return {};
  std::vector<VisitResult> results = read_results(news_.get(), root_);
  if (!is_held_up(results)) wait_for(helper_);
  return results;
}

}  // namespace allocswap
