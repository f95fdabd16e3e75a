#include "launcher/run/fleet.h"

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
  double errors = 0;
  std::string load_log;
  double load_start = NAN, load_end = NAN;
  std::optional<MemoryPoint> held;
};

struct OutOfMemory {};

class Fleet {
 public:
  Fleet(const std::vector<RunPlan>& servers, const LoadPlan& plan, const ServerOptions& options,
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
    for (size_t pass = 0; pass < passes; ++pass) {
      is_last_pass_ = pass + 1 == passes;
      const Use use = pass < plan_.warmups                     ? kWarmUp
                      : is_last_pass_ && plan_.adds_whole_load ? kLatency
                                                               : kTimed;
      if (plan_.slice > 0 && use != kLatency) {
        play_in_slices(use);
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

  // Gives each active load a `turn`, until none is left.
  void play_together(const std::vector<Member*>& members, Use use, const std::function<void(Load&)>& turn) {
    for (bool is_over = false; !is_over;) {
      is_over = true;
      for (Member* member : members) {
        if (!member->load->is_active()) continue;
        turn(*member->load);
        is_over = false;
      }
    }
    for (Member* member : members) finish_load(*member, use);
  }

  void play_in_slices(Use use) {
    const std::vector<Member*> members = pick_members();
    for (Member* member : members) member->load.emplace(member->server, member->timeout);
    play_together(members, use, [&](Load& load) {
      load.resume();
      load.wait(plan_.slice);
      load.pause();
    });
  }

  // Each pass gives every server one load, so that all do the same work.
  void soak() {
    // The rest of the machine must not pay for a server that leaks.
    constexpr double kMemoryToLeave = 0.1;
    const double least_memory = kMemoryToLeave * available_memory();
    const double started = now();
    double next_check = 0;
    const auto turn = [&](Load& load) {
      load.wait(0.005);
      if (now() < next_check) return;
      next_check = now() + 0.25;
      if (on_soak_) on_soak_();
      if (available_memory() < least_memory) throw OutOfMemory();
    };
    try {
      for (double pass_seconds = 0; now() - started + pass_seconds / 2 < plan_.soak;) {
        const double before = now();
        const std::vector<Member*> members = pick_members();
        if (members.empty()) return;
        for (Member* member : members)
          member->load.emplace(member->server, member->timeout * static_cast<double>(members.size()));
        for (Member* member : members) member->load->resume();
        play_together(members, kTimed, turn);
        pass_seconds = now() - before;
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
      member.held = {now(), member.server.resident_bytes()};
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
        member.held = {now(), member.server.resident_bytes()};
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
    if (member.whole) {
      result.load.mean_latency = member.whole->mean_latency;
      result.load.tail_latency = member.whole->tail_latency;
    }

    result.held_bytes = member.held->bytes;
    result.use.peak_resident_bytes = std::max(result.use.peak_resident_bytes, result.held_bytes);
    std::erase_if(history->curve,
                  [&](const MemoryPoint& point) { return point.seconds >= member.held->seconds; });
    history->curve.push_back(*member.held);
    for (MemoryPoint& point : history->curve) point.seconds -= member.started;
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
  std::deque<Member> members_;
  std::minstd_rand random_{std::random_device()()};
  bool is_last_pass_ = false;
  MemoryHistory::Ending ending_ = MemoryHistory::kAsPlanned;
};

}  // namespace

std::vector<RunResult> run_servers(const std::vector<RunPlan>& servers, const LoadPlan& plan,
                                   const ServerOptions& options, const PrintedMetrics& metrics,
                                   const std::function<void()>& on_soak) {
  return Fleet(servers, plan, options, metrics, on_soak).run();
}

}  // namespace allocswap
