// Live bytes that keep rising, at a site or in the whole heap, and are not proven lost.
#include <map>
#include <set>

#include "profiler/analysis/causes/working_time.h"

namespace allocswap {
namespace {

// From the means of the first and the last third, so that swings cancel.
double gain_during(const Rise& rise, const Curve& curve) {
  constexpr int kPoints = 12;
  double gain = 0;
  for (int point = 0; point <= kPoints; ++point) {
    const double step = (rise.until - rise.since) / 3 * point / kPoints;
    gain += curve.at(std::lerp(rise.since, rise.until, 2.0 / 3) + step) - curve.at(rise.since + step);
  }
  return 1.5 * gain / (kPoints + 1);
}

class RisingSites {
 public:
  explicit RisingSites(const WorkingTime& time)
      : time_(time), evidence_(time.evidence), profile_(evidence_.profile) {
    for (const Profile::Site& site : profile_.sites) {
      for (size_t moment = 0; moment <= time.last; ++moment) {
        if (site.figures.bytes_at(moment) == 0) continue;
        Life& life = lives_.try_emplace(site.process, Life{moment, moment}).first->second;
        life = {std::min(life.first, moment), std::max(life.last, moment)};
      }
    }
    for (const auto& [process, life] : lives_) {
      if (life.last == time.last) lasting_.insert(program_of(process));
    }
  }

  std::vector<Cause> find() {
    std::vector<Cause> causes;
    SiteFigures explained;
    for (const HotSpot& spot : evidence_.spots.all()) {
      const std::vector<float>& history = spot.figures.history;
      if (history.empty() || *std::max_element(history.begin(), history.end()) < kLeastRiseOfSite) continue;
      HotSpot held{.function = spot.function,
                   .place = spot.place,
                   .own = spot.own,
                   .module = spot.module,
                   .named = spot.named};
      for (const uint32_t member : spot.members) {
        const SiteFigures& figures = profile_.sites[member].figures;
        if (figures.lost.value > figures.census.examined / 2 && is_leak(spot.figures, profile_)) {
          explained += figures;
        } else {
          held.figures += figures;
          held.members.push_back(member);
        }
      }
      if (std::optional<Cause> cause = growth_at(held)) {
        causes.push_back(std::move(*cause));
        explained += held.figures;
      }
    }
    // The whole heap is exact, and shows what is spread too thinly for the samples.
    const auto rise = time_.rise_of(heap_, 2 * kLeastRiseOfSite);
    if (rise && !profile_.is_filtered() && gain_of(explained, *rise) < rise->bytes.value / 3 &&
        is_borne_out(*rise)) {
      Cause cause{.kind = Cause::kGrowing,
                  .bytes = profile_.summary.is_attached ? profile_.leaked().value
                                                        : evidence_.moments[time_.last].live_bytes,
                  .rise = rise};
      evidence_.blame_fastest_site(cause, *rise, time_.last);
      cause.is_spread = cause.is_spread || !explained.history.empty();
      if (!cause.is_spread && cause.spot) cause.bytes = cause.spot->figures.bytes_at(time_.last);
      causes.push_back(std::move(cause));
    }
    return largest_of(std::move(causes));
  }

 private:
  struct Life {
    size_t first, last;  // Moments.
  };

  [[nodiscard]] std::pair<std::string_view, bool> program_of(size_t process) const {
    return {profile_.summary.processes[process].program, profile_.summary.processes[process].forked};
  }

  [[nodiscard]] bool is_older_than_us(size_t process) const {
    return profile_.summary.is_attached && !profile_.summary.processes[process].forked;
  }

  [[nodiscard]] double gain_of(const SiteFigures& figures, const Rise& rise) const {
    return gain_during(rise, evidence_.curve_of_site(figures, time_.last));
  }

  // After attaching, the total misses frees through pointers that were copied before. The samples do not.
  [[nodiscard]] bool is_borne_out(const Rise& rise) const {
    return !profile_.summary.is_attached || gain_of(profile_.total(), rise) > rise.bytes.value / 2;
  }

