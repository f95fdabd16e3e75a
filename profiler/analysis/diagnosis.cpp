#include "profiler/analysis/diagnosis.h"

#include <algorithm>

#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr double kShortestForTrend = 0.3, kShortestForLeak = 0.8;
constexpr size_t kFewestMoments = 5;
constexpr size_t kMostSites = 3;
// Code, stacks and an allocator's own tables can account for this much.
constexpr double kLeastToExplain = 16.0 * kMiB;

// A profile of format 1 has only live and resident bytes.
std::vector<Moment> moments_from_timeline(const std::vector<TimelinePoint>& timeline) {
  std::vector<Moment> moments;
  for (const auto& [seconds, live, resident] : timeline) {
    if (!moments.empty() && seconds <= moments.back().seconds) continue;
    moments.push_back({.seconds = seconds, .live_bytes = live, .given_bytes = live});
    moments.back().parts[Moment::kUnknown] = resident;
  }
  return moments;
}

// The last moment before the program let go of its memory and ended.
size_t before_exit(const std::vector<Moment>& moments) {
  constexpr double kLongestLinger = 0.35;
  const double end = moments.back().seconds;
  size_t last = moments.size() - 1;
  for (size_t index = last; index-- > 0;) {
    const Moment &moment = moments[index], &next = moments[index + 1];
    const bool falls = next.in_use() < 0.98 * moment.in_use() || next.resident() < 0.98 * moment.resident();
    if (end - next.seconds > std::min(0.2 * end, kLongestExit)) break;
    if (!falls && (last != moments.size() - 1 || end - moment.seconds > kLongestLinger)) break;
    if (falls) last = index;
  }
  return last;
}

bool is_explained(const std::vector<Cause>& causes) {
  return std::any_of(causes.begin(), causes.end(),
                     [](const Cause& cause) { return cause.rise || cause.kind == Cause::kHeldMemory; });
}

// Certain growth comes first. Doubtful growth that is slight beside another cause only distracts.
void rank(std::vector<Cause>& causes) {
  const auto size_of = [](const Cause& cause) { return cause.rise ? cause.rise->bytes.value : cause.bytes; };
  const auto weight = [&](const Cause& cause) {
    return std::pair(cause.rise && cause.doubt == Cause::kNone, size_of(cause));
  };
  std::stable_sort(causes.begin(), causes.end(),
                   [&](const Cause& left, const Cause& right) { return weight(left) > weight(right); });
  double most = 0;
  for (const Cause& cause : causes) most = std::max(most, cause.rise ? size_of(cause) : 0);
  std::erase_if(
      causes, [&](const Cause& cause) { return cause.doubt != Cause::kNone && size_of(cause) < most / 10; });
}

class Doctor {
 public:
  Doctor(const Profile& profile, const std::vector<HotSpot>& spots)
      : profile_(profile),
        spots_(spots),
        is_old_(profile.moments.empty()),
        moments_(is_old_ ? moments_from_timeline(profile.timeline) : profile.moments),
        was_stopped_(profile.summary.was_stopped || !profile.summary.exit_code) {}

  Diagnosis diagnose() {
    if (moments_.empty()) return {};
    if (profile_.summary.exit_code) moments_.resize(before_exit(moments_) + 1);
    last_ = diagnosis_.last_moment = moments_.size() - 1;
    describe_end();
    if (diagnosis_.shows_trend) find_growth();
    if (diagnosis_.shows_trend && diagnosis_.causes.empty() && skip_idle_end()) find_growth();
    last_ = moments_.size() - 1;
    if (!profile_.is_filtered) find_held_memory();
    if (diagnosis_.shows_trend && !is_explained(diagnosis_.causes) && !profile_.is_filtered)
      find_uneven_growth();
    if (!profile_.is_filtered) find_large_parts();
    rank(diagnosis_.causes);
    for (Cause& cause : diagnosis_.causes) {
      cause.moment = end();
      cause.command = profile_.summary.command;
      if (cause.spot && cause.rise) cause.spot->callers = cause.spot->growing_callers;
    }
    return std::move(diagnosis_);
  }

 private:
  [[nodiscard]] const Moment& end() const { return moments_.back(); }
  [[nodiscard]] double duration() const { return moments_[last_].seconds; }

