#include "launcher/measure/screen.h"

#include <algorithm>

#include "launcher/measure/recommendation.h"
#include "profiler/analysis/costs.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// By then a row is known far better than the tolerance asks.
constexpr size_t kMostRoundsOfARow = 40;
// With fewer runs left, a newcomer could not prove itself.
constexpr double kRunsForNewcomers = 8;

Scoreboard::Expectations expect_of_memory(const Field& field) {
  Scoreboard::Expectations expected;
  for (const Spec& spec : field.openings) {
    for (const std::string& modifier : spec.modifiers()) expected.weighty_modifiers.push_back(modifier);
  }
  return expected;
}

Scoreboard::Expectations expect_of_speed(const Comparison& comparison, const Field& field) {
  constexpr double kLockstepNoise = 0.02, kSequentialNoise = 0.06, kPagingNoise = 0.15,
                   kSwingOfHugePages = 0.75;
  constexpr double kEffectsWhereFaultsDominate = 8;
  Scoreboard::Expectations expected = expect_of_memory(field);
  expected.weighty_modifiers.emplace_back("direct");  // A search may add it after the openings.
  // The share of a run that the kernel may spend on fresh pages.
  const RunResult& run = *comparison.first_run;
  const double paging = comparison.is_side_by_side()
                            ? 0
                            : std::min(kSecondsPerFreshByte * kPeakMemory.of(run) / run.seconds, 0.5);
  expected.effects = habits_of(comparison).large_blocks && run.use.system_seconds > run.use.user_seconds
                         ? kEffectsWhereFaultsDominate
                         : 1;
  expected.noise = std::hypot(comparison.schedule == Schedule::kLockstep ? kLockstepNoise : kSequentialNoise,
                              kPagingNoise * paging);
  expected.huge_page_noise += kSwingOfHugePages * paging;
  return expected;
}

bool is_one_modifier_short_of(const Spec& spec, const Spec& longer) {
  const Strings own = spec.modifiers();
  const Strings more = longer.modifiers();
  return spec.backend == longer.backend && own.size() + 1 == more.size() &&
         std::all_of(own.begin(), own.end(),
                     [&](const std::string& modifier) { return contains(more, modifier); });
}

}  // namespace

Habits habits_of(const Comparison& comparison) {
  if (comparison.baseline().summary() == nullptr) return {};
  const RunSummary& summary = *comparison.baseline().summary();
  // Large blocks and frequent calls matter from where they could cost a percent of the time.
  constexpr size_t kLargeBlock = 256 * kKiB;
  constexpr double kFrequentCalls = 2e5;
  const Counts counts = total_counts(summary.processes);
  double large_bytes = 0;  // At least: each size class is counted at its lower edge.
  for (size_t index = recording::size_class(kLargeBlock); index < counts.sizes.size(); ++index) {
    large_bytes += static_cast<double>(counts.sizes[index]) * static_cast<double>(uint64_t{4} << index);
  }
  return {.threaded = std::any_of(summary.processes.begin(), summary.processes.end(),
                                  [](const auto& process) { return process.threads > 1; }),
          .large_blocks = large_bytes > static_cast<double>(counts.allocated_bytes()) / 4,
          .frequent_calls =
              static_cast<double>(counts.allocations()) > kFrequentCalls * summary.use.cpu_seconds()};
}

Screen::Screen(Comparison& comparison, Rounds& rounds, const Field& field)
    : comparison_(comparison),
      rounds_(rounds),
      field_(field),
      speeds_(comparison, comparison.metrics[0], expect_of_speed(comparison, field)),
      memories_(comparison, comparison.memory_metric(), expect_of_memory(field)) {}

Row* Screen::find_row(const Spec& spec) const {
  const std::string name = spec.text();
  const auto found = std::find_if(comparison_.rows.begin(), comparison_.rows.end(), [&](const Row& row) {
    return row.variant.name == name && !row.variant.is_other_command;
  });
  return found != comparison_.rows.end() ? &*found : nullptr;
}

