#include "launcher/tune/scoreboard.h"

#include <algorithm>

namespace allocswap {
namespace {

// The share of a run that the kernel may have spent on fresh pages, at about a nanosecond a byte.
double paging_share_of(const RunResult& run) {
  return std::min(run.use.system_seconds, 1e-9 * kPeakMemory.of(run)) / run.seconds;
}

}  // namespace

void Scoreboard::note(const Row& row, double score) {
  const RunResult& run = row.runs.back();
  Record& record = records_[&row];
  if (std::isfinite(score)) record.scores[round_] = score;
  record.held_bytes.push_back(kHeldMemory.of(run));
  record.peak_bytes = std::max(record.peak_bytes, kPeakMemory.of(run));
  record.paging_share = std::max(record.paging_share, paging_share_of(run));
}

void Scoreboard::record(const Row& reference, const std::vector<Row*>& rows) {
  if (reference.disqualified) return;
  ++round_;
  note(reference, 0);
  const Row& stock = comparison_.rows[0];
  for (const Row* row : rows) {
    if (!row->disqualified) note(*row, comparison_.measures[0].gain(row->runs.back(), row->partners.back()));
  }
  const auto update = [&](const Row& row) {
    const Gap direct = speed_gap(row, stock);
    records_[&row].speed_over_stock =
        direct.rounds > 0 ? direct.gain : speed_over_stock(reference) + speed_gap(row, reference).gain;
  };
  update(reference);
  for (const Row* row : rows) {
    if (!row->disqualified) update(*row);
  }
}

size_t Scoreboard::rounds_of(const Row& row) const {
  return records_.contains(&row) ? records_.at(&row).held_bytes.size() : 0;
}

// Lockstep cannot cancel the cost of fresh pages. On a virtual machine that of huge pages swings severalfold
// between rounds, for all rows that use them at once: such rows are easy to rank among themselves, and
// hard to rank against the others.
double Scoreboard::expected_noise(const Row& row, const Row& other) const {
  const bool same_pages = row.variant.spec.huge_pages == other.variant.spec.huge_pages;
  const double paging = std::max(records_.at(&row).paging_share, records_.at(&other).paging_share);
  return std::hypot(comparison_.schedule == Schedule::kLockstep ? 0.03 : 0.08,
                    paging * (same_pages ? 0.2 : 0.8));
}

Gap Scoreboard::speed_gap(const Row& row, const Row& other) const {
  const auto& theirs = records_.at(&other).scores;
  std::vector<double> gains;
  for (const auto& [round, score] : records_.at(&row).scores) {
    if (const auto shared = theirs.find(round); shared != theirs.end())
      gains.push_back(score - shared->second);
  }
  if (gains.empty()) return {};
  // One disturbed round must not decide. From three rounds on, the extremes are pulled in.
  std::sort(gains.begin(), gains.end());
  const size_t extremes = gains.size() < 3 ? 0 : std::max<size_t>(gains.size() / 6, 1);
  const double reach = gains.size() < 8 ? expected_noise(row, other) : 0;
  const double least = gains[extremes] - reach;
  const double most = gains[gains.size() - 1 - extremes] + reach;
  for (double& gain : gains) gain = std::clamp(gain, least, most);
  // A few rounds say little about the noise, so the expected noise counts until there are ten.
  const auto count = static_cast<double>(gains.size());
  const double spread =
      standard_deviation(gains) * (reach > 0 ? 1 : count / (count - 2 * static_cast<double>(extremes)));
  const double weight = std::max(2.5 - count / 4, 0.0);
  const double variance = (weight * std::pow(expected_noise(row, other), 2) + (count - 1) * spread * spread) /
                          (weight + count - 1);
  return {mean(gains), std::sqrt(variance / count), gains.size()};
}

// Memory hardly depends on the machine's mood, so its runs need no pairing.
Gap Scoreboard::memory_gap(const Row& row, const Row& other) const {
  const size_t rounds = std::min(rounds_of(row), rounds_of(other));
  return {std::log(median(records_.at(&other).held_bytes) / median(records_.at(&row).held_bytes)),
          0.05 / std::sqrt(static_cast<double>(rounds)), rounds};
}

}  // namespace allocswap