  template <typename BytesAt>
  [[nodiscard]] Curve curve_of(BytesAt bytes_at) const {
    Curve curve;
    for (size_t index = 0; index <= last_; ++index) {
      curve.seconds.push_back(moments_[index].seconds);
      curve.bytes.push_back(bytes_at(index));
    }
    return curve;
  }
  [[nodiscard]] Curve curve_of(const HotSpot& spot) const {
    Curve curve = curve_of([&](size_t index) { return spot.figures.bytes_at(index); });
    const Estimate& bytes = spot.figures.bytes;
    curve.sample_bytes = bytes.value > 0 ? std::min(bytes.variance / bytes.value, 8.0 * kMiB) : 0;
    return curve;
  }
  [[nodiscard]] Curve curve_of(double Moment::*amount) const {
    return curve_of([&](size_t index) { return moments_[index].*amount; });
  }

  void describe_end() {
    diagnosis_.end = is_old_ ? MemoryParts{end().resident(), end().live_bytes, {}, {}, {}}
                             : MemoryParts::at(end(), profile_.summary.is_attached);
    diagnosis_.shows_trend = duration() >= kShortestForTrend && moments_.size() >= kFewestMoments;
    diagnosis_.lowest = diagnosis_.highest = end().resident();
    for (const Moment& moment : moments_) {
      if (moment.seconds < duration() / 2) continue;
      diagnosis_.lowest = std::min(diagnosis_.lowest, moment.resident());
      diagnosis_.highest = std::max(diagnosis_.highest, moment.resident());
    }
    for (const HotSpot& spot : HotSpots(profile_, profile_.mappings, false).ranked(kSiteMetrics[1]))
      diagnosis_.mappings.emplace_back(spot, spot.figures.bytes_at(last_));
    std::stable_sort(diagnosis_.mappings.begin(), diagnosis_.mappings.end(),
                     [](const auto& left, const auto& right) { return left.second > right.second; });
  }

  // A service does not leak while its load is off. A cache that is full still has work.
  bool skip_idle_end() {
    constexpr double kIdleShare = 0.01, kLongestIdle = 0.7;
    const std::array work{curve_of(&Moment::calls), curve_of(&Moment::cpu_seconds),
                          curve_of([&](size_t index) { return moments_[index].in_use(); })};
    const double whole = duration();
    for (size_t index = kFewestMoments; index < last_; ++index) {
      const double time = moments_[index].seconds;
      if (time > (1 - kLongestIdle) * whole && std::all_of(work.begin(), work.end(), [&](const Curve& done) {
            const double rate_before = std::max(done.at(time) - done.at(time / 2), 0.0) / (time / 2);
            return done.at(whole) - done.at(time) <= kIdleShare * rate_before * (whole - time);
          })) {
        last_ = index;
        return !is_old_;
      }
    }
    return false;
  }

  // A batch job works without a pause, and ends when it is done. So growth is a leak in a program that waits
  // for its work, or in one that had to be stopped and frees nearly all that it allocates.
  [[nodiscard]] bool is_service(const Rise& rise) const {
    double looks = 0, waits = 0;
    for (const Moment& moment : moments_) {
      if (moment.seconds < rise.since || moment.seconds >= rise.until) continue;
      ++looks;
      waits += moment.waiting;
    }
    const double allocated = static_cast<double>(total_counts(profile_.summary.processes).allocated_bytes());
    const double kept = std::max(rise.bytes.value,
                                 moments_[last_].given_bytes - curve_of(&Moment::given_bytes).at(rise.since));
    return waits >= std::max(0.3 * looks, 2.0) ||
           (was_stopped_ && kept < 0.1 * allocated * (1 - rise.since / rise.until));
  }

  [[nodiscard]] Cause::Doubt doubt_about(const Rise& rise) const {
    if (is_old_) return Cause::kOldFormat;
    if (rise.until < 0.7 * end().seconds) return Cause::kWentIdle;
    if (!is_service(rise)) return Cause::kNeverPaused;
    if (rise.is_slowing) return Cause::kSlowing;
    return rise.until < kShortestForLeak ? Cause::kShortRun : Cause::kNone;
  }