Row& Screen::row_for(const Spec& spec) {
  if (Row* known = find_row(spec)) return *known;
  Row& row = comparison_.rows.emplace_back(Row{.variant = {spec.text(), stock().variant.command, spec},
                                               .expected_seconds = leader_->expected_seconds});
  rounds_.admit(row);
  return row;
}

bool Screen::is_tried(const Spec& spec) const {
  const Row* row = find_row(spec);
  return row != nullptr && (row == &stock() || row->is_disqualified() || !row->runs.empty());
}

Gap Screen::net_gap(const Spec& spec, const Spec& other) const {
  const auto price_of = [&](const Spec& which) {
    const Row* row = goal_.weighs_memory ? find_row(which) : nullptr;
    return price_of_length(which, goal_) + (row != nullptr ? price_of_memory(*row, comparison_) : 0);
  };
  Gap net = scores_.gap(spec, other);
  net.gain -= price_of(spec) - price_of(other);
  return net;
}

double Screen::gain_over_stock(const Row& row) const { return scores_.gap(row.variant.spec, Spec{}).gain; }

Forecast Screen::forecast(const Row& row) const {
  const Gap gap = scores_.gap(row.variant.spec, Spec{});
  return {std::max(gap.gain, net_gap(row.variant.spec, Spec{}).gain), gap.error,
          scores_.noise_between(row.variant.spec, Spec{})};
}

double Screen::rounds_to_confirm(const Row& row) const {
  // A larger gain is proven sooner, but its interval should still come down to about 4% either way.
  constexpr double kLargestUsefulGain = 0.065, kFewestRounds = 5;
  const auto [gain, error, noise] = forecast(row);
  if (gain <= goal_.least_gain()) return INFINITY;
  return std::max(kFewestRounds,
                  rounds_to_show(std::min(gain, std::max(kLargestUsefulGain, gain / 4)), noise));
}

Gap Screen::room_to_slow_down(const Row& row) const {
  if (std::isinf(goal_.max_slowdown)) return {INFINITY};
  Gap room = speeds_.gap(row.variant.spec, Spec{});
  room.gain += std::log1p(goal_.max_slowdown);
  return room;
}

bool Screen::keeps_limits(const Row& row) const {
  return !row.is_disqualified() && !row.variant.is_other_command && !row.is_out &&
         scores_.rounds_of(row.variant.spec) > 0 && fits_in_memory(row, comparison_) &&
         room_to_slow_down(row).gain >= 0;
}

Rows Screen::ranking() const {
  std::multimap<double, Row*, std::greater<>> by_worth;
  for (Row& row : comparison_.rows) {
    if (keeps_limits(row)) by_worth.emplace(net_gap(row.variant.spec, Spec{}).gain, &row);
  }
  Rows rows;
  for (const auto& [worth, row] : by_worth) rows.push_back(row);
  return rows;
}

// Those that could plausibly be ahead of the leader, the most hopeful first.
std::vector<Spec> Screen::challengers(double runs_left) const {
  // With time to spare, long shots get their turn too.
  const double errors = std::clamp(1.5 + runs_left / 150, 2.0, 5.0);
  const auto hope_against = [&](const Spec& spec, const Spec& rival) {
    const Gap gap = net_gap(spec, rival);
    return gap.gain + errors * gap.error;
  };
  std::vector<Spec> specs =
      field_.is_search() && runs_left >= kRunsForNewcomers ? field_.neighbours(*this) : std::vector<Spec>();
  std::erase_if(specs, [&](const Spec& spec) { return is_tried(spec); });
  for (const Row& row : comparison_.rows) {
    if (row.is_choice() && scores_.rounds_of(row.variant.spec) < kMostRoundsOfARow &&
        fits_in_memory(row, comparison_) && room_to_slow_down(row).at_best() >= 0)
      specs.push_back(row.variant.spec);
  }
  // While huge pages are in doubt, so is every spec on the other side. Only the best of them should play.
  std::map<bool, const Spec*> best_by_pages;
  for (const Row* row : ranking())
    best_by_pages.emplace(comparison_.changes_pages(row->variant.spec), &row->variant.spec);
  std::multimap<double, Spec, std::greater<>> by_hope;
  for (const Spec& spec : specs) {
    double hope = keeps_limits(*leader_) ? hope_against(spec, leader_->variant.spec) : 1;
    const auto rival = best_by_pages.find(comparison_.changes_pages(spec));
    if (rival != best_by_pages.end() && rival->second->text() != spec.text())
      hope = std::min(hope, hope_against(spec, *rival->second));
    if (hope > goal_.tolerance()) by_hope.emplace(hope, spec);
  }
  specs.clear();
  for (const auto& [hope, spec] : by_hope) specs.push_back(spec);
  return specs;
}

