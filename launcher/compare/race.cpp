#include "launcher/compare/race.h"

#include <sys/wait.h>

#include <algorithm>

#include "launcher/compare/interruption.h"
#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr size_t kRoundsBeforeStopping = 6;
constexpr size_t kMostRounds = 5000;

// Costs about a microsecond each, so extra faults matter only beyond a share of the run's time.
bool has_extra_faults(double faults, const RunResult& lone) {
  const double extra = faults - lone.use.faults();
  return extra > 0.1 * lone.use.faults() && extra * 1e-6 > 0.005 * lone.seconds;
}

}  // namespace

Race::Race(Comparison& comparison, Executor& executor, RaceOptions options, uint64_t seed,
           std::function<void(std::string_view)> on_progress)
    : comparison_(comparison),
      executor_(executor),
      options_(options),
      random_(seed),
      on_progress_(std::move(on_progress)),
      started_(executor.clock()) {}

void Race::run() {
  run_baseline_once();
  study_baseline();
  Rows rows;
  for (Row& row : comparison_.rows) {
    if (&row == &baseline()) continue;
    vet(row);
    rows.push_back(&row);
  }
  for (size_t round = 0; round < options_.warmup; ++round) play_round(baseline(), rows);
  comparison_.forget_runs();
  settle(rows, options_.budget, 3);
}

Entrant Race::entrant(const Row& row) const {
  const double expected =
      row.expected_seconds > 0 ? row.expected_seconds : comparison_.rows[0].expected_seconds;
  // Without --timeout, a backend that takes many times the baseline's time has hung.
  const bool may_hang = std::isinf(options_.timeout) && first_run_ && !row.variant.is_other_command &&
                        &row != &comparison_.rows[0];
  const double limit = may_hang ? 10 * first_run_->seconds + 5 : options_.timeout;
  return {&row.variant, expected, std::min(limit, std::max(hard_deadline_ - elapsed(), 3 * expected + 1))};
}

RunResult Race::run_alone(Row& row, Watch watch) {
  on_progress_(cat("checking ", row.variant.name));
  return until_not_suspended(executor_, [&] {
    const double before = executor_.clock();
    executor_.begin_round();
    RunResult result = executor_.run_alone(entrant(row), watch);
    if (watch == Watch::kNothing) overhead_ = std::max(executor_.clock() - before - result.seconds, 0.0);
    return result;
  });
}

void Race::run_baseline_once() {
  const RunResult result = run_alone(baseline(), Watch::kNothing);
  accept(baseline(), result);
  first_run_ = result;
  baseline().expected_seconds = result.seconds;
}

void Race::study_baseline(std::string_view why_sequential) {
  choose_schedule(why_sequential);
  // This is also the baseline's second run, which shows whether its output varies by itself.
  vet(baseline());
}

void Race::choose_schedule(std::string_view why_sequential) {
  comparison_.schedule = Schedule::kSequential;
  std::string& reason = comparison_.schedule_reason;
  if (comparison_.is_server) {
    reason = "one server runs at a time";
  } else if (!why_sequential.empty()) {
    reason = why_sequential;
  } else if (options_.schedule != Schedule::kAuto) {
    comparison_.schedule = options_.schedule;
    reason = "as asked";
  } else if (options_.has_prepare) {
    reason = "--prepare suggests that runs share state";
  } else if (const std::string obstacle = why_not_lockstep(baseline()); !obstacle.empty()) {
    reason = cat("the command ", obstacle);
  } else {
    comparison_.schedule = Schedule::kLockstep;
    reason = "the command is CPU-bound, and uses no shared file, lock or socket";
  }
}

