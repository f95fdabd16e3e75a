#include "launcher/run/server_group.h"

#include <algorithm>
#include <deque>
#include <random>

#include "launcher/run/load.h"
#include "launcher/system/interruption.h"
#include "support/clock.h"
#include "support/error.h"

namespace allocswap {
namespace {

// A server, and what its loads have shown.
struct Member {
  Member(const RunPlan& plan, const ServerOptions& options) : server(plan, options), timeout(plan.timeout) {}

  Server server;
  double started = now();
  double timeout;
  std::optional<Load> load;
  std::vector<RunResult> timed;
  std::optional<LoadReport> whole;
  double errors = 0, odd_lengths = 0;
  std::string load_log;
  double load_start = NAN, load_end = NAN;
  std::optional<double> held;
  double held_at = 0;

  void read_held_memory() { held = server.resident_bytes(), held_at = now(); }
};

struct OutOfMemory {};
constexpr double kShareOfMemoryToLeave = 0.1;

class ServerGroup {
 public:
  ServerGroup(const std::vector<RunPlan>& servers, const LoadPlan& plan, const ServerOptions& options,
              const PrintedMetrics& metrics, const std::function<void()>& on_soak)
      : plan_(plan), options_(options), metrics_(metrics), on_soak_(on_soak) {
    for (const RunPlan& server : servers) members_.emplace_back(server, options);
  }

  std::vector<RunResult> run() {
    for (Member& member : members_) member.server.await_readiness();
    if (plan_.soak > 0) {
      soak();
    } else {
      play_loads();
    }
    is_last_pass_ = true;
    for (Member& member : members_) {
      while (!member.held && !member.server.failure) {
        read_idle_memory();
        if (!member.held) member.server.survives(0.01, RunFailure::kEndedWhileIdle);
      }
    }
    for (Member& member : members_) member.server.ask_to_stop();
    std::vector<RunResult> results;
    for (Member& member : members_) results.push_back(result_of(member));
    return results;
  }

 private:
  enum Use { kWarmUp, kTimed, kLatency };

  void play_loads() {
    const size_t passes = plan_.warmups + plan_.loads + (plan_.adds_whole_load ? 1 : 0);
    double memory_before = available_memory();
    for (size_t pass = 0; pass < passes; ++pass) {
      // Servers that grow with each load get no more loads than there is room for.
      const double memory = available_memory();
      if (memory - (std::exchange(memory_before, memory) - memory) < least_memory_) {
        if (pass > plan_.warmups) return;
        pass = plan_.warmups;
      }
      is_last_pass_ = pass + 1 == passes;
      const Use use = pass < plan_.warmups                     ? kWarmUp
                      : is_last_pass_ && plan_.adds_whole_load ? kLatency
                                                               : kTimed;
      if (plan_.slice > 0 && use != kLatency) {
        play_together(use, [] {});
      } else {
        play_whole(use);
      }
    }
  }

  // Those that have not failed, in random order.
  std::vector<Member*> pick_members() {
    std::vector<Member*> picked;
    for (Member& member : members_) {
      if (!member.server.failure) picked.push_back(&member);
      member.load_end = NAN;
    }
    std::shuffle(picked.begin(), picked.end(), random_);
    return picked;
  }

  void play_whole(Use use) {
    for (Member* member : pick_members()) {
      Load& load = member->load.emplace(member->server, member->timeout);
      for (load.resume(); load.is_active(); read_idle_memory()) load.wait(0.05);
      finish_load(*member, use);
    }
  }

  // Gives every server one load, in slices or else all at once. False if no server is left.
  bool play_together(Use use, const std::function<void()>& after_turn) {
    const std::vector<Member*> members = pick_members();
    const double slowdown = plan_.slice > 0 ? 1 : static_cast<double>(members.size());
    for (Member* member : members) member->load.emplace(member->server, member->timeout * slowdown);
    for (bool is_over = false; !is_over;) {
      is_over = true;
      for (Member* member : members) {
        Load& load = *member->load;
        if (!load.is_active()) continue;
        is_over = false;
        if (plan_.slice > 0 || !load.has_begun()) load.resume();
        load.wait(plan_.slice > 0 ? plan_.slice : 0.005);
        if (plan_.slice > 0) load.pause();
        after_turn();
      }
    }
    for (Member* member : members) finish_load(*member, use);
    return !members.empty();
  }

