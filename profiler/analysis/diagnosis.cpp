#include "profiler/analysis/diagnosis.h"

#include <algorithm>

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

Finder find_heap_growth, find_outside_malloc, find_held_memory, find_uneven_growth, find_file_pages;

namespace {

constexpr std::array kFinders{find_heap_growth, find_outside_malloc, find_held_memory, find_uneven_growth,
                              find_file_pages};

// The last moment before the program let go of its memory and ended.
size_t before_exit(const std::vector<MemorySample>& moments) {
  constexpr double kLongestLinger = 0.35;
  const double end = moments.back().seconds;
  size_t last = moments.size() - 1;
  for (size_t index = last; index-- > 0;) {
    const MemorySample &moment = moments[index], &next = moments[index + 1];
    const bool falls = next.in_use() < 0.98 * moment.in_use() || next.resident() < 0.98 * moment.resident();
    if (end - next.seconds > std::min(0.2 * end, kLongestExit)) break;
    if (!falls && (last != moments.size() - 1 || end - moment.seconds > kLongestLinger)) break;
    if (falls) last = index;
  }
  return last;
}

// All but the causes.
Diagnosis outline_of(const Profile& profile) {
  constexpr double kShortestForTrend = 0.3;
  Diagnosis outline;
  outline.last_moment = profile.summary.exit_code ? before_exit(profile.moments) : profile.moments.size() - 1;
  const MemorySample& end = profile.moments[outline.last_moment];
  outline.end = MemoryParts::at(end, profile.summary.is_attached);
  outline.shows_trend =
      end.seconds >= kShortestForTrend && outline.last_moment + 1 >= Diagnosis::kFewestMoments;
  outline.lowest = outline.highest = end.resident();
  for (size_t index = moment_at(profile.moments, end.seconds / 2); index < outline.last_moment; ++index) {
    outline.lowest = std::min(outline.lowest, profile.moments[index].resident());
    outline.highest = std::max(outline.highest, profile.moments[index].resident());
  }
  for (const HotSpot& spot : HotSpots(profile, profile.mappings, false).ranked(kSiteMetrics[1]))
    outline.mappings.emplace_back(spot, spot.figures.bytes_at(outline.last_moment));
  std::stable_sort(outline.mappings.begin(), outline.mappings.end(),
                   [](const auto& left, const auto& right) { return left.second > right.second; });
  return outline;
}

bool stands(const Lead& lead, const std::vector<Lead>& all) {
  return !lead.yields_to || std::none_of(all.begin(), all.end(), [&](const Lead& other) {
    return lead.yields_to(other.cause) && stands(other, all);
  });
}

// Certain growth comes first. Doubtful growth that is slight beside another cause only distracts.
std::vector<Cause> rank(const std::vector<Lead>& leads) {
  std::vector<Cause> causes;
  for (const Lead& lead : leads) {
    if (stands(lead, leads)) causes.push_back(lead.cause);
  }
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
  return causes;
}

}  // namespace

Diagnosis diagnose(const Profile& profile, const std::vector<HotSpot>& spots) {
  if (profile.moments.empty()) return {};
  Diagnosis diagnosis = outline_of(profile);
  const Evidence evidence{profile, spots, diagnosis,
                          std::span(profile.moments).first(diagnosis.last_moment + 1)};
  std::vector<Lead> leads;
  for (Finder* find : kFinders) {
    for (Lead& lead : find(evidence)) leads.push_back(std::move(lead));
  }
  diagnosis.causes = rank(leads);
  for (Cause& cause : diagnosis.causes) {
    cause.moment = evidence.end();
    cause.command = profile.summary.command;
    if (cause.spot && cause.rise) cause.spot->callers = cause.spot->growing_callers;
  }
  return diagnosis;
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
