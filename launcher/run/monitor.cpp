#include "launcher/run/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "launcher/memory/tree_sampler.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

class Monitor {
 public:
  Monitor(const RunPlan& plan, int channel, MonitorReport& report)
      : plan_(plan), channel_(channel), report_(report) {
    XXH3_64bits_reset(hash_.get());
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    signals_ = adopt(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
    fcntl(output_.read_end.get(), F_SETPIPE_SZ, 1 << 20);
    for (const Pipe* pipe : {&output_, &log_}) fcntl(pipe->read_end.get(), F_SETFL, O_NONBLOCK);
  }

  void start(int gate) {
    root_ = start_child([&] { become_command(gate); });
    setpgid(root_, root_);
    output_.write_end.reset();
    log_.write_end.reset();
    report_.tracing = plan_.trace && SideEffectTracer::attach(root_);
    report_.pid = root_;
    write_all(channel_, "r");
  }

  void watch() {
    const double started = now();
    double give_up_at = INFINITY;
    for (sampler_.next_due = started + plan_.sample_interval / 2; !is_over() && now() < give_up_at;) {
      if (!wait_for_events(std::min(sampler_.next_due, give_up_at) - now(), std::isinf(give_up_at))) {
        reap(WNOHANG);  // The launcher may have seen the end before we did.
        if (is_over()) break;
        ask_to_stop();
        give_up_at = now() + plan_.stop_timeout;
      }
      if (ended_) sampler_.next_due = now() + plan_.sample_interval;
      if (now() >= sampler_.next_due) sample();
    }
    kill_tree();
    drain();
    report_.use = sampler_.result(now() - started, report_.inherited_bytes);
    report_.output_hash = XXH3_64bits_digest(hash_.get());
    report_.side_effect =
        plan_.trace && !report_.tracing ? SideEffect{SideEffect::kUntraceable} : tracer_.first_effect();
    list_written_files();
  }

 private:
  void list_written_files() {
    size_t used = 0;
    for (const std::string& path : tracer_.written_files()) {
      if (!is_regular_file(path)) continue;
      if (used + path.size() + 2 > report_.written_files.size()) {
        ++report_.unlisted_files;
      } else {
        used += path.copy(&report_.written_files[used], path.size()) + 1;
      }
    }
  }

  void become_command(int gate) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, plan_.stop_signal.value_or(SIGKILL));
    if (plan_.cpus) sched_setaffinity(0, sizeof *plan_.cpus, &*plan_.cpus);
    const Descriptor nothing = open_file("/dev/null", O_RDONLY);
    dup2(plan_.input >= 0 ? plan_.input : nothing.get(), STDIN_FILENO);
    dup2((plan_.log_stdout ? log_ : output_).write_end.get(), STDOUT_FILENO);
    dup2(log_.write_end.get(), STDERR_FILENO);
    for (int number = 1; number < SIGRTMIN; ++number) std::signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (char go = 0; read(gate, &go, 1) != 1) return;
    if (report_.tracing) report_.tracing = SideEffectTracer::install_filter();
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    report_.inherited_bytes = static_cast<double>(usage.ru_maxrss * kKiB);
    execute(plan_.command);
  }

  // A run of lockstep may be stopped. A daemon has left its group.
  void ask_to_stop() {
    was_asked_to_stop_ = true;
    if (plan_.stop_signal) return void(ended_ || kill(root_, *plan_.stop_signal));
    for (const int number : {report_.interruption != 0 ? report_.interruption.load() : SIGTERM, SIGCONT}) {
      killpg(root_, number);
      for (const ProcessStatus& process : sampler_.tree.descendants()) {
        if (process.group != root_) kill(process.pid, number);
      }
    }
  }

  // Its workers get the time to finish that a server, or a command that was asked to stop, does itself.
  bool is_over() {
    return ended_ && !has_daemons_ &&
           (!(plan_.stop_signal || was_asked_to_stop_) || sampler_.tree.descendants().empty());
  }

  // False when the launcher has let go.
  bool wait_for_events(double seconds, bool heed_channel) {
    std::array<pollfd, 4> waited{{{heed_channel ? channel_ : -1, POLLIN, 0},
                                  {signals_.get(), POLLIN, 0},
                                  {output_.read_end.get(), POLLIN, 0},
                                  {log_.read_end.get(), POLLIN, 0}}};
    poll(waited.data(), waited.size(), static_cast<int>(std::ceil(std::max(seconds, 0.0) * 1000)));
    if (waited[2].revents != 0) read_some(output_.read_end);
    if (waited[3].revents != 0) read_some(log_.read_end);
    if (signalfd_siginfo signal{};
        waited[1].revents != 0 && read(signals_.get(), &signal, sizeof signal) > 0) {
      const bool has_children = reap(WNOHANG);
      const bool has_daemons = plan_.spare_daemons && ended_ && report_.wait_status == 0 && has_children;
      if (has_daemons && !has_daemons_) write_all(channel_, "d");
      has_daemons_ = has_daemons;
    }
    return waited[0].revents == 0;
  }

  bool read_some(Descriptor& pipe) {
    const ssize_t size = read(pipe.get(), block_.data(), block_.size());
    if (size == 0) pipe.reset();
    if (size <= 0) return false;
    if (&pipe == &output_.read_end) {
      XXH3_64bits_update(hash_.get(), block_.data(), size);
    } else {
      uint64_t at = report_.logged_bytes;
      for (const char byte : std::span(block_).first(size)) report_.log[at++ % report_.log.size()] = byte;
      report_.logged_bytes = at;
    }
    return true;
  }

  void drain() {
    while (read_some(output_.read_end) || read_some(log_.read_end)) {
    }
  }

  // False once no child is left.
  bool reap(int flags) {
    int status = 0;
    rusage usage{};
    pid_t pid = 0;
    while ((pid = wait4(-1, &status, flags | __WALL, &usage)) > 0) {
      if (WIFSTOPPED(status)) {
        tracer_.on_stop(pid, status);
        continue;
      }
      // A tracer hears of each descendant, and the root's figures include those that it waited for.
      if (!plan_.trace || pid == root_) sampler_.add_ended(usage);
      report_.read_from_disk |= usage.ru_inblock > 0 || usage.ru_majflt > 0;
      if (pid == root_) report_.wait_status = status;
      ended_ = ended_ || pid == root_;
    }
    return pid == 0;
  }

  // Orphans come to us, so the tree is gone when we have no child.
  void kill_tree() {
    if (!ended_) killpg(root_, SIGKILL);
    report_.left_running = ended_ && reap(WNOHANG) && !sampler_.tree.descendants().empty();
    for (int tries = 0; tries < 10'000 && reap(WNOHANG); ++tries) {
      for (const ProcessStatus& process : sampler_.tree.descendants()) kill(process.pid, SIGKILL);
      usleep(1000);
    }
  }

  // Samples come thickest at the start, where a wrapper runs, so a sighting counts for the CPU time since the
  // last one.
  void note_busiest(const std::vector<ProcessStatus>& members) {
    for (const ProcessStatus& member : members) {
      const std::string program =
          running_threads(member) > 0 ? read_link(cat("/proc/", member.pid, "/exe")) : "";
      if (program.empty() || program == read_link("/proc/self/exe")) continue;
      const double used = own_cpu_seconds(member.pid);
      const double seconds = seconds_of_program_[program] +=
          std::max(used - std::exchange(seconds_of_process_[member.pid], used), 0.0);
      if (seconds < most_seconds_) continue;
      most_seconds_ = seconds;
      if (program == report_.busiest_program.data() && report_.busiest_has_file) continue;
      report_.busiest_has_file =
          contains(read_file(cat("/proc/", member.pid, "/maps")).value_or(""), plan_.wanted_file);
      report_.busiest_program = {};
      program.copy(report_.busiest_program.data(), report_.busiest_program.size() - 1);
    }
  }

  void sample() {
    const TreeSampler::Sample taken = sampler_.take(plan_.sample_interval);
    const std::vector<ProcessStatus>& members = taken.processes;
    if (taken.resident_bytes == 0) return;
    if (plan_.sample_closely) note_busiest(members);
    for (size_t index = 0; index < report_.recent_members.size(); ++index) {
      report_.recent_members[index] = index < members.size() ? members[index].pid : 0;
    }
    report_.most_processes = std::max(report_.most_processes, static_cast<int>(members.size()));
    report_.left_its_group |= std::any_of(members.begin(), members.end(),
                                          [&](const auto& member) { return member.group != root_; });
    int running = 0;
    for (const ProcessStatus& member : members) running += running_threads(member);
    report_.most_threads = std::max(report_.most_threads, running);
    if (running == 0) ++report_.idle_samples;
    // A process with threads shows only its first one's state, so there any wait may be for the disk.
    if (running == 0 && std::any_of(members.begin(), members.end(), [](const auto& member) {
          return member.state == 'D' || member.threads > 1;
        }))
      ++report_.disk_samples;
    report_.mean_resident_bytes += (taken.resident_bytes - report_.mean_resident_bytes) / ++report_.samples;
    if (report_.samples % curve_stride_ != 0) return;
    report_.curve[report_.curve_size++] = {now(), taken.resident_bytes};
    if (report_.curve_size < report_.curve.size()) return;
    report_.curve_size /= 2;
    curve_stride_ *= 2;
    for (size_t index = 0; index < report_.curve_size; ++index)
      report_.curve[index] = report_.curve[2 * index + 1];
  }

  const RunPlan& plan_;
  int channel_;
  MonitorReport& report_;
  Pipe output_ = make_pipe();
  Pipe log_ = make_pipe();
  Descriptor signals_;
  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> hash_{XXH3_createState(), XXH3_freeState};
  std::array<char, 65536> block_;
  TreeSampler sampler_{plan_.sample_closely};
  SideEffectTracer tracer_;
  std::map<std::string, double> seconds_of_program_;
  std::map<pid_t, double> seconds_of_process_;
  double most_seconds_ = 0;
  pid_t root_ = 0;
  int curve_stride_ = 1;
  bool ended_ = false, was_asked_to_stop_ = false;
  bool has_daemons_ = false;
};

}  // namespace

void monitor_run(const RunPlan& plan, int channel, int gate, MonitorReport& report) {
  setsid();
  prctl(PR_SET_NAME, "run-monitor");  // So that "pkill allocswap" leaves it to clean up.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  close_descriptors_if([&](int number) {
    return number != channel && number != gate && number != plan.input && number != plan.claim;
  });
  Monitor monitor(plan, channel, report);
  monitor.start(gate);
  monitor.watch();
}

}  // namespace allocswap