  void soak() {
    double started = now();
    double next_check = 0;
    const auto check = [&] {
      if (now() < next_check) return;
      next_check = now() + 0.25;
      if (on_soak_) on_soak_();
      if (available_memory() < least_memory_) throw OutOfMemory();
    };
    const auto has_failed = [](const Member& member) { return member.server.failure.has_value(); };
    // One pass gives the caller figures to judge by, and it then starts again.
    if (std::any_of(members_.begin(), members_.end(), has_failed)) ending_ = MemoryHistory::kNotAllStarted;
    try {
      for (double pass_seconds = 0; pass_seconds == 0 || now() - started + pass_seconds / 2 < plan_.soak;) {
        const double before = now();
        try {
          if (!play_together(kTimed, check)) return;
          pass_seconds = now() - before;
        } catch (const Suspended&) {
          for (Member& member : members_) member.load.reset();
          started += sit_out_suspension();
          continue;
        }
        if (ending_ != MemoryHistory::kAsPlanned ||
            (plan_.reference < members_.size() && has_failed(members_[plan_.reference])))
          return;
      }
    } catch (const Interrupted&) {
      if (!cut_short(MemoryHistory::kInterrupted)) throw;
    } catch (const OutOfMemory&) {
      if (!cut_short(MemoryHistory::kOutOfMemory))
        fail("the servers do not fit in memory under load; compare fewer at a time");
    }
  }

  // False if there is nothing to keep.
  bool cut_short(MemoryHistory::Ending ending) {
    ending_ = ending;
    for (Member& member : members_) {
      member.load.reset();
      member.load_end = now();
      member.read_held_memory();
    }
    return std::all_of(members_.begin(), members_.end(),
                       [](const Member& member) { return member.server.failure || !member.timed.empty(); });
  }

  void finish_load(Member& member, Use use) {
    RunResult result = member.load->finish(metrics_);
    member.load_end = member.load->last_seen_running();
    member.load_start = std::fmin(member.load_start, member.load_end - result.span_seconds);
    member.load.reset();
    member.errors += result.load.errors;
    member.odd_lengths += result.load.odd_lengths;
    if (!result.log.empty()) member.load_log = std::exchange(result.log, {});
    if (member.server.failure) return;
    if (use == kTimed) member.timed.push_back(result);
    if (use == kLatency) member.whole = result.load;
    read_idle_memory();
  }

  // Purge timers run on while other servers have their turns, so each is read by its own clock.
  void read_idle_memory() {
    for (Member& member : members_) {
      if (is_last_pass_ && !member.held && now() >= member.load_end + options_.idle &&
          member.server.survives(0, RunFailure::kEndedWhileIdle))
        member.read_held_memory();
    }
  }

  RunResult result_of(Member& member) const {
    auto history = std::make_shared<MemoryHistory>();
    RunResult result = member.server.finish(*history);
    if (!member.load_log.empty())
      result.log = cat("load: ", replace_all(member.load_log, "\n", "\nload: "), "\n", result.log);
    if (result.failure) return result;

    const RunResult loads = mean_of_loads(member.timed);
    result.seconds = result.use.seconds = loads.seconds;
    result.span_seconds = loads.span_seconds;
    result.cpu_seconds_under_load = loads.cpu_seconds_under_load;
    result.metrics = loads.metrics;
    result.load = loads.load;
    result.load.errors = member.errors;
    result.load.odd_lengths = member.odd_lengths;
    result.loads = member.timed.size();
    if (member.whole) {
      result.load.mean_latency = member.whole->mean_latency;
      result.load.tail_latency = member.whole->tail_latency;
    }

    result.held_bytes = *member.held;
    result.use.peak_resident_bytes = std::max(result.use.peak_resident_bytes, result.held_bytes);
    const Curve polled = std::exchange(history->curve, {});
    for (size_t index = 0; index < polled.seconds.size() && polled.seconds[index] < member.held_at; ++index)
      history->curve.add(polled.seconds[index] - member.started, polled.bytes[index]);
    history->curve.add(member.held_at - member.started, result.held_bytes);
    history->load_start = member.load_start - member.started;
    history->load_end = member.load_end - member.started;
    history->ending = ending_;
    history->is_soak = plan_.soak > 0;
    result.history = std::move(history);
    return result;
  }

  const LoadPlan& plan_;
  const ServerOptions& options_;
  const PrintedMetrics& metrics_;
  const std::function<void()>& on_soak_;
  // The rest of the machine must not pay for a server that grows.
  const double least_memory_ = kShareOfMemoryToLeave * available_memory();
  std::deque<Member> members_;
  std::minstd_rand random_{std::random_device()()};
  bool is_last_pass_ = false;
  MemoryHistory::Ending ending_ = MemoryHistory::kAsPlanned;
};

}  // namespace

std::vector<RunResult> run_servers(const std::vector<RunPlan>& servers, const LoadPlan& plan,
                                   const ServerOptions& options, const PrintedMetrics& metrics,
                                   const std::function<void()>& on_soak) {
  return ServerGroup(servers, plan, options, metrics, on_soak).run();
}

}  // namespace allocswap
