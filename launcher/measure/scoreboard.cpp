#include "launcher/measure/scoreboard.h"

#include <algorithm>

namespace allocswap {
namespace {

constexpr double kLargestSurprise = 2.2;  // In standard deviations.
// How large each kind of effect on a logarithm tends to be, before any run.
constexpr double kSpecSpread = 0.008, kBackendSpread = 0.15;
constexpr double kWeightySpread = 0.15, kWeightyPairSpread = 0.03;
constexpr double kSettingSpread = 0.015, kSettingPairSpread = 0.02;
const Term kRoundTerm{"this round", 3};

}  // namespace

void Scoreboard::Noise::adjust(double surprise, double expected_variance) {
  const double ratio = std::min(surprise * surprise / expected_variance, kLargestSurprise * kLargestSurprise);
  const double share = variance / expected_variance;
  readings += share;
  variance *= 1 + share * (ratio - 1) / std::min(readings + 3, 30.0);
}

Scoreboard::Scoreboard(const Comparison& comparison, RunMetric metric, Expectations expected)
    : comparison_(comparison), metric_(std::move(metric)), expected_(std::move(expected)) {
  start_afresh();
}

void Scoreboard::start_afresh() {
  noise_ = {std::pow(expected_.noise, 2)};
  huge_page_noise_ = {std::pow(expected_.huge_page_noise, 2)};
  beliefs_ = {};
  rounds_.clear();
}

// The spec's own term comes first.
Sum Scoreboard::terms_of(const Spec& spec) const {
  const std::string backend(spec.is_stock() ? comparison_.own_backend : spec.backend);
  Sum terms{{cat("spec ", spec.text()), kSpecSpread}, {cat("backend ", backend), kBackendSpread}};
  for (const std::string& modifier : spec.modifiers()) {
    const bool is_weighty = contains(expected_.weighty_modifiers, modifier);
    terms.push_back({cat("modifier ", modifier), is_weighty ? kWeightySpread : kSettingSpread});
    terms.push_back(
        {cat("pair ", backend, "+", modifier), is_weighty ? kWeightyPairSpread : kSettingPairSpread});
  }
  for (Term& term : terms) term.spread *= expected_.effects;
  return terms;
}

bool Scoreboard::learn(const Spec& spec, double score, bool is_first_of_its_pages) {
  Sum terms = terms_of(spec);
  terms.push_back(kRoundTerm);
  if (comparison_.changes_pages(spec)) terms.push_back(huge_page_term());
  const Beliefs::Guess guess = beliefs_.guess(terms);
  const double surprise = score - guess.mean;
  const double expected_variance = guess.variance + noise_.variance;
  double noise_variance = noise_.variance;
  const bool is_new = rounds_[spec.text()]++ == 0;
  if (const double excess = std::pow(surprise / kLargestSurprise, 2) - expected_variance; excess > 0) {
    // A disturbance only ever slows a run.
    if (surprise > 0 && rounds_[spec.text()] == 2 && !is_first_of_its_pages) return false;
    // A known spec was disturbed. A new one may be that, or a real exception, and stays in doubt until it
    // has run again.
    noise_variance += is_new ? surprise * surprise : excess;
    if (is_new) beliefs_.loosen(terms[0], surprise * surprise);
  }
  beliefs_.learn(terms, score, noise_variance);
  if (!is_new) (is_first_of_its_pages ? huge_page_noise_ : noise_).adjust(surprise, expected_variance);
  return true;
}

void Scoreboard::record(const Row& reference, const std::vector<Row*>& rows) {
  std::vector<Reading> readings{{&reference.variant.spec, 0}};
  for (const Row* row : rows) {
    const double score = metric_.gain(row->runs.back(), row->partners.back());
    if (std::isfinite(score)) readings.push_back({&row->variant.spec, score});
  }
  history_.push_back(readings);
  for (size_t round = history_.size() - 1; round < history_.size();) {
    const Spec* disturbed = learn_round(history_[round++]);
    if (disturbed == nullptr) continue;
    // Its first reading has leaked into every term that it shares, so all is learnt again without that.
    for (size_t earlier = 0; earlier + 1 < round; ++earlier)
      std::erase_if(history_[earlier], [&](const Reading& reading) { return reading.spec == disturbed; });
    start_afresh();
    round = 0;
  }
}

const Spec* Scoreboard::learn_round(const std::vector<Reading>& readings) {
  beliefs_.renew(kRoundTerm);
  beliefs_.renew(huge_page_term());
  for (const bool huge : {false, true}) {
    std::vector<Reading> alike;
    std::vector<double> offsets;
    for (const Reading& reading : readings) {
      if (comparison_.changes_pages(*reading.spec) != huge) continue;
      offsets.push_back(reading.score - beliefs_.guess(terms_of(*reading.spec)).mean);
      alike.push_back({reading.spec, reading.score, offsets.back()});
    }
    // The first reading sets the level of the round, so it must be a typical one.
    const double typical = median(offsets);
    std::stable_sort(alike.begin(), alike.end(), [&](const Reading& left, const Reading& right) {
      return std::abs(left.offset - typical) < std::abs(right.offset - typical);
    });
    for (const Reading& reading : alike) {
      if (!learn(*reading.spec, reading.score, huge && &reading == alike.data())) return reading.spec;
    }
  }
  return nullptr;
}

size_t Scoreboard::rounds_of(const Spec& spec) const {
  const auto found = rounds_.find(spec.text());
  return found != rounds_.end() ? found->second : 0;
}

Gap Scoreboard::gap(const Spec& spec, const Spec& other) const {
  const Beliefs::Guess guess = beliefs_.guess(difference(terms_of(spec), terms_of(other)));
  return {guess.mean, std::sqrt(guess.variance)};
}

double Scoreboard::noise_between(const Spec& spec, const Spec& other) const {
  return std::sqrt(2 * noise_.variance + (comparison_.changes_pages(spec) != comparison_.changes_pages(other)
                                              ? huge_page_noise_.variance
                                              : 0));
}

}  // namespace allocswap