std::string Race::why_not_lockstep(Row& row) {
  constexpr double kShortestRun = 0.03;
  const auto is_cpu_bound = [](const RunResult& run) {
    const double busy = run.use.cpu_seconds() / run.seconds;
    // A thread that waits for a processor on a crowded machine is not idle.
    return std::isnan(run.idle_share) ? busy > 0.75 : run.idle_share <= (busy > 0.85 ? 0.15 : 0.02);
  };
  const RunResult& lone = row.lone ? *row.lone : *first_run_;
  if (lone.seconds < kShortestRun) return "is too short to slice";
  if (!lone.lockstep_obstacle.empty()) return lone.lockstep_obstacle;
  // One thread under a quota of one processor is never held back.
  if (lone.use.cpu_seconds() / lone.seconds > 0.9 * executor_.processors_allowed() &&
      (executor_.processors_allowed() < 1 || lone.most_threads > 1))
    return "uses up its container's CPU quota, whose pauses would fall on single slices";
  // The first run may have waited for a cold disk.
  if (!is_cpu_bound(lone) && (lone.use.major_faults == 0 || !is_cpu_bound(run_alone(row, Watch::kNothing)))) {
    return "sleeps or waits for input and output, which it could do for free while stopped";
  }
  const RunResult pilot = run_alone(row, Watch::kSideEffects);
  if (!pilot.lockstep_obstacle.empty()) return pilot.lockstep_obstacle;
  return fault_in(row, pilot).empty() ? "" : "fails when traced, so we cannot tell what it touches";
}

void Race::vet(Row& row) {
  if (row.disqualified || row.lone) return;
  const bool is_swap = row.variant.spec.text() != Spec::kStock;
  const std::string obstacle = executor_.known_obstacle(row.variant);
  RunResult result;
  if (obstacle.empty() || !is_swap) {
    result = run_alone(row, row.variant.is_other_command ? Watch::kNothing : Watch::kCalls);
    // Only the deployed form may be blamed, and the counted one is not that.
    const bool is_suspect = !fault_in(row, result).empty() || output_differs(row, result);
    const bool try_again = is_suspect && !row.variant.is_other_command && result.failure.empty();
    if (!accept(row, try_again ? run_alone(row, Watch::kNothing) : result)) return;
  }
  if (is_swap && !(obstacle + result.not_swapped).empty()) {
    row.disqualified = Verdict::kNotSwapped;
    row.note = obstacle + result.not_swapped;
    return;
  }
  row.lone = result;
  if (row.expected_seconds == 0) row.expected_seconds = result.seconds;
  if (row.variant.is_other_command && options_.schedule == Schedule::kAuto &&
      comparison_.schedule == Schedule::kLockstep) {
    if (const std::string why = why_not_lockstep(row); !why.empty())
      fall_back(cat("'", row.variant.name, "' ", why));
  }
}

std::string Race::fault_in(const Row& row, const RunResult& result) const {
  if (!result.failure.empty()) return result.failure;
  const bool is_own_yardstick = !first_run_ || row.variant.is_other_command || &row == &comparison_.rows[0];
  const bool expected = !options_.ignore_failure ? result.wait_status == 0
                        : is_own_yardstick       ? true
                                                 : result.wait_status == first_run_->wait_status ||
                                                 (WIFEXITED(result.wait_status) && status_varies_);
  return expected ? "" : cat("failed with ", describe_status(result.wait_status));
}

bool Race::output_differs(const Row& row, const RunResult& result) const {
  return options_.check_output && !comparison_.is_server && first_run_ && !row.disqualified &&
         result.output_hash != first_run_->output_hash;
}

// False if the row is disqualified by this run.
bool Race::accept(Row& row, const RunResult& result) {
  const bool is_baseline = &row == &baseline();
  if (is_baseline && first_run_)
    status_varies_ = status_varies_ || result.wait_status != first_run_->wait_status;
  if (const std::string fault = fault_in(row, result); !fault.empty()) {
    if (is_baseline) {
      fail(comparison_.is_server ? "the server " : "the command ", fault,
           result.failure.empty() ? "; mend it, or pass -i to time it anyway" : "", "\n", result.log);
    }
    row.disqualified = Verdict::kFailed;
    row.note = fault;
  } else if (output_differs(row, result) && is_baseline) {
    options_.check_output = false;
    comparison_.notes.emplace_back(
        "The command's output varies from run to run by itself, so it was not compared.");
  } else if (output_differs(row, result) && row.variant.is_other_command) {
    row.note = "its output differs from the baseline's";
  } else if (output_differs(row, result)) {
    accept(baseline(), run_alone(baseline(), Watch::kNothing));
    if (options_.check_output) {
      row.disqualified = Verdict::kOutputDiffers;
      row.note =
          "its output differs from the baseline's, which is the same each time; --no-check-output allows "
          "that";
    }
  }
  if (row.disqualified) row.log = result.log;
  return !row.disqualified;
}

