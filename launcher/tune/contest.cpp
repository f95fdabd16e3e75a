#include "launcher/tune/contest.h"

#include <algorithm>
#include <set>

namespace allocswap {
namespace {

constexpr size_t kMostRoundsOfARow = 40;

// Plain glibc is what stock nearly always is.
Spec as_run(const Spec& spec) { return spec.text() == glibc_backend().name ? Spec{} : spec; }
Spec as_searched(const Spec& spec) { return spec.is_stock() ? Spec::of(glibc_backend().name, {}) : spec; }

Strings modifiers_of(const std::vector<Spec>& specs) {
  Strings all;
  for (const Spec& spec : specs) {
    for (const std::string& modifier : spec.modifiers()) all.push_back(modifier);
  }
  return all;
}

Scoreboard::Expectations expect_of_speed(const Comparison& comparison, const Habits& habits,
                                         Strings weighty) {
  // The share of a run that the kernel may spend on fresh pages, at about a nanosecond a byte.
  const RunResult& run = *comparison.rows[0].lone;
  const double paging = std::min(1e-9 * kPeakMemory.of(run) / run.seconds, 0.5);
  return {.weighty_modifiers = std::move(weighty),
          .effects = habits.large_blocks && run.use.system_seconds > run.use.user_seconds ? 8.0 : 1.0,
          .noise = std::hypot(comparison.schedule == Schedule::kLockstep ? 0.02 : 0.06, 0.15 * paging),
          .huge_page_noise = 0.01 + paging};
}

}  // namespace

Contest::Contest(Comparison& comparison, const SearchSpace& space, const Goal& goal)
    : comparison_(comparison),
      space_(space),
      goal_(goal),
      tolerance_(goal.tolerance(comparison.precision)),
      habits_(stock().lone->summary ? habits_of(*stock().lone->summary) : Habits{}),
      openings_(space.openings(goal.aim, habits_)),
      speeds_(comparison.measures[0], expect_of_speed(comparison, habits_, modifiers_of(openings_))),
      memories_(kHeldMemory, {.weighty_modifiers = modifiers_of(openings_),
                              .effects = 10,
                              .noise = 0.03,
                              .huge_page_noise = 0.01}),
      scores_(goal.aim == Knob::kSpeed ? speeds_ : memories_),
      leader_(&stock()) {}

Row* Contest::find_row(const Spec& spec) const {
  const std::string name = as_run(spec).text();
  const auto found = std::find_if(comparison_.rows.begin(), comparison_.rows.end(),
                                  [&](const Row& row) { return row.variant.name == name; });
  return found != comparison_.rows.end() ? &*found : nullptr;
}

Row& Contest::row_for(const Spec& spec) {
  if (Row* known = find_row(spec)) return *known;
  return comparison_.rows.emplace_back(Row{.variant = {spec.text(), stock().variant.command, spec},
                                           .expected_seconds = leader_->expected_seconds});
}

Row* Contest::first_opening() {
  const auto found = std::find_if(openings_.begin(), openings_.end(),
                                  [&](const Spec& spec) { return find_row(spec) != &stock(); });
  return found != openings_.end() ? &row_for(*found) : nullptr;
}

bool Contest::is_tried(const Spec& spec) const {
  const Row* row = find_row(spec);
  return row != nullptr && (row == &stock() || row->disqualified || !row->runs.empty());
}

size_t Contest::tried() const {
  return std::count_if(comparison_.rows.begin() + 1, comparison_.rows.end(), [&](const Row& row) {
    return row.disqualified || scores_.rounds_of(row.variant.spec) > 0;
  });
}

// Each modifier must pay for itself.
Gap Contest::net_gap(const Spec& spec, const Spec& other) const {
  Gap net = scores_.gap(spec, other);
  net.gain -=
      tolerance_ * (static_cast<double>(spec.complexity()) - static_cast<double>(other.complexity())) / 2;
  return net;
}

double Contest::gain_over_stock(const Row& row) const { return scores_.gap(row.variant.spec, Spec{}).gain; }

Gap Contest::room_to_slow_down(const Row& row) const {
  if (std::isinf(goal_.max_slowdown)) return {INFINITY};
  Gap room = speeds_.gap(row.variant.spec, Spec{});
  room.gain += std::log1p(goal_.max_slowdown);
  return room;
}

bool Contest::fits_in_memory(const Row& row) const {
  const double limit = goal_.memory_limit(stock());
  // Stock's own spread must not put it over a limit that is measured from it.
  if (&row == &stock()) return row.typical(kPeakMemory) <= limit;
  return std::all_of(row.runs.begin(), row.runs.end(),
                     [&](const RunResult& run) { return kPeakMemory.of(run) <= limit; });
}

bool Contest::keeps_limits(const Row& row) const {
  return !row.disqualified && !row.runs.empty() && fits_in_memory(row) && room_to_slow_down(row).gain >= 0;
}

Race::Rows Contest::ranking() const {
  std::multimap<double, Row*, std::greater<>> by_worth;
  for (Row& row : comparison_.rows) {
    if (keeps_limits(row)) by_worth.emplace(net_gap(row.variant.spec, Spec{}).gain, &row);
  }
  Race::Rows rows;
  for (const auto& [worth, row] : by_worth) rows.push_back(row);
  return rows;
}

std::vector<Spec> Contest::neighbours() const {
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
    if (plain != nullptr && plain->disqualified) continue;
    const std::vector<Spec> shorter = space_.simplifications(spec);
    const Knob::Aim other_aim = goal_.aim == Knob::kSpeed ? Knob::kMemory : Knob::kSpeed;
    add(shorter.empty() ? space_.steps_from(spec, other_aim, habits_) : shorter);
  }
  return specs;
}