  // A site's blocks may only be taking the place of its own: those from before we attached, or those that
  // happened to have fewer samples. Where the whole heap does not rise with it, that must be ruled out.
  [[nodiscard]] bool is_turnover(const SiteFigures& figures, const Rise& rise) const {
    if (profile_.summary.is_attached) {
      const Curve anonymous = evidence_.curve_of(&MemorySample::anonymous, time_.last);
      return std::max(gain_during(rise, heap_), gain_during(rise, anonymous)) < rise.bytes.value / 2;
    }
    const Curve curve = evidence_.curve_of_site(figures, time_.last);
    const Rise lately{std::lerp(rise.since, rise.until, 2.0 / 3), rise.until, {}};
    const double replaced = std::clamp(figures.bytes.value - curve.bytes.back(), 0.0, curve.bytes.back());
    const Estimate gain{gain_during(lately, curve), 2 * replaced * curve.sample_bytes};
    return !(gain.value > 0 && gain.differs_from_zero()) && gain_during(lately, heap_) < rise.bytes.value / 6;
  }

  [[nodiscard]] std::optional<Cause> growth_at(const HotSpot& spot) const {
    Cause cause{.kind = Cause::kGrowing,
                .bytes = spot.figures.bytes_at(time_.last),
                .rise = time_.rise_of(evidence_.curve_of_site(spot.figures, time_.last), kLeastRiseOfSite)};
    const bool is_rise_of_sum = cause.rise.has_value();
    const std::map<size_t, Rise> rises = is_rise_of_sum ? std::map<size_t, Rise>() : rises_in_own_lives(spot);
    for (const auto& [process, rise] : rises) {
      Rise sum = cause.rise.value_or(Rise{rise.since, rise.until, {}});
      cause.rise = {std::min(sum.since, rise.since), std::max(sum.until, rise.until),
                    sum.bytes += rise.bytes};
    }
    if (!cause.rise || (is_rise_of_sum && is_turnover(spot.figures, *cause.rise))) return std::nullopt;
    cause.processes = std::max<size_t>(rises.size(), 1);
    cause.is_being_written = evidence_.has_stopped_allocating(spot.figures, *cause.rise);
    evidence_.blame(cause, spot, [&](const Profile::Site& site) {
      if (is_rise_of_sum) return gain_of(site.figures, *cause.rise);
      return rises.contains(site.process) ? gain_of(site.figures, rises.at(site.process)) : 0;
    });
    return cause;
  }

  // Workers that are replaced in turn make a sum that only swings. One that has no successor was a job.
  [[nodiscard]] std::map<size_t, Rise> rises_in_own_lives(const HotSpot& spot) const {
    std::map<size_t, SiteFigures> by_process;
    for (const uint32_t member : spot.members)
      by_process[profile_.sites[member].process] += profile_.sites[member].figures;
    std::map<size_t, Rise> rises;
    for (const auto& [process, figures] : by_process) {
      const auto life = lives_.find(process);
      if (life == lives_.end() || by_process.size() == 1 || is_older_than_us(process) ||
          !lasting_.contains(program_of(process)))
        continue;
      const auto [first, last] = life->second;
      if (last - first + 1 < Diagnosis::kFewestMoments) continue;
      Curve curve = evidence_.curve_of_site(figures, last);
      const double born = curve.seconds[first];
      for (std::vector<double>* list : {&curve.seconds, &curve.bytes})
        list->erase(list->begin(), list->begin() + first);
      for (double& seconds : curve.seconds) seconds -= born;
      if (const auto rise = time_.rise_of(curve, kLeastRiseOfSite))
        rises[process] = {born + rise->since, evidence_.moments[last].seconds, rise->bytes};
    }
    return rises;
  }

  const WorkingTime& time_;
  const Evidence& evidence_;
  const Profile& profile_;
  Curve heap_ = evidence_.curve_of(&MemorySample::given_bytes, time_.last);
  std::map<size_t, Life> lives_;
  std::set<std::pair<std::string_view, bool>> lasting_;
};

}  // namespace

std::vector<Lead> find_heap_growth(const Evidence& evidence) {
  return find_while_working(evidence, [](const WorkingTime& time) { return RisingSites(time).find(); });
}

}  // namespace allocswap
