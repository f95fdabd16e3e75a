#include "launcher/run/server_group.h"

#include <algorithm>
#include <deque>
#include <random>

#include "launcher/run/load.h"
#include "launcher/run/timed_run.h"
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
  std::vector<RunResult> whole;
  RunResult check;
  double errors = 0, odd_lengths = 0;
  std::string load_log;
  std::vector<std::pair<double, double>> load_spans;  // When each of its loads began and ended.
  double load_end = NAN;                              // Of its load in the present pass.
  std::optional<double> held;
  double held_at = 0;

  void read_held_memory() { held = server.resident_bytes(), held_at = now(); }
};

double mean_under_load(const MemoryHistory& history) {
  constexpr int kReadings = 100;
  double sum = 0;
  for (int reading = 0; reading < kReadings; ++reading)
    sum += history.curve.at(std::lerp(history.load_start, history.load_end, (reading + 0.5) / kReadings));
  return sum / kReadings;
}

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
    ready_at_ = now();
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
    if (ending_ == MemoryHistory::kAsPlanned) play_last_loads_and_checks();
    for (Member& member : members_) member.server.ask_to_stop();
    std::vector<RunResult> results;
    for (Member& member : members_) results.push_back(result_of(member));
    return results;
  }

 private:
  enum Use { kWarmUp, kTimed, kLatency };

  // Memory has been read by now, so that it does not depend on whether these are played.
  void play_last_loads_and_checks() {
    for (size_t pass = 0; pass < plan_.whole_loads && available_memory() > least_memory_; ++pass)
      play_whole(kLatency);
    for (Member& member : members_) {
      if (!member.server.failure) run_check(member.server.expand(options_.check), member.check);
    }
  }

  void play_loads() {
    const size_t passes = plan_.warmups + plan_.loads;
    double memory_before = available_memory();
    for (size_t pass = 0; pass < passes; ++pass) {
      // Servers that grow with each load get no more loads than there is room for.
      const double memory = available_memory();
      if (memory - (std::exchange(memory_before, memory) - memory) < least_memory_) {
        if (pass > plan_.warmups) return;
        pass = plan_.warmups;
      }
      is_last_pass_ = pass + 1 == passes;
      const Use use = pass < plan_.warmups ? kWarmUp : kTimed;
      if (plan_.slice > 0) {
        play_together(use, [&] { read_idle_memory(); });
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
        if (member->load && !member->load->is_active()) finish_load(*member, use);
        if (!member->load) continue;
        Load& load = *member->load;
        is_over = false;
        if (plan_.slice > 0 || !load.has_begun()) load.resume();
        load.wait(plan_.slice > 0 ? plan_.slice : 0.005);
        if (plan_.slice > 0) load.pause();
        after_turn();
      }
    }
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
      if (!member.load_spans.empty()) member.load_spans.back().second = now();
      member.read_held_memory();
    }
    return std::all_of(members_.begin(), members_.end(),
                       [](const Member& member) { return member.server.failure || !member.timed.empty(); });
  }

  void finish_load(Member& member, Use use) {
    RunResult result = member.load->finish(metrics_);
    member.load_end = member.load->last_seen_running();
    if (use != kLatency)
      member.load_spans.emplace_back(member.load_end - result.span_seconds, member.load_end);
    member.load.reset();
    member.errors += result.load.errors;
    member.odd_lengths += result.load.odd_lengths;
    if (!result.log.empty()) member.load_log = std::exchange(result.log, {});
    if (member.server.failure) return;
    if (use == kTimed) member.timed.push_back(result);
    if (use == kLatency) member.whole.push_back(result);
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

  // Leaves out the time in which it waited for its turn.
  void put_on_own_clock(const Member& member, MemoryHistory& history) const {
    const Curve polled = std::exchange(history.curve, {});
    double clock = 0;
    const auto add_span = [&](double begin, double end) {
      const auto first = std::lower_bound(polled.seconds.begin(), polled.seconds.end(), begin);
      for (auto time = first; time != polled.seconds.end() && *time < end; ++time)
        history.curve.add(clock + *time - begin, polled.bytes[time - polled.seconds.begin()]);
      return clock += end - begin;
    };
    history.load_start = add_span(member.started, ready_at_);
    for (const auto& [begin, end] : member.load_spans) history.load_end = add_span(begin, end);
    history.curve.add(add_span(member.load_spans.back().second, member.held_at), *member.held);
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
    const std::vector<RunResult>& unsliced = plan_.slice > 0 ? member.whole : member.timed;
    result.whole_loads = unsliced.size();
    if (!unsliced.empty()) {
      const LoadReport whole = mean_of_loads(unsliced).load;
      result.load.mean_latency = whole.mean_latency;
      result.load.tail_latency = whole.tail_latency;
    }
    result.check_status = member.check.check_status;
    result.outputs = member.check.outputs;
    if (!member.check.log.empty()) result.log = member.check.log;
    put_on_own_clock(member, *history);
    result.held_bytes = *member.held;
    result.mean_bytes = mean_under_load(*history);
    result.use.peak_resident_bytes = std::max(result.use.peak_resident_bytes, result.held_bytes);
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
  double ready_at_ = 0;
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
