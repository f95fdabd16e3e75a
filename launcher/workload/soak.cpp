// Servers that stay under load together for a long time, to show where their memory settles.
#include <algorithm>

#include "launcher/workload/side_by_side.h"
#include "support/error.h"

namespace allocswap {
namespace {

using namespace parameters;

class SoakWorkload : public SideBySideWorkload {
 public:
  explicit SoakWorkload(const WorkloadMeans& means) : SideBySideWorkload(means, true) {}

 private:
  [[nodiscard]] Traits traits() const override {
    Traits traits = SideBySideWorkload::traits();
    traits.memory = kMemoryLevel;
    traits.seats = kServersInASoak;
    return traits;
  }

  // A budget that has room for more soaks gets them, since each start has its own luck. A search needs one to
  // choose and one to confirm.
  [[nodiscard]] Plan make_plan() const override {
    const Method& method = comparison_.method;
    const bool is_search = comparison_.is_search;
    const Row& baseline = comparison_.baseline();
    const double each = runner_.cost_of_lone_run(baseline);
    const size_t rivals = is_search ? kServersInASoak : comparison_.rows.size() - 1;
    const double soak =
        kSlackOfAPlan * (cost_of_round(baseline, Rows(rivals, &baseline)) +
                         (comparison_.first_run->load.mean_latency > 0
                              ? static_cast<double>(rivals + 1) * comparison_.first_run->seconds
                              : 0));
    const double spoken_for = method.budget - time_left() + each;
    const bool keeps_budget = method.budget_was_given && (method.runs == 0 || is_search);
    const size_t runs = method.runs > 0 ? method.runs
                        : keeps_budget && !is_search
                            ? static_cast<size_t>(std::max((method.budget - spoken_for) / soak, 1.0))
                            : 1;
    const double least = spoken_for + soak * static_cast<double>(runs + (is_search ? 1 : 0));
    if (keeps_budget && least > method.budget)
      fail("with these soaks, a budget of ", format_duration(method.budget), " is too small; give --budget ",
           format_fixed(std::ceil(least), 0), "s or more, or a shorter --soak");
    const double budget = keeps_budget ? method.budget
                          : is_search  ? std::max(method.budget, least + (kSoaksOfASearch - 2) * soak)
                                       : least;
    return {.seconds_per_run = each,
            .seconds_per_round = soak,
            .least_useful_seconds = least,
            .seconds = is_search ? budget : least,
            .budget = budget,
            .runs = runs};
  }

  [[nodiscard]] ScheduleChanged choose_schedule(const Row& /*row*/, const RunResult& /*plain*/,
                                                const RunResult* /*traced*/) const override {
    return {{ScheduleReason::kSoak}};
  }

  // Loads that run at once crowd each other out, which hides a fight over an allocator's locks.
  [[nodiscard]] LoadPlan plan_loads() const override {
    const bool is_sliced =
        comparison_.first_run && !needs_whole_loads() && comparison_.method.schedule != Schedule::kSequential;
    return {.warmups = comparison_.method.warmup,
            .slice = is_sliced ? length_of_slice(kLongestSliceOfASoak) : 0,
            .soak = request_.soak};
  }

  // One soak after another would take many times as long.
  std::optional<ScheduleChanged> find_trouble(const Row& row, const RunResult& run,
                                              const Rows& round) override {
    if (SideBySideWorkload::find_trouble(row, run, round))
      fail("a server starts alone, but not beside the others; give each its own {port} and {dir}\n", run.log);
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Workload> make_soak(const WorkloadMeans& means) {
  return means.request.soak > 0 ? std::make_unique<SoakWorkload>(means) : nullptr;
}

}  // namespace allocswap
