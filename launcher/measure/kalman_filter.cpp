#include "launcher/measure/kalman_filter.h"

#include <algorithm>

namespace allocswap {

Sum difference(Sum sum, const Sum& subtracted) {
  for (const Term& term : subtracted) {
    const auto same =
        std::find_if(sum.begin(), sum.end(), [&](const Term& other) { return other.name == term.name; });
    if (same != sum.end()) {
      same->factor -= term.factor;
    } else {
      sum.push_back({term.name, term.spread, -term.factor});
    }
  }
  return sum;
}

size_t KalmanFilter::index_of(const Term& term) {
  const auto [place, is_new] = indices_.emplace(term.name, means_.size());
  if (is_new) {
    means_.push_back(0);
    covariances_.emplace_back();
    for (std::vector<double>& row : covariances_) row.resize(means_.size());
    covariances_.back().back() = term.spread * term.spread;
  }
  return place->second;
}

KalmanFilter::Guess KalmanFilter::guess(const Sum& sum) const {
  Guess result;
  std::vector<std::pair<size_t, double>> known;
  for (const Term& term : sum) {
    if (const auto place = indices_.find(term.name); place != indices_.end()) {
      known.emplace_back(place->second, term.factor);
    } else {
      result.variance += term.factor * term.factor * term.spread * term.spread;
    }
  }
  for (const auto& [index, factor] : known) {
    result.mean += factor * means_[index];
    for (const auto& [other, other_factor] : known)
      result.variance += factor * other_factor * covariances_[index][other];
  }
  result.variance = std::max(result.variance, 0.0);
  return result;
}

void KalmanFilter::learn(const Sum& sum, double reading, double noise_variance) {
  for (const Term& term : sum) index_of(term);
  const Guess before = guess(sum);
  std::vector<double> with_sum(means_.size());  // Each unknown's covariance with the sum.
  for (const Term& term : sum) {
    const std::vector<double>& row = covariances_[index_of(term)];
    for (size_t index = 0; index < row.size(); ++index) with_sum[index] += term.factor * row[index];
  }
  for (size_t index = 0; index < means_.size(); ++index) {
    const double gain = with_sum[index] / (before.variance + noise_variance);
    means_[index] += gain * (reading - before.mean);
    for (size_t other = 0; other < means_.size(); ++other)
      covariances_[index][other] -= gain * with_sum[other];
  }
}

void KalmanFilter::loosen(const Term& term, double variance) {
  const size_t index = index_of(term);
  covariances_[index][index] += variance;
}

void KalmanFilter::renew(const Term& term) {
  const size_t index = index_of(term);
  means_[index] = 0;
  for (size_t other = 0; other < means_.size(); ++other)
    covariances_[index][other] = covariances_[other][index] = 0;
  covariances_[index][index] = term.spread * term.spread;
}

}  // namespace allocswap
