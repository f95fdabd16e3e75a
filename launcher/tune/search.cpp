#include "launcher/tune/search.h"

#include <algorithm>
#include <set>

#include "launcher/measure/expectations.h"
#include "launcher/measure/rest.h"
#include "profiler/analysis/costs.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// The allocator that the program has, with no modifier, is stock.
std::vector<Spec> as_run(std::vector<Spec> specs, const Comparison& comparison) {
  for (Spec& spec : specs) spec = spec.text() == comparison.traits.own_backend ? Spec{} : spec;
  return specs;
}

std::vector<Spec> neighbours(const Comparison& comparison, const Standings& standings, SearchSpace space,
                             const AllocationPattern& pattern) {
  space.direct |= space.may_add_direct && !comparison.plt.is_cold();
  space.may_widen_direct = comparison.plt.is_hot();
  const Knob::Aim aim = comparison.goal.aim;
  std::vector<Spec> specs = space.simplifications(standings.leader().variant.spec);
  const auto add = [&](const std::vector<Spec>& more) {
    specs.insert(specs.end(), more.begin(), more.end());
  };
  // A setting can put another backend ahead, so the best of each gets its steps.
  std::set<std::string> backends;
  add(space.steps_from(comparison.as_searched(standings.leader()), aim, pattern));
  for (const Row* row : standings.contenders()) {
    const Spec spec = comparison.as_searched(*row);
    if (backends.insert(spec.backend).second) add(space.steps_from(spec, aim, pattern));
  }
  // A spec that crashed or broke a limit may do with a modifier less, or with one that curbs it.
  for (const Row& row : comparison.rows) {
    if (standings.is_contender(row) || !comparison.is_tried(row.variant.spec)) continue;
    const Spec spec = comparison.as_searched(row);
    const Row* plain = comparison.find_row(Spec::of(spec.backend, {}));
    if (plain != nullptr && plain->is_disqualified()) continue;
    const std::vector<Spec> shorter = space.simplifications(spec);
    add(shorter.empty() ? space.steps_from(spec, aim == Knob::kSpeed ? Knob::kMemory : Knob::kSpeed, pattern)
                        : shorter);
  }
  return as_run(specs, comparison);
}

// The runner-up, and what a user may prefer to the leader: the best row that gives up some of the goal for
// much of the other thing, and the best that needs no library.
Rows alternatives(const Comparison& comparison, const Standings& standings) {
  constexpr double kMuchLessMemory = 0.85, kLeastSaving = 8.0 * kMiB, kMuchFaster = 0.05;
  const Row& leader = standings.leader();
  Rows ranking = standings.contenders();
  std::erase_if(ranking, [&](const Row* row) { return row == &leader || comparison.is_baseline(*row); });
  Rows rows;
  const auto add_best = [&](auto condition) {
    const auto found = std::find_if(ranking.begin(), ranking.end(), condition);
    if (found != ranking.end() && std::find(rows.begin(), rows.end(), *found) == rows.end())
      rows.push_back(*found);
  };
  // Only a spec without +direct can be deployed with no launcher.
  add_best(
      [&](const Row* row) { return !leader.variant.spec.is_direct() || !row->variant.spec.is_direct(); });
  // A user would have tried the usual settings anyway, so the search must not end behind them.
  if (!leader.variant.spec.is_usual()) add_best([&](const Row* row) { return row->variant.spec.is_usual(); });
  // The leader may yet lose after a rest.
  if (needs_rest(leader, comparison)) add_best([&](const Row* row) { return !needs_rest(*row, comparison); });
  std::erase_if(ranking,
                [&](const Row* row) { return standings.gain(*row) < 4 * comparison.goal.tolerance(); });
  const auto is_much_faster = [&](const Row* row, const Row& other) {
    return comparison.speeds.gap(row->variant.spec, other.variant.spec).gain > kMuchFaster;
  };
  add_best([&](const Row* row) {
    return comparison.goal.aim == Knob::kSpeed
               ? row->typical(kPeakMemory) < kMuchLessMemory * leader.typical(kPeakMemory) - kLeastSaving
               : is_much_faster(row, leader);
  });
  // A soak has room for more, and the leanest often prove too slow. So each step up in speed comes along.
  const Row* fastest = &leader;
  for (const Row* row : ranking) {
    if (!is_much_faster(row, *fastest) || rows.size() >= comparison.traits.seats / 2) continue;
    fastest = row;
    add_best([&](const Row* other) { return other == row; });
  }
  const auto is_glibc = [](const Row* row) { return row->variant.spec.backend == glibc_backend().name; };
  if (!is_glibc(&leader)) add_best(is_glibc);
  return rows;
}

// A server's heap has stopped growing when it is timed, and its load needs the other cores.
bool may_gain_by_prefault(const Comparison& comparison, double processors) {
  constexpr double kLeastHeap = 32.0 * kMiB, kLeastShareOfTime = 0.02, kHelpersShare = 0.75;
  const RunResult& run = *comparison.first_run;
  const double peak = kPeakMemory.of(run);
  return comparison.traits.is_timed_whole && peak >= kLeastHeap &&
         kSecondsPerFreshByte * peak >= kLeastShareOfTime * run.seconds &&
         std::max(run.use.cpu_seconds() / run.seconds, 1.0) + kHelpersShare <= processors;
}

}  // namespace

Candidates search_candidates(Log& log, Workload& workload, SearchSpace space) {
  const Comparison& comparison = log.comparison();
  std::erase_if(space.backends, [&](const SearchSpace::Backend& backend) {
    return enter(log, workload, backend.start).is_disqualified();
  });
  if (comparison.turns_huge_pages_off()) space.huge_page_mode = "never";
  space.prefault = !comparison.turns_huge_pages_off() && may_gain_by_prefault(comparison, space.processors);
  const AllocationPattern pattern = allocation_pattern_of(comparison);
  return {as_run(space.openings(comparison.goal.aim, pattern), comparison),
          [space, pattern](const Comparison& so_far, const Standings& standings) {
            return neighbours(so_far, standings, space, pattern);
          },
          alternatives};
}

}  // namespace allocswap