  // What a batch job has finished building is not growing.
  [[nodiscard]] std::optional<Rise> rise_of(const Curve& curve, double least) const {
    const std::optional<Rise> rise = find_rise(curve, std::max(least, end().resident() / 500));
    return rise && (rise->until > 0.85 * end().seconds || is_service(*rise)) ? rise : std::nullopt;
  }

  void blame_fastest_site(Cause& cause, const Rise& rise) const {
    double most = 0;
    for (const HotSpot& spot : spots_) {
      if (spot.figures.bytes_at(last_) <= most) continue;
      const double grown = spot.figures.bytes_at(last_) - curve_of(spot).at(rise.since);
      if (grown > most) cause.spot = spot;
      most = std::max(most, grown);
    }
    cause.is_spread = most < rise.bytes.value / 2;
  }

  // Of one kind, only the fastest few are worth a sentence.
  void add_fastest(std::vector<Cause> causes, size_t most) {
    const auto grown = [](const Cause& cause) { return cause.rise.value_or(Rise{}).bytes.value; };
    std::stable_sort(causes.begin(), causes.end(),
                     [&](const Cause& left, const Cause& right) { return grown(left) > grown(right); });
    for (const Cause& cause : std::span(causes).first(std::min(most, causes.size()))) {
      if (grown(cause) >= grown(causes[0]) / 20) diagnosis_.causes.push_back(cause);
    }
  }

  // From the means of the first and the last third, so that swings cancel.
  [[nodiscard]] static double gain_during(const Rise& rise, const Curve& curve) {
    constexpr int kPoints = 12;
    double gain = 0;
    for (int point = 0; point <= kPoints; ++point) {
      const double step = (rise.until - rise.since) / 3 * point / kPoints;
      gain += curve.at(std::lerp(rise.since, rise.until, 2.0 / 3) + step) - curve.at(rise.since + step);
    }
    return 1.5 * gain / (kPoints + 1);
  }

  // A site's blocks may only take the place of others: in a heap that has come to stand still, or of those
  // from before we attached.
  [[nodiscard]] bool is_turnover(const Rise& rise, const Curve& heap) const {
    if (profile_.summary.is_attached) {
      const Curve anonymous = curve_of([&](size_t index) { return moments_[index].anonymous(); });
      return std::max(gain_during(rise, heap), gain_during(rise, anonymous)) < rise.bytes.value / 2;
    }
    // Its lowest points leave out the work in hand.
    const auto from = [&](double share) {
      return heap.bytes.begin() + moment_at(moments_, std::lerp(rise.since, rise.until, share));
    };
    const double earlier = *std::min_element(from(2.0 / 3), from(5.0 / 6) + 1);
    const double later = *std::min_element(from(5.0 / 6), heap.bytes.end());
    return std::abs(later - earlier) < rise.bytes.value / 24;
  }

  // After attaching, the total misses frees through pointers that were copied before. The samples do not.
  [[nodiscard]] bool is_borne_out(const Rise& rise) const {
    if (!profile_.summary.is_attached) return true;
    const SiteFigures all = profile_.total();
    return gain_during(rise, curve_of([&](size_t index) { return all.bytes_at(index); })) >
           rise.bytes.value / 2;
  }

  void find_heap_growth() {
    constexpr double kLeastRise = 64.0 * kKiB;
    const Curve heap = curve_of(&Moment::given_bytes);
    std::vector<Cause> leaks, others;
    const auto add = [&](Cause cause, const Rise& rise) {
      cause.rise = rise;
      cause.doubt = doubt_about(rise);
      if (cause.doubt != Cause::kNone) cause.kind = Cause::kGrowing;
      (cause.doubt == Cause::kNone ? leaks : others).push_back(std::move(cause));
    };
    double by_sites = 0;
    for (const HotSpot& spot : spots_) {
      if (spot.figures.bytes_at(last_) < kLeastRise) continue;
      const std::optional<Rise> rise = rise_of(curve_of(spot), kLeastRise);
      if (!rise || is_turnover(*rise, heap)) continue;
      add({.kind = Cause::kLeak, .bytes = spot.figures.bytes_at(last_), .spot = spot}, *rise);
      by_sites += rise->rate().value;
    }
    // The whole heap is exact, and shows what is spread too thinly for the samples.
    if (const auto rise = rise_of(heap, 2 * kLeastRise);
        rise && !profile_.is_filtered && by_sites < rise->rate().value / 3 && is_borne_out(*rise)) {
      Cause cause{
          .kind = Cause::kLeak,
          .bytes = profile_.summary.is_attached ? profile_.leaked().value : moments_[last_].live_bytes};
      blame_fastest_site(cause, *rise);
      cause.is_spread = cause.is_spread || by_sites > 0;
      if (!cause.is_spread && cause.spot) cause.bytes = cause.spot->figures.bytes_at(last_);
      add(std::move(cause), *rise);
    }
    add_fastest(std::move(leaks), kMostSites);
    add_fastest(std::move(others), 1);
  }