void Race::fall_back(const std::string& reason) {
  comparison_.schedule = Schedule::kSequential;
  comparison_.schedule_reason = reason;
  comparison_.forget_runs();
}

// Each group runs with the reference, and must fit in memory with it.
std::vector<Race::Rows> Race::make_groups(const Row& reference, const Rows& rows) const {
  if (comparison_.schedule != Schedule::kLockstep) return {rows};
  const auto memory_of = [&](const Row& row) {
    const double known = !row.runs.empty() ? kPeakMemory.of(row.runs.back())
                         : row.lone        ? kPeakMemory.of(*row.lone)
                                           : 0;
    return known > 0 ? known : 1.5 * kPeakMemory.of(*first_run_);
  };
  const double room = executor_.memory_to_spare() - memory_of(reference);
  std::vector<Rows> groups(1);
  double taken = 0;
  for (Row* row : rows) {
    if (memory_of(*row) > room) return {};
    if (taken + memory_of(*row) > room || groups.back().size() == largest_group_) {
      groups.emplace_back();
      taken = 0;
    }
    groups.back().push_back(row);
    taken += memory_of(*row);
  }
  return groups;
}

double Race::cost_of_round(const Row& reference, const Rows& rows) const {
  double seconds = (entrant(reference).expected_seconds + overhead_) *
                   static_cast<double>(std::max<size_t>(make_groups(reference, rows).size(), 1));
  for (const Row* row : rows) seconds += entrant(*row).expected_seconds + overhead_;
  return 1.05 * seconds;
}

void Race::play_round(Row& reference, Rows rows) {
  for (bool complete = false; !complete;) {
    std::erase_if(rows, [](const Row* row) { return row->disqualified.has_value(); });
    std::shuffle(rows.begin(), rows.end(), random_);
    on_progress_(cat("round ", comparison_.rounds + 1));
    const std::vector<Rows> groups = make_groups(reference, rows);
    if (groups.empty()) {
      fall_back("two copies of the command do not fit in memory");
      continue;
    }
    comparison_.groups = std::max(comparison_.groups, groups.size());
    complete = std::all_of(groups.begin(), groups.end(), [&](const Rows& group) {
      return until_not_suspended(executor_, [&] { return play_group(reference, group); });
    });
  }
  ++comparison_.rounds;
}

// False if the schedule changed, and the round must be played again.
bool Race::play_group(Row& reference, Rows group) {
  const size_t place = random_() % (group.size() + 1);
  group.insert(group.begin() + static_cast<ptrdiff_t>(place), &reference);
  std::vector<Entrant> entrants;
  for (const Row* row : group) entrants.push_back(entrant(*row));
  executor_.begin_round();
  const bool in_lockstep = comparison_.schedule == Schedule::kLockstep;
  std::vector<RunResult> results =
      in_lockstep ? executor_.run_in_lockstep(entrants) : std::vector<RunResult>();
  while (results.size() < entrants.size())
    results.push_back(executor_.run_alone(entrants[results.size()], Watch::kNothing));

  for (size_t index = 0; in_lockstep && index < group.size(); ++index) {
    Row& row = *group[index];
    std::string trouble = results[index].lockstep_obstacle;
    if (trouble.empty() && (!fault_in(row, results[index]).empty() ||
                            (output_differs(row, results[index]) && !row.variant.is_other_command))) {
      const RunResult alone = run_alone(row, Watch::kNothing);
      if (accept(row, alone) &&
          (!fault_in(row, results[index]).empty() || output_differs(row, results[index]))) {
        trouble = "failed or changed its output in lockstep, but not alone";
      }
    }
    if (trouble.empty()) continue;
    fall_back(cat(row.variant.name, " ", trouble));
    return false;
  }
  if (reference.disqualified || !accept(reference, results[place])) return true;
  for (size_t index = 0; index < group.size(); ++index) {
    if (index != place && !group[index]->disqualified) accept(*group[index], results[index]);
    results[index].log.clear();
  }
  for (size_t index = 0; index < group.size(); ++index) {
    Row& row = *group[index];
    if (row.disqualified) continue;
    row.runs.push_back(results[index]);
    if (index != place) row.partners.push_back(results[place]);
    const std::vector<double> times = row.values(kTime);
    row.expected_seconds = median({times.end() - std::min<ptrdiff_t>(std::ssize(times), 5), times.end()});
  }
  return true;
}