// Those that could plausibly be ahead of the leader, the most hopeful first.
std::vector<Spec> Contest::challengers(double runs_left) const {
  // With time to spare, long shots get their turn too. With none, a newcomer could not prove itself.
  const double errors = std::clamp(1.5 + runs_left / 150, 2.0, 5.0);
  const auto hope_against = [&](const Spec& spec, const Spec& rival) {
    const Gap gap = net_gap(spec, rival);
    return gap.gain + errors * gap.error;
  };
  std::vector<Spec> specs = runs_left >= 8 ? neighbours() : std::vector<Spec>();
  std::erase_if(specs, [&](const Spec& spec) { return is_tried(spec); });
  for (const Row& row : comparison_.rows) {
    if (!row.disqualified && !row.runs.empty() && scores_.rounds_of(row.variant.spec) < kMostRoundsOfARow &&
        fits_in_memory(row) && room_to_slow_down(row).at_best() >= 0)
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
Race::Rows Contest::pick_field(double runs_left) {
  std::vector<Spec> specs = openings_;
  std::erase_if(specs, [&](const Spec& spec) { return is_tried(spec); });
  const bool is_first_round = leader_->runs.empty();
  if (!is_first_round) {
    for (Spec& spec : challengers(runs_left)) specs.push_back(std::move(spec));
  }
  const auto places = static_cast<size_t>(is_first_round ? std::clamp(runs_left * 0.6, 1.0, 12.0)
                                                         : std::clamp(runs_left / 8, 2.0, 5.0));
  Race::Rows field;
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
void Contest::elect_leader() {
  const Race::Rows rows = ranking();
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
}

bool Contest::play_round(Race& race, double deadline) {
  const double time_left = deadline - race.elapsed();
  Race::Rows field = pick_field(time_left / race.cost_of_round(*leader_, {}));
  while (!field.empty() && race.cost_of_round(*leader_, field) > time_left) field.pop_back();
  if (field.empty()) return false;
  race.play_round(*leader_, field);
  std::erase_if(field, [](const Row* row) { return row->disqualified.has_value(); });
  if (!leader_->disqualified) {
    speeds_.record(*leader_, field);
    memories_.record(*leader_, field);
  }
  elect_leader();
  return true;
}

}  // namespace allocswap