  void find_growth() {
    constexpr double kLeastRise = 512.0 * kKiB;
    find_heap_growth();
    std::vector<Cause> outside;
    const auto add = [&](const Curve& curve, Moment::Part part, const std::optional<HotSpot>& spot) {
      if (const auto rise = rise_of(curve, std::max(kLeastRise, end().resident() / 100)))
        outside.push_back(
            {Cause::kOutsideMalloc, curve.bytes.back(), rise, spot, false, part, doubt_about(*rise)});
    };
    for (const auto& [spot, bytes] : diagnosis_.mappings) add(curve_of(spot), Moment::kMapped, spot);
    for (const Moment::Part part : Moment::kOutsideMalloc) {
      if (!profile_.is_filtered && (part != Moment::kMapped || outside.empty()))
        add(curve_of([&](size_t index) { return moments_[index].parts[part]; }), part, largest_mapping(part));
    }
    add_fastest(std::move(outside), 2);
  }

  [[nodiscard]] std::optional<HotSpot> largest_mapping(Moment::Part part) const {
    if (part != Moment::kMapped || diagnosis_.mappings.empty()) return std::nullopt;
    return diagnosis_.mappings[0].first;
  }

  // Growth in leaps, as of a table that doubles, or in the allocator alone.
  void find_uneven_growth() {
    const Curve curve = curve_of([&](size_t index) { return moments_[index].anonymous(); });
    const std::optional<Rise> leaps = find_leaps(curve);
    if (!leaps) return;
    const Rise& rise = *leaps;
    const Curve outside = curve_of([&](size_t index) { return moments_[index].outside_malloc(); });
    if (outside.bytes.back() - outside.at(rise.since) > rise.bytes.value / 2) return add_outside_malloc(rise);
    Cause cause{.kind = Cause::kGrowing,
                .bytes = curve.bytes.back(),
                .rise = rise,
                .part = Moment::kUnknown,
                .doubt = Cause::kUneven};
    blame_fastest_site(cause, rise);
    diagnosis_.causes.push_back(std::move(cause));
  }

  void add_outside_malloc(const std::optional<Rise>& rise) {
    const auto size_of = [&](Moment::Part part) {
      return end().parts[part] -
             (rise ? curve_of([&](size_t index) { return moments_[index].parts[part]; }).at(rise->since) : 0);
    };
    const Moment::Part part =
        *std::max_element(Moment::kOutsideMalloc.begin(), Moment::kOutsideMalloc.end(),
                          [&](auto left, auto right) { return size_of(left) < size_of(right); });
    const std::optional<HotSpot> spot = largest_mapping(part);
    diagnosis_.causes.push_back({Cause::kOutsideMalloc,
                                 spot ? diagnosis_.mappings[0].second : end().parts[part], rise, spot, false,
                                 part, rise ? Cause::kUneven : Cause::kNone});
  }

  // It must have lasted: most allocators return memory only after a moment.
  void find_held_memory() {
    const double peak = profile_.peak().value;
    const auto held_at = [&](const Moment& moment) {
      return is_old_ ? std::min(peak, moment.resident()) - moment.live_bytes : moment.parts[Moment::kHeld];
    };
    const double since = duration() - std::clamp(0.15 * duration(), 0.2, 2.0);
    for (size_t index = moments_.size(); index-- > 0;) {
      if (held_at(moments_[index]) < std::max(kLeastToExplain, 0.3 * moments_[index].resident())) return;
      if (moments_[index].seconds <= since)
        return diagnosis_.causes.push_back({Cause::kHeldMemory, held_at(end())});
    }
  }