// Beside the leader. The field narrows as time runs out, so that the last rounds go to the closest calls.
Rows Screen::pick_rows(double runs_left) {
  std::vector<Spec> specs = field_.openings;
  // A row of the table needs two rounds for an interval, and gets them if that leaves time for the close
  // calls.
  const auto size = static_cast<double>(specs.size() + 1);
  const bool all_play = !field_.is_search() && comparison_.rounds < 2 && runs_left >= 1.5 * size;
  std::erase_if(specs, [&](const Spec& spec) {
    return is_tried(spec) && (!all_play || find_row(spec)->is_disqualified());
  });
  const bool is_first_round = comparison_.rounds == 0;
  for (Spec& spec : is_first_round ? std::vector<Spec>() : challengers(runs_left))
    specs.push_back(std::move(spec));
  const double places = all_play || (is_first_round && !field_.is_search()) ? size
                        : comparison_.is_soak()                             ? kServersInASoak
                        : is_first_round ? std::clamp(runs_left * 0.6, 1.0, 12.0)
                                         : std::clamp(runs_left / 8, 2.0, 5.0);
  Rows rows;
  const auto enter = [&](Row& row) {
    if (&row != leader_ && !row.is_disqualified() && std::find(rows.begin(), rows.end(), &row) == rows.end())
      rows.push_back(&row);
  };
  for (const Spec& spec : specs) {
    if (rows.size() < static_cast<size_t>(places)) enter(row_for(spec));
  }
  if (room_to_slow_down(*leader_).at_worst() < 0 && scores_.rounds_of(Spec{}) < kMostRoundsOfARow)
    enter(stock());
  return rows;
}

// The best row, less each modifier whose gain is in doubt.
void Screen::elect_leader() {
  const Rows rows = ranking();
  leader_ = rows.empty() ? &stock() : rows[0];
  for (const Row* before = nullptr; before != leader_;) {
    before = leader_;
    const auto as_good = std::find_if(rows.begin(), rows.end(), [&](const Row* row) {
      const Spec& spec = row->variant.spec;
      if (!is_one_modifier_short_of(row == &stock() ? Spec::of(comparison_.own_backend, {}) : spec,
                                    leader_->variant.spec))
        return false;
      const Gap gap = net_gap(leader_->variant.spec, spec);
      return gap.gain < std::min(gap.error / 2, goal_.tolerance());
    });
    if (as_good != rows.end()) leader_ = *as_good;
  }
  for (Row& row : comparison_.rows) row.is_leader = &row == leader_;
}

void Screen::learn(const Row& reference, Rows rows) {
  std::erase_if(rows, [](const Row* row) { return !row->is_choice(); });
  if (reference.is_choice()) {
    speeds_.record(reference, rows);
    if (goal_.aim == Knob::kMemory) memories_.record(reference, rows);
  }
  elect_leader();
}

// A search need not spend a run on stock in each round. A table must, for its ratios.
bool Screen::play_round(double seconds) {
  Row& reference = field_.is_search() ? *leader_ : stock();
  Rows rows = pick_rows(seconds / rounds_.runner.cost_of(*leader_));
  if (!field_.is_search()) {
    std::erase(rows, &stock());
    if (leader_ != &stock()) rows.insert(rows.begin(), leader_);
  }
  while (!rows.empty() && rounds_.cost_of_round(reference, rows) > seconds) rows.pop_back();
  // One spec against stock is a duel, whose rounds could count.
  if (rows.size() < (field_.is_search() ? 1 : 2)) return false;
  rounds_.play(reference, rows);
  learn(reference, rows);
  return true;
}

}  // namespace allocswap
