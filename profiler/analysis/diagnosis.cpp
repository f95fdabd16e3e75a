#include "profiler/analysis/diagnosis.h"

#include <algorithm>
#include <utility>

#include "profiler/analysis/causes/evidence.h"

namespace allocswap {

Finder find_lost_blocks, find_heap_growth, find_outside_malloc, find_copied_pages, find_held_memory,
    find_uneven_growth, find_file_pages;

namespace {

constexpr std::array kFinders{find_lost_blocks, find_heap_growth,   find_outside_malloc, find_copied_pages,
                              find_held_memory, find_uneven_growth, find_file_pages};

constexpr double kShortestForTrend = 0.3;

// The last moment before the program let go of its memory and ended.
size_t before_exit(const Profile& profile) {
  constexpr double kLongestLinger = 0.35;
  const std::vector<MemorySample>& moments = profile.moments;
  const double end = moments.back().seconds;
  size_t last = moments.size() - 1;
  if (!profile.summary.exit_code || (profile.window && profile.window->ends_early)) return last;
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
Diagnosis outline_of(const Profile& profile, const HotSpots& mappings) {
  Diagnosis outline;
  outline.last_moment = before_exit(profile);
  const MemorySample& end = profile.moments[outline.last_moment];
  outline.end = MemoryParts::at(end, profile.summary.is_attached);
  outline.shows_trend =
      end.seconds >= kShortestForTrend && outline.last_moment + 1 >= Diagnosis::kFewestMoments;
  outline.lowest = outline.highest = end.resident();
  for (size_t index = moment_at(profile.moments, end.seconds / 2); index < outline.last_moment; ++index) {
    outline.lowest = std::min(outline.lowest, profile.moments[index].resident());
    outline.highest = std::max(outline.highest, profile.moments[index].resident());
  }
  for (const HotSpot& spot : mappings.ranked(kSiteMetrics[1]))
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

// A job neither waits for work nor has to be stopped. Format 1 recorded neither.
bool is_job(const Evidence& evidence) {
  constexpr double kShareOfWaiting = 0.3;
  const Profile& profile = evidence.profile;
  double waited = 0;
  for (double since = evidence.moments.front().seconds; const MemorySample& moment : evidence.moments)
    waited += moment.waiting * (moment.seconds - std::exchange(since, moment.seconds));
  return profile.has_site_history && profile.summary.exit_code && !profile.summary.was_stopped &&
         waited <= kShareOfWaiting * (evidence.end().seconds - evidence.moments.front().seconds);
}

Cause finished(const Evidence& evidence) {
  Cause cause{Cause::kFinished, evidence.profile.peak().value};
  for (HotSpot& spot : evidence.spots.ranked(kSiteMetrics[2], 1)) {
    if (spot.figures.peak.value > 0) cause.spot = std::move(spot);
  }
  return cause;
}

// What is proven comes first, and then what goes on. Growth that is slight beside other growth only
// distracts.
std::vector<Cause> rank(const std::vector<Lead>& leads) {
  std::vector<Cause> causes;
  double most = 0;
  for (const Lead& lead : leads) {
    if (!stands(lead, leads)) continue;
    causes.push_back(lead.cause);
    if (lead.cause.rise) most = std::max(most, lead.cause.size());
  }
  std::erase_if(causes, [&](const Cause& cause) {
    return cause.rise && cause.kind != Cause::kLeak && cause.size() < most / 20;
  });
  const auto weight = [](const Cause& cause) {
    return std::tuple(cause.kind == Cause::kLeak, cause.rises_steadily() && !cause.is_of_reused_objects(),
                      cause.rises_steadily() && !cause.rise.value_or(Rise{}).is_slowing, cause.size());
  };
  std::stable_sort(causes.begin(), causes.end(),
                   [&](const Cause& left, const Cause& right) { return weight(left) > weight(right); });
  return causes;
}

}  // namespace

std::optional<double> Cause::seconds_to_limit() const {
  if (!rise || memory_limit == 0 || rise->until < moment.seconds || processes > 1 || is_being_written)
    return std::nullopt;
  return std::max(memory_limit - moment.resident(), 0.0) / rise->rate().value;
}

void note_what_is_left(Profile& profile) {
  const size_t last = profile.moments.empty() ? 0 : before_exit(profile);
  for (std::vector<Profile::Site>* sites : {&profile.sites, &profile.mappings}) {
    for (Profile::Site& site : *sites) {
      SiteFigures& figures = site.figures;
      figures.resident = figures.sampled(figures.bytes_at(last));
      figures.referenced = figures.sampled(std::max(figures.census.examined - figures.lost.value, 0.0));
    }
  }
}

// A run too short for any moment may still have had its census at the exit.
Diagnosis diagnose(const Profile& profile, const HotSpots& spots) {
  const HotSpots mappings = spots.of_mappings(profile);
  const bool has_moments = !profile.moments.empty();
  const MemorySample start;
  Diagnosis diagnosis = has_moments ? outline_of(profile, mappings) : Diagnosis{};
  const Evidence evidence{
      profile, spots, mappings, diagnosis,
      std::span(has_moments ? profile.moments.data() : &start, diagnosis.last_moment + 1)};
  std::vector<Lead> leads;
  for (Finder* find : kFinders) {
    for (Lead& lead : find(evidence)) leads.push_back(std::move(lead));
  }
  const bool has_finished = is_job(evidence);
  std::erase_if(leads, [&](const Lead& lead) { return has_finished && lead.cause.kind == Cause::kGrowing; });
  diagnosis.causes = rank(leads);
  if (has_finished && diagnosis.causes.empty() && profile.summary.use.seconds >= kShortestForTrend &&
      !profile.sites.empty())
    diagnosis.causes.push_back(finished(evidence));
  for (Cause& cause : diagnosis.causes) {
    cause.moment = evidence.end();
    cause.memory_limit = profile.memory_limit;
    cause.command = profile.summary.command;
  }
  return diagnosis;
}

void merge(Diagnosis& sum, const Diagnosis& more) {
  for (const Cause& cause : more.causes) {
    const auto same = std::find_if(sum.causes.begin(), sum.causes.end(), [&](const Cause& known) {
      const auto key = [](const Cause& each) {
        return std::tuple(each.kind, each.part, each.spot ? each.spot->title() : "");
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
  if (!sum.causes.empty() && sum.causes[0].kind != Cause::kFinished)
    std::erase_if(sum.causes, [](const Cause& cause) { return cause.kind == Cause::kFinished; });
  for (const auto& [spot, bytes] : more.mappings) {
    const auto same =
        std::find_if(sum.mappings.begin(), sum.mappings.end(),
                     [&name = spot.title()](const auto& known) { return known.first.title() == name; });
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
