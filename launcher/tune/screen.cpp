#include "launcher/tune/screen.h"

#include <algorithm>
#include <set>

#include "launcher/measure/recommendation.h"
#include "profiler/analysis/costs.h"

namespace allocswap {
namespace {

// By then a row is known far better than the tolerance asks.
constexpr size_t kMostRoundsOfARow = 40;
// With fewer runs left, a newcomer could not prove itself.
constexpr double kRunsForNewcomers = 8;

Strings modifiers_of(const std::vector<Spec>& specs) {
  Strings all;
  for (const Spec& spec : specs) {
    for (const std::string& modifier : spec.modifiers()) all.push_back(modifier);
  }
  return all;
}

Scoreboard::Expectations expect_of_speed(const Comparison& comparison, const Habits& habits,
                                         Scoreboard::Expectations expected) {
  constexpr double kLockstepNoise = 0.02, kSequentialNoise = 0.06, kPagingNoise = 0.15;
  constexpr double kEffectsWhereFaultsDominate = 8;
  // The share of a run that the kernel may spend on fresh pages.
  const RunResult& run = *comparison.baseline().lone;
  const double paging = std::min(kSecondsPerFreshByte * kPeakMemory.of(run) / run.seconds, 0.5);
  expected.effects =
      habits.large_blocks && run.use.system_seconds > run.use.user_seconds ? kEffectsWhereFaultsDominate : 1;
  expected.noise = std::hypot(comparison.schedule == Schedule::kLockstep ? kLockstepNoise : kSequentialNoise,
                              kPagingNoise * paging);
  expected.huge_page_noise += paging;
  return expected;
}

}  // namespace

Screen::Screen(Comparison& comparison, const SearchSpace& space)
    : comparison_(comparison),
      space_(space),
      goal_(comparison.goal),
      tolerance_(goal_.tolerance()),
      habits_(stock().summary() != nullptr ? habits_of(*stock().summary()) : Habits{}),
      openings_(space.openings(goal_.aim, habits_)),
      speeds_(comparison.metrics[0],
              expect_of_speed(comparison, habits_, {space.own_backend, modifiers_of(openings_)})),
      memories_(kHeldMemory, {space.own_backend, modifiers_of(openings_)}),
      scores_(goal_.aim == Knob::kSpeed ? speeds_ : memories_),
      leader_(&stock()) {}

Row* Screen::find_row(const Spec& spec) const {
  const std::string name = as_run(spec).text();
  const auto found = std::find_if(comparison_.rows.begin(), comparison_.rows.end(),
                                  [&](const Row& row) { return row.variant.name == name; });
  return found != comparison_.rows.end() ? &*found : nullptr;
}

Row& Screen::row_for(const Spec& spec) {
  if (Row* known = find_row(spec)) return *known;
  return comparison_.rows.emplace_back(Row{.variant = {spec.text(), stock().variant.command, spec},
                                           .expected_seconds = leader_->expected_seconds});
}

Row* Screen::first_opening() {
  const auto found = std::find_if(openings_.begin(), openings_.end(),
                                  [&](const Spec& spec) { return find_row(spec) != &stock(); });
  return found != openings_.end() ? &row_for(*found) : nullptr;
}

bool Screen::is_tried(const Spec& spec) const {
  const Row* row = find_row(spec);
  return row != nullptr && (row == &stock() || row->is_disqualified() || !row->runs.empty());
}

size_t Screen::tried() const {
  return std::count_if(comparison_.rows.begin() + 1, comparison_.rows.end(), [&](const Row& row) {
    return row.failure || row.output_differs || scores_.rounds_of(row.variant.spec) > 0;
  });
}

// Each modifier must pay for itself.
Gap Screen::net_gap(const Spec& spec, const Spec& other) const {
  Gap net = scores_.gap(spec, other);
  net.gain = worth_of(net.gain, spec, goal_) - worth_of(0, other, goal_);
  return net;
}

double Screen::gain_over_stock(const Row& row) const { return scores_.gap(row.variant.spec, Spec{}).gain; }

Gap Screen::room_to_slow_down(const Row& row) const {
  if (std::isinf(goal_.max_slowdown)) return {INFINITY};
  Gap room = speeds_.gap(row.variant.spec, Spec{});
  room.gain += std::log1p(goal_.max_slowdown);
  return room;
}

bool Screen::keeps_limits(const Row& row) const {
  return !row.is_disqualified() && !row.runs.empty() && fits_in_memory(row, comparison_) &&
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

std::vector<Spec> Screen::neighbours() const {
  std::vector<Spec> specs = space_.simplifications(leader_->variant.spec);
  const auto add = [&](const std::vector<Spec>& more) {
    specs.insert(specs.end(), more.begin(), more.end());
  };
  // A setting can put another backend ahead, so the best of each gets its steps.
  std::set<std::string> backends;
  add(space_.steps_from(as_searched(leader_->variant.spec), goal_.aim, habits_));
  for (const Row* row : ranking()) {
    const Spec spec = as_searched(row->variant.spec);
    if (backends.insert(spec.backend).second) add(space_.steps_from(spec, goal_.aim, habits_));
  }
  // A spec that crashed or broke a limit may do with a modifier less, or with one that curbs it.
  for (const Row& row : comparison_.rows) {
    if (keeps_limits(row) || !is_tried(row.variant.spec)) continue;
    const Spec spec = as_searched(row.variant.spec);
    const Row* plain = find_row(Spec::of(spec.backend, {}));
    if (plain != nullptr && plain->is_disqualified()) continue;
    const std::vector<Spec> shorter = space_.simplifications(spec);
    const Knob::Aim other_aim = goal_.aim == Knob::kSpeed ? Knob::kMemory : Knob::kSpeed;
    add(shorter.empty() ? space_.steps_from(spec, other_aim, habits_) : shorter);
  }
  return specs;
}

// Those that could plausibly be ahead of the leader, the most hopeful first.
std::vector<Spec> Screen::challengers(double runs_left) const {
  // With time to spare, long shots get their turn too.
  const double errors = std::clamp(1.5 + runs_left / 150, 2.0, 5.0);
  const auto hope_against = [&](const Spec& spec, const Spec& rival) {
    const Gap gap = net_gap(spec, rival);
    return gap.gain + errors * gap.error;
  };
  std::vector<Spec> specs = runs_left >= kRunsForNewcomers ? neighbours() : std::vector<Spec>();
  std::erase_if(specs, [&](const Spec& spec) { return is_tried(spec); });
  for (const Row& row : comparison_.rows) {
    if (!row.is_disqualified() && !row.runs.empty() &&
        scores_.rounds_of(row.variant.spec) < kMostRoundsOfARow && fits_in_memory(row, comparison_) &&
        room_to_slow_down(row).at_best() >= 0)
      specs.push_back(row.variant.spec);
  }
  // While huge pages are in doubt, so is every spec on the other side. Only the best of them should play.
  std::map<bool, const Spec*> best_by_pages;
  for (const Row* row : ranking())
    best_by_pages.emplace(row->variant.spec.huge_pages == true, &row->variant.spec);
  std::multimap<double, Spec, std::greater<>> by_hope;
  for (const Spec& spec : specs) {
    double hope = keeps_limits(*leader_) ? hope_against(spec, leader_->variant.spec) : 1;
    const auto rival = best_by_pages.find(spec.huge_pages == true);
    if (rival != best_by_pages.end() && rival->second->text() != spec.text())
      hope = std::min(hope, hope_against(spec, *rival->second));
    if (hope > tolerance_) by_hope.emplace(hope, spec);
  }
  specs.clear();
  for (const auto& [hope, spec] : by_hope) specs.push_back(spec);
  return specs;
}

// The field narrows as time runs out, so that the last rounds go to the closest calls.
Rows Screen::pick_field(double runs_left) {
  std::vector<Spec> specs = openings_;
  std::erase_if(specs, [&](const Spec& spec) { return is_tried(spec); });
  const bool is_first_round = leader_->runs.empty();
  if (!is_first_round) {
    for (Spec& spec : challengers(runs_left)) specs.push_back(std::move(spec));
  }
  const auto places = static_cast<size_t>(is_first_round ? std::clamp(runs_left * 0.6, 1.0, 12.0)
                                                         : std::clamp(runs_left / 8, 2.0, 5.0));
  Rows field;
  const auto enter = [&](Row& row) {
    if (&row != leader_ && std::find(field.begin(), field.end(), &row) == field.end()) field.push_back(&row);
  };
  for (const Spec& spec : specs) {
    if (field.size() < places) enter(row_for(spec));
  }
  if (room_to_slow_down(*leader_).at_worst() < 0 && scores_.rounds_of(Spec{}) < kMostRoundsOfARow)
    enter(stock());
  return field;
}

// The best row, less each modifier whose gain is in doubt.
void Screen::elect_leader() {
  const Rows rows = ranking();
  leader_ = rows.empty() ? &stock() : rows[0];
  for (const Row* before = nullptr; before != leader_;) {
    before = leader_;
    const std::vector<Spec> shorter = space_.simplifications(leader_->variant.spec);
    const auto as_good = std::find_if(rows.begin(), rows.end(), [&](const Row* row) {
      const auto is_this_row = [&](const Spec& spec) { return as_run(spec).text() == row->variant.name; };
      if (std::none_of(shorter.begin(), shorter.end(), is_this_row)) return false;
      const Gap gap = net_gap(leader_->variant.spec, row->variant.spec);
      return gap.gain < std::min(gap.error / 2, tolerance_);
    });
    if (as_good != rows.end()) leader_ = *as_good;
  }
  for (Row& row : comparison_.rows) row.is_leader = &row == leader_;
}

bool Screen::play_round(Rounds& rounds, double time_left) {
  Rows field = pick_field(time_left / rounds.cost_of_round(*leader_, {}));
  while (!field.empty() && rounds.cost_of_round(*leader_, field) > time_left) field.pop_back();
  if (field.empty()) return false;
  rounds.play(*leader_, field);
  std::erase_if(field, std::mem_fn(&Row::is_disqualified));
  if (!leader_->is_disqualified()) {
    speeds_.record(*leader_, field);
    memories_.record(*leader_, field);
  }
  elect_leader();
  return true;
}

}  // namespace allocswap