// An allocator's purge timers run on while it is stopped, and so does anything that it waits for.
void Race::guard_lockstep(const Rows& rows) {
  const Measure busy{"", false, nullptr,
                     [](const RunResult& run) { return run.use.cpu_seconds() / run.seconds; }};
  for (Row* row : rows) {
    if (comparison_.schedule != Schedule::kLockstep || row->runs.size() != 2 || !row->lone ||
        row->lone->seconds == 0)
      continue;
    const std::vector<double> faults = row->values(kFaults);
    const auto is_bent = [&](const RunResult& lone) {
      return has_extra_faults(std::min(faults[0], faults[1]), lone) ||
             row->typical(busy) > 1.4 * std::max(busy.of(lone), 1.0);
    };
    if (!is_bent(*row->lone) || !is_bent(run_alone(*row, Watch::kNothing))) continue;
    const std::string change = cat("the stops changed ", row->variant.name, "'s page faults or CPU time (",
                                   format_count(row->lone->use.faults()), " faults alone, ",
                                   format_count(mean(faults)), " in lockstep)");
    if (largest_group_ == 1 || rows.size() <= 2) return fall_back(change);
    largest_group_ = largest_group_ == SIZE_MAX && rows.size() > 5 ? 3 : 1;
    comparison_.schedule_reason = cat("in small groups, since ", change);
    return comparison_.forget_runs();
  }
}

void Race::retire_finished(Rows& rows) {
  std::vector<Ratio> ratios;
  double best_low = 1;
  for (const Row* row : rows) {
    ratios.push_back(comparison_.speedup(*row).value_or(Ratio{1, 1e-9, 1e9}));
    if (!row->variant.is_other_command) best_low = std::max(best_low, ratios.back().low);
  }
  Rows remaining;
  for (size_t index = 0; index < rows.size(); ++index) {
    Row& row = *rows[index];
    const Ratio& ratio = ratios[index];
    const bool precise = ratio.half_width() <= comparison_.precision;
    // Stopping as soon as an interval leaves 1 would catch chance results. So a loser must be
    // behind by half its interval again.
    const double slack = std::exp(ratio.half_width());
    const bool clear = ratio.high * slack < 1 || ratio.low / slack > 1;
    row.dropped =
        !precise && clear && ratio.high < best_low && rows.size() > 1 && !row.variant.is_other_command;
    const Verdict verdict = comparison_.verdict(row);
    const bool settled =
        verdict == Verdict::kSame || (precise && clear) || ratio.half_width() <= comparison_.precision / 2;
    if (!row.dropped && !settled) remaining.push_back(&row);
  }
  rows = remaining;
}

void Race::settle(Rows rows, double deadline, size_t least_rounds) {
  const Rows all = rows;
  comparison_.has_fixed_rounds = options_.runs > 0;
  while (comparison_.rounds < (options_.runs > 0 ? options_.runs : kMostRounds)) {
    if (comparison_.rounds == 0) rows = all;
    std::erase_if(rows, [](const Row* row) { return row->disqualified.has_value(); });
    if (rows.empty() && (comparison_.rounds >= least_rounds)) return;
    comparison_.seconds_per_round = cost_of_round(baseline(), rows);
    if (options_.runs == 0 && comparison_.rounds >= least_rounds &&
        elapsed() + comparison_.seconds_per_round > deadline)
      return;
    play_round(baseline(), rows);
    Rows played = rows;
    played.push_back(&baseline());
    guard_lockstep(played);
    if (options_.runs == 0 && comparison_.rounds >= kRoundsBeforeStopping) retire_finished(rows);
  }
}

}  // namespace allocswap
