// What each event does to the comparison.
#include "launcher/measure/log.h"

#include <algorithm>

#include "launcher/measure/expectations.h"
#include "launcher/measure/limits.h"
#include "launcher/measure/memory_trend.h"
#include "launcher/measure/standings.h"

namespace allocswap {
namespace {

using namespace parameters;

void forget_runs(Comparison& comparison) {
  for (Row& row : comparison.rows) {
    row.runs.clear();
    row.partners.clear();
    row.counted_from = row.rising_runs = 0;
    row.is_retired = row.dropped = false;
  }
  comparison.rounds = comparison.duel_rounds = comparison.earlier_rounds = 0;
  comparison.groups = 1;
}

void start_models(Comparison& comparison) {
  comparison.speeds = Model(expect_of_speed(comparison));
  comparison.memories = Model(expect_of_memory(comparison));
}

void take_in(Comparison& comparison, const Entered& entry) {
  comparison.rows.push_back(
      {.id = comparison.rows.size(), .variant = entry.variant, .expected_seconds = entry.expected_seconds});
}

void take_in(Comparison& comparison, const Traits& traits) { comparison.traits = traits; }

// Stock may have made the same twice by chance.
void take_in(Comparison& comparison, const Quirks& quirks) {
  comparison.quirks = quirks;
  for (Row& row : comparison.rows) {
    std::erase_if(row.differing,
                  [&](const std::string& name) { return quirks.varying_outputs.contains(name); });
    if (!row.is_disqualified()) row.log.clear();
  }
}

void take_in(Comparison& comparison, const RanAlone& lone) {
  Row& row = comparison.rows[lone.variant];
  (comparison.first_run ? row.lone : comparison.first_run) = lone.run;
  if (row.expected_seconds == 0) row.expected_seconds = lone.run.seconds;
  if (comparison.is_baseline(row) && row.runs.empty() && comparison.first_run->read_from_disk)
    row.expected_seconds = std::min(row.expected_seconds, lone.run.seconds);
}

void take_in(Comparison& comparison, const Plan& plan) {
  comparison.plan = plan;
  comparison.method.budget = plan.budget;
  comparison.method.runs = plan.runs;
}

void take_in(Comparison& comparison, const Proved& proof) {
  comparison.rows[proof.variant].proof = proof.run;
}

void take_in(Comparison& comparison, const Disqualified& fault) {
  Row& row = comparison.rows[fault.variant];
  row.failure = fault.failure;
  row.obstacle = fault.obstacle;
  row.has_no_effect = fault.has_no_effect;
  if (!fault.differing.empty()) row.differing = fault.differing;
  if (row.is_disqualified()) row.log = fault.log;
}

// A table is screened anew. A search keeps its finalists, but knows nothing of them.
void take_in(Comparison& comparison, const ScheduleChanged& change) {
  comparison.schedule = change.schedule;
  comparison.schedule_reason = change.reason;
  comparison.largest_group = change.largest_group;
  forget_runs(comparison);
  for (Row& row : comparison.rows) row.rested_runs.clear(), row.rested_partners.clear();
  if (comparison.stage == Comparison::kStudy) return;
  start_models(comparison);
  if (comparison.method.runs > 0) return;
  comparison.duels = 0;
  for (Row& row : comparison.rows) row.own_risk = 0;
  if (!comparison.is_search) comparison.stage = Comparison::kScreen;
}

void add_run(Row& row, const RunResult& run, const RunResult& partner) {
  row.runs.push_back(run);
  row.partners.push_back(partner);
  row.rising_runs += ended_on_the_way_up(run) ? 1 : 0;
  std::vector<double> recent;
  std::transform(row.runs.end() - std::min(std::ssize(row.runs), kRecentRuns), row.runs.end(),
                 std::back_inserter(recent), kTime.of);
  row.expected_seconds = median(recent);
}

void teach(Model& model, const RunMetric& metric, const Comparison& comparison, const Round& round) {
  std::vector<Model::Score> scores;
  for (const Sample& sample : round.samples) {
    const Variant& variant = comparison.rows[sample.variant].variant;
    const double score = scores.empty() ? 0 : metric.gain(sample.run, round.samples[0].run);
    if (std::isfinite(score) && !variant.is_other_command) scores.push_back({variant.spec, score});
  }
  model.learn(scores);
}

void add_rested_round(Comparison& comparison, const Round& round) {
  ++comparison.rested_rounds;
  for (size_t index = 1; index < round.samples.size(); ++index) {
    Row& row = comparison.rows[round.samples[index].variant];
    row.rested_runs.push_back(round.samples[index].run);
    row.rested_partners.push_back(round.samples[0].run);
  }
}

void take_in(Comparison& comparison, const Round& round) {
  if (round.purpose == Round::kRested) return add_rested_round(comparison, round);
  for (const auto& [variant, run] : round.samples) {
    Row& row = comparison.rows[variant];
    if (!row.variant.is_other_command && !row.variant.spec.is_direct()) comparison.plt.add(run.plt);
    if (row.proof && run.use.huge_page_share > row.proof->use.huge_page_share)
      row.proof->use.huge_page_share = run.use.huge_page_share;
    if (round.purpose != Round::kWarmUp) add_run(row, run, round.samples[0].run);
  }
  comparison.groups = std::max(comparison.groups, round.groups);
  if (round.purpose == Round::kWarmUp) return;
  if (round.group + 1 == round.groups) {
    ++comparison.rounds;
    comparison.duel_rounds += round.purpose == Round::kDuel ? 1 : 0;
  }
  if (round.purpose == Round::kFixed || round.samples.empty()) return;
  teach(comparison.speeds, comparison.traits.metrics[0], comparison, round);
  if (comparison.goal.aim == Knob::kMemory)
    teach(comparison.memories, comparison.traits.memory, comparison, round);
}

void take_in(Comparison& comparison, const ScreenBegan& screen) {
  comparison.stage = Comparison::kScreen;
  comparison.openings = screen.openings;
  start_models(comparison);
}

void share_out_risk(Comparison& comparison) {
  double specs = 0, commands = 0;
  for (const Row* row : comparison.open_rows()) ++(row->variant.is_other_command ? commands : specs);
  comparison.shared_risk = comparison.share_of_risks * kRiskOfTheTable / std::max(specs, 1.0);
  for (const VariantId id : comparison.table) {
    Row& row = comparison.rows[id];
    if (comparison.method.runs > 0) {
      row.own_risk =
          comparison.share_of_risks * kRiskOfFixedRounds / static_cast<double>(comparison.table.size());
    } else if (row.variant.is_other_command && !row.is_disqualified()) {
      row.own_risk = comparison.share_of_risks * kRiskOfADuel /
                     commands;  // It was asked for by name, and so plays every round.
    }
  }
}

void note_trials(Comparison& comparison) {
  const Standings standings = rank(comparison);
  for (const Row* row : standings.order()) {
    if (comparison.is_baseline(*row)) continue;
    std::optional<Objection> objection = shown_objection(*row, comparison);
    if (!objection && standings.room_to_slow_down(*row).gain < 0) objection = {Objection::kSlowdown};
    comparison.trials.push_back({row->variant.name, row->runs.size(), std::exp(standings.gain(*row)),
                                 row->typical(kPeakMemory), objection});
  }
}

// A search's screen paired its runs with the leader of the moment, so none of them is reported.
void take_in(Comparison& comparison, const ScreenEnded& screen) {
  if (comparison.is_search) note_trials(comparison);
  comparison.stage = Comparison::kConfirm;
  comparison.table = screen.table;
  if (comparison.is_search) forget_runs(comparison);
  share_out_risk(comparison);
}

void take_in(Comparison& comparison, const DuelEntered& duel) {
  Row& row = comparison.rows[duel.variant];
  ++comparison.duels;
  row.own_risk = comparison.share_of_risks * kRiskOfADuel;
  row.counted_from = row.runs.size();
}

void take_in(Comparison& comparison, const Retired& retired) {
  for (const VariantId id : retired.settled) comparison.rows[id].is_retired = true;
  for (const VariantId id : retired.clearly_behind)
    comparison.rows[id].is_retired = comparison.rows[id].dropped = true;
}

void take_in(Comparison& comparison, const Resumed& /*resumed*/) {
  const double share = comparison.was_resumed() ? 0.5 : kRiskAfterResuming;
  comparison.share_of_risks *= share;
  comparison.shared_risk *= share;
  // Its interval is wider now, and the precision may be another.
  for (Row& row : comparison.rows) {
    row.own_risk *= share;
    row.is_retired = row.dropped;
  }
  comparison.duels = 0;
  comparison.rested_rounds = 0;
  comparison.earlier_rounds = comparison.rounds;
}

// A row that was left at a bad moment would look worse than it is, so it goes back to the table.
void take_back_failed_duels(Comparison& comparison, VariantId leader) {
  for (Row& row : comparison.rows) {
    const Verdict verdict = comparison.verdict(row, comparison.goal_metric());
    const bool ran_to_the_end =
        row.id == leader && !comparison.interrupted && row.is_confirmed() && verdict != Verdict::kSlower;
    if (row.counted_from == 0 || verdict == Verdict::kFaster || ran_to_the_end) continue;
    row.own_risk = 0;
    row.counted_from = 0;
  }
}

// A search leaves the rows that were timed on fresh rounds, those that failed, and its leader.
void take_in(Comparison& comparison, const Ended& end) {
  comparison.interrupted = end.was_interrupted;
  const VariantId leader = rank(comparison).leader().id;
  take_back_failed_duels(comparison, leader);
  if (!comparison.is_search) return;
  comparison.candidates_tried = std::count_if(comparison.rows.begin() + 1, comparison.rows.end(),
                                              [](const Row& row) { return row.proof || row.failure; });
  if (comparison.stage != Comparison::kConfirm) note_trials(comparison), forget_runs(comparison);
  std::erase_if(comparison.rows, [&](const Row& row) {
    return row.id != 0 && row.id != leader && !row.is_disqualified() && row.runs.empty();
  });
}

void take_in(Comparison& comparison, const ProfilesSaved& profiles) {
  comparison.profile_folder = profiles.folder;
  for (Row& row : comparison.rows) {
    if (profiles.failures.contains(row.id)) row.profile_failure = profiles.failures.at(row.id);
  }
}

}  // namespace

void Log::append(Event event) {
  std::visit([&](const auto& each) { take_in(comparison_, each); }, event);
  events_.push_back(std::move(event));
}

}  // namespace allocswap
