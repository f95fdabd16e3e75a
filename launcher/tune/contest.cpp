#include "launcher/tune/contest.h"

#include <algorithm>

namespace allocswap {
namespace {

constexpr double kHopeOfAStep = 0.06;
constexpr double kHopeOfAnOpening = 100;  // Before all else.
constexpr size_t kMostRoundsOfARow = 40;
constexpr double kAmpleRuns = 150;

// Plain glibc is what stock nearly always is.
std::string row_name_for(const Spec& spec) {
  return spec.text() == glibc_backend().name ? std::string(Spec::kStock) : spec.text();
}

Spec as_searched(const Row& row) {
  return row.variant.spec.is_stock() ? Spec::of(glibc_backend().name, {}) : row.variant.spec;
}

}  // namespace

Contest::Contest(Comparison& comparison, const SearchSpace& space, const Goal& goal, const Habits& habits)
    : comparison_(comparison),
      space_(space),
      goal_(goal),
      habits_(habits),
      tolerance_(goal.tolerance(comparison.precision)),
      openings_(space.openings(goal.aim, habits)),
      scoreboard_(comparison),
      leader_(&stock()) {}

Row* Contest::find_row(const Spec& spec) const {
  const std::string name = row_name_for(spec);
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

bool Contest::has_played(const Row& row) const { return !row.disqualified && scoreboard_.rounds_of(row) > 0; }

bool Contest::is_tried(const Spec& spec) const {
  const Row* row = find_row(spec);
  return row != nullptr && (row == &stock() || row->disqualified || has_played(*row));
}

size_t Contest::tried() const {
  return std::count_if(comparison_.rows.begin() + 1, comparison_.rows.end(),
                       [&](const Row& row) { return is_tried(row.variant.spec); });
}

Gap Contest::gap(const Row& row, const Row& other) const {
  return goal_.aim == Knob::kSpeed ? scoreboard_.speed_gap(row, other) : scoreboard_.memory_gap(row, other);
}

// Each modifier must pay for itself.
Gap Contest::net_gap(const Row& row, const Row& other) const {
  const auto price = [&](const Row& priced) {
    return tolerance_ * static_cast<double>(priced.variant.spec.complexity()) / 2;
  };
  Gap net = gap(row, other);
  net.gain -= price(row) - price(other);
  return net;
}

double Contest::gain_over_stock(const Row& row) const {
  if (!has_played(row)) return 0;
  return goal_.aim == Knob::kSpeed ? scoreboard_.speed_over_stock(row) : gap(row, stock()).gain;
}

Gap Contest::room_to_slow_down(const Row& row) const {
  if (std::isinf(goal_.max_slowdown) || &row == &stock()) return {INFINITY, 0};
  Gap room = scoreboard_.speed_gap(row, stock());
  room.gain += std::log1p(goal_.max_slowdown);
  return room;
}

bool Contest::keeps_limits(const Row& row) const {
  return has_played(row) && scoreboard_.peak_bytes(row) <= goal_.memory_limit(stock()) &&
         room_to_slow_down(row).gain >= 0;
}

std::vector<const Row*> Contest::ranking() const {
  std::vector<const Row*> rows;
  for (const Row& row : comparison_.rows) {
    if (&row != &stock() && keeps_limits(row)) rows.push_back(&row);
  }
  std::stable_sort(rows.begin(), rows.end(), [&](const Row* left, const Row* right) {
    return gain_over_stock(*left) > gain_over_stock(*right);
  });
  return rows;
}

// A row can be no further ahead of the leader than it is ahead of any row that trails the leader.
double Contest::hope_of(const Row& row) const {
  if (scoreboard_.peak_bytes(row) > goal_.memory_limit(stock()) || room_to_slow_down(row).at_best() < 0)
    return -INFINITY;
  double hope = 1;
  for (const Row& other : comparison_.rows) {
    if (&other == &row || !keeps_limits(other)) continue;
    const double trails = &other == leader_ ? 0 : std::min(net_gap(other, *leader_).at_best(), 0.0);
    hope = std::min(hope, net_gap(row, other).at_best() + trails);
  }
  return hope;
}

std::vector<const Row*> Contest::best_of_each_backend() const {
  std::map<std::string, const Row*> best{{as_searched(*leader_).backend, leader_}};
  std::vector<const Row*> rows{leader_};
  for (const Row* row : ranking()) {
    if (best.emplace(row->variant.spec.backend, row).second) rows.push_back(row);
  }
  return rows;
}

std::vector<Contest::Prospect> Contest::untried_prospects(double runs_left) const {
  std::vector<Prospect> prospects;
  const auto add = [&](const std::vector<Spec>& specs, double hope) {
    for (const Spec& spec : specs) {
      if (!is_tried(spec)) prospects.push_back({spec, hope + tolerance_});
    }
  };
  add(openings_, kHopeOfAnOpening);
  if (!has_played(*leader_)) return prospects;
  add(space_.simplifications(as_searched(*leader_)), kHopeOfAStep);
  // A setting can put another backend ahead. Those far behind get their turn only if there is time to spare.
  for (const Row* row : best_of_each_backend()) {
    const double behind = std::max(gain_over_stock(*leader_) - gain_over_stock(*row), 0.0);
    const double reach = goal_.aim == Knob::kSpeed ? kHopeOfAStep : 1;
    add(space_.steps_from(as_searched(*row), goal_.aim, habits_),
        std::max((row == leader_ ? reach : reach / 2) - behind, runs_left > kAmpleRuns ? 0.001 : 0));
  }
  // A spec that crashed, or that is good but breaks a limit, may do with a modifier less or one that curbs
  // it.
  for (const Row& row : comparison_.rows) {
    const Spec& spec = row.variant.spec;
    if (row.disqualified && row.disqualified != Verdict::kNotSwapped) {
      const Row* plain = find_row(Spec::of(spec.backend, {}));
      if (plain == nullptr || !plain->disqualified) add(space_.simplifications(spec), kHopeOfAStep / 2);
    } else if (has_played(row) && !keeps_limits(row)) {
      const std::vector<Spec> shorter = space_.simplifications(as_searched(row));
      const Knob::Aim other_aim = goal_.aim == Knob::kSpeed ? Knob::kMemory : Knob::kSpeed;
      add(shorter.empty() ? space_.steps_from(as_searched(row), other_aim, habits_) : shorter,
          keeps_limits(*leader_) ? std::min(gain_over_stock(row) - gain_over_stock(*leader_), kHopeOfAStep)
                                 : kHopeOfAStep);
    }
  }
  return prospects;
}

// The field narrows as time runs out, so that the last rounds go to the closest calls.
Contest::Rows Contest::pick_field(double runs_left) {
  const bool is_first_round = !has_played(*leader_);
  const auto places = static_cast<size_t>(is_first_round ? std::clamp(runs_left * 0.6, 1.0, 12.0)
                                                         : std::clamp(runs_left / 6, 1.0, 7.0));
  // A newcomer needs a few rounds before it can be believed.
  std::vector<Prospect> prospects =
      is_first_round || runs_left >= 10 ? untried_prospects(runs_left) : std::vector<Prospect>();
  for (const Row& row : comparison_.rows) {
    if (&row != leader_ && has_played(row) && has_played(*leader_) &&
        gap(row, *leader_).rounds < kMostRoundsOfARow)
      prospects.push_back({row.variant.spec, hope_of(row)});
  }
  std::stable_sort(prospects.begin(), prospects.end(),
                   [](const Prospect& left, const Prospect& right) { return left.hope > right.hope; });
  Rows field;
  const auto enter = [&](Row& row) {
    if (&row != leader_ && std::find(field.begin(), field.end(), &row) == field.end()) field.push_back(&row);
  };
  for (const Prospect& prospect : prospects) {
    if (field.size() < places && prospect.hope > tolerance_) enter(row_for(prospect.spec));
  }
  const bool leader_may_be_too_slow = !is_first_round && room_to_slow_down(*leader_).at_worst() < 0 &&
                                      scoreboard_.rounds_of(*leader_) < kMostRoundsOfARow;
  if (!std::isinf(goal_.max_slowdown) && (!field.empty() || leader_may_be_too_slow)) enter(stock());
  return field;
}

// Above 0, `row` should lead. The doubt counts against the longer spec, and else against the challenger.
double Contest::claim_to_lead(const Row& row) const {
  if (&row == leader_ || !keeps_limits(row)) return -INFINITY;
  if (!keeps_limits(*leader_)) return 1;
  const Gap net = net_gap(row, *leader_);
  if (net.rounds < 2 && net.at_worst() < 0) return -INFINITY;
  const double doubt = std::min(net.error / 2, 2 * tolerance_);
  return net.gain + (row.variant.spec.complexity() < leader_->variant.spec.complexity() ? doubt : -doubt);
}

void Contest::elect_leader() {
  if (!keeps_limits(*leader_)) leader_ = &stock();
  // Gaps come from different rounds, and so can form a circle.
  for (size_t changes = 0; changes < comparison_.rows.size(); ++changes) {
    Row* challenger = nullptr;
    double best_claim = 0;
    for (Row& row : comparison_.rows) {
      if (const double claim = claim_to_lead(row); claim > best_claim) {
        challenger = &row;
        best_claim = claim;
      }
    }
    if (challenger == nullptr) return;
    leader_ = challenger;
  }
}

bool Contest::play_round(Race& race, double deadline) {
  const double time_left = deadline - race.elapsed();
  Rows field = pick_field(time_left / race.cost_of_round(*leader_, {}));
  // Stock, if it must play, comes last; it is the rows before it that give way.
  while (field.size() > 1 && race.cost_of_round(*leader_, field) > time_left)
    field.erase(field.end() - (field.back() == &stock() ? 2 : 1));
  if (field.empty() || race.cost_of_round(*leader_, field) > time_left) return false;
  race.play_round(*leader_, field);
  scoreboard_.record(*leader_, field);
  elect_leader();
  return true;
}

}  // namespace allocswap