  void find_large_parts() {
    // One look alone may have caught a block between the kernel and the allocator.
    const auto is_outside = [](const Moment& moment) {
      return moment.outside_malloc() >= std::max(kLeastToExplain, 0.35 * moment.anonymous());
    };
    const bool is_named =
        std::any_of(diagnosis_.causes.begin(), diagnosis_.causes.end(), [&](const Cause& cause) {
          return cause.kind == Cause::kOutsideMalloc && cause.bytes > end().outside_malloc() / 4;
        });
    if (!is_named && is_outside(end()) &&
        (end().parts[Moment::kUnseen] < end().outside_malloc() / 2 ||
         (last_ > 0 && is_outside(moments_[last_ - 1]))))
      add_outside_malloc(std::nullopt);
    if (const double files = end().parts[Moment::kFiles];
        files >= std::max(2 * kLeastToExplain, end().resident() / 2))
      diagnosis_.causes.push_back({.kind = Cause::kFilePages, .bytes = files, .file = profile_.largest_file});
  }

  const Profile& profile_;
  const std::vector<HotSpot>& spots_;
  bool is_old_;
  std::vector<Moment> moments_;
  bool was_stopped_;
  size_t last_ = 0;  // The last moment that growth is judged by.
  Diagnosis diagnosis_;
};

}  // namespace

MemoryParts MemoryParts::at(const Moment& moment, bool is_attached) {
  const auto& parts = moment.parts;
  if (is_attached || parts[Moment::kUnknown] > moment.resident() / 20) {
    const bool has_live = moment.live_bytes > 0;
    return {moment.resident(),
            has_live ? std::optional(std::min(moment.live_bytes, moment.resident())) : std::nullopt,
            {},
            {},
            parts[Moment::kFiles] > 0 ? std::optional(parts[Moment::kFiles]) : std::nullopt};
  }
  return {moment.resident(), parts[Moment::kLive], parts[Moment::kPadding] + parts[Moment::kHeld],
          moment.outside_malloc() + parts[Moment::kProfiler], parts[Moment::kFiles]};
}

MemoryParts& MemoryParts::operator+=(const MemoryParts& other) {
  resident += other.resident;
  for (const auto part :
       {&MemoryParts::live, &MemoryParts::allocator, &MemoryParts::outside_malloc, &MemoryParts::files}) {
    std::optional<double>& own = this->*part;
    const std::optional<double>& more = other.*part;
    own = own && more ? std::optional(*own + *more) : std::nullopt;
  }
  return *this;
}

Diagnosis diagnose(const Profile& profile, const std::vector<HotSpot>& spots) {
  return Doctor(profile, spots).diagnose();
}

void merge(Diagnosis& sum, const Diagnosis& more) {
  for (const Cause& cause : more.causes) {
    const auto same = std::find_if(sum.causes.begin(), sum.causes.end(), [&](const Cause& known) {
      const auto key = [](const Cause& each) {
        return std::tuple(each.kind, each.part, each.spot ? each.spot->function : "");
      };
      return key(known) == key(cause);
    });
    if (same == sum.causes.end()) {
      sum.causes.push_back(cause);
      continue;
    }
    const size_t runs = same->runs + 1;
    if (cause.bytes > same->bytes) *same = cause;
    same->runs = runs;
  }
  std::stable_sort(sum.causes.begin(), sum.causes.end(),
                   [](const Cause& left, const Cause& right) { return left.kind < right.kind; });
  for (const auto& [spot, bytes] : more.mappings) {
    const auto same =
        std::find_if(sum.mappings.begin(), sum.mappings.end(),
                     [&name = spot.function](const auto& known) { return known.first.function == name; });
    if (same == sum.mappings.end()) {
      sum.mappings.emplace_back(spot, bytes);
    } else {
      same->first.figures += spot.figures;
      same->second += bytes;
    }
  }
  std::stable_sort(sum.mappings.begin(), sum.mappings.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  if (sum.end && more.end) {
    *sum.end += *more.end;
  } else {
    sum.end.reset();
  }
  sum.shows_trend = sum.shows_trend || more.shows_trend;
  sum.lowest += more.lowest;
  sum.highest += more.highest;
}

}  // namespace allocswap
