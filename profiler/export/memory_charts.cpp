#include "profiler/export/memory_charts.h"

#include <algorithm>

#include "support/html.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string over_time(std::vector<Series> series, Marks marks) {
  return xy_chart(std::move(series), {"time", format_duration}, {"memory", format_bytes}, marks);
}

// The parts of a moment are read one after another, and so may add up to more than there ever was.
std::vector<Series> bands_of(const Profile& profile, double peak) {
  std::vector<Series> bands{
      {"files", {}}, {"live blocks", {}}, {"allocator", {}}, {"outside malloc", {}}, {"unknown", {}}};
  bool has_unknown = false;
  for (const MemorySample& moment : profile.moments) {
    const MemoryParts parts = MemoryParts::at(moment, profile.summary.is_attached);
    const double share = parts.resident > peak ? peak / parts.resident : 1;
    double left = parts.resident;
    for (auto band = bands.begin();
         const auto& bytes : {parts.files, parts.live, parts.allocator, parts.outside_malloc}) {
      band++->points.emplace_back(profile.start() + moment.seconds, share * bytes.value_or(0));
      left -= bytes.value_or(0);
    }
    bands.back().points.emplace_back(profile.start() + moment.seconds, share * std::max(left, 0.0));
    has_unknown = has_unknown || !parts.allocator;
  }
  if (!has_unknown) bands.pop_back();
  return bands;
}

// The total is read far more often than its parts, and the kernel knows a peak that fell between two
// readings.
std::string resident_section(const ReportRequest& request) {
  const Profile& profile = request.profile;
  const double peak = profile.summary.use.peak_resident_bytes, start = profile.start();
  std::vector<Series> series = bands_of(profile, peak);
  Series total{.name = "resident", .points = {}, .is_line = true};
  double highest = 0;
  for (const TimelinePoint& point : profile.timeline) {
    total.points.emplace_back(start + point.seconds, std::min(point.resident_bytes, peak));
    highest = std::max(highest, point.resident_bytes);
  }
  std::string caption = request.diagnosis().end ? cat("At the end: ", parts_sentence(request), ".") : "";
  if (!profile.timeline.empty() || !profile.moments.empty()) {
    const double end = start + (profile.window ? profile.window->seconds : profile.summary.use.seconds);
    series.push_back(std::move(total));
    series.push_back(
        {.name = cat("peak ", format_bytes(peak)), .points = {{start, peak}, {end, peak}}, .is_line = true});
    if (highest < 0.95 * peak)
      caption +=
          " The peak is the kernel's own count. It may fall between two readings, and it has shared pages "
          "whole.";
  }
  return html_section("Resident memory", over_time(series, Marks::kBands), caption);
}

// Those of the verdict, and then those that grew most in the second half, or else the largest.
std::string sites_chart(const ReportRequest& request) {
  constexpr size_t kMostLines = 6;
  const std::vector<MemorySample>& moments = request.profile.moments;
  const Diagnosis& diagnosis = request.diagnosis();
  std::vector<HotSpot> spots = request.all_spots().all();
  for (const auto& [spot, bytes] : diagnosis.mappings) {
    spots.push_back(spot);
    (spot.own ? spots.back().own->function : spots.back().function) += " (mmap)";
  }
  const size_t middle = moment_at(moments, moments[diagnosis.last_moment].seconds / 2);
  const auto rank = [&](const HotSpot& spot) {
    const bool is_cause =
        std::any_of(diagnosis.causes.begin(), diagnosis.causes.end(), [&](const Cause& cause) {
          return cause.spot && cause.spot->figures.history == spot.figures.history;
        });
    const double last = spot.figures.bytes_at(diagnosis.last_moment);
    return std::pair(is_cause, std::max(last - spot.figures.bytes_at(middle), last / 100));
  };
  std::erase_if(spots, [](const HotSpot& spot) { return spot.figures.history.empty(); });
  std::stable_sort(spots.begin(), spots.end(),
                   [&](const HotSpot& left, const HotSpot& right) { return rank(left) > rank(right); });
  std::vector<Series> lines;
  for (const HotSpot& spot : std::span(spots).first(std::min(spots.size(), kMostLines))) {
    Series& line = lines.emplace_back(Series{spot.title(), {}});
    for (size_t index = 0; index < moments.size() && index <= diagnosis.last_moment; ++index)
      line.points.emplace_back(request.profile.start() + moments[index].seconds,
                               spot.figures.bytes_at(index));
  }
  return over_time(lines, Marks::kLines);
}

}  // namespace

std::string memory_charts(const ReportRequest& request) {
  const Profile& profile = request.profile;
  return cat(R"(<div class="pair" id="charts">)", resident_section(request),
             profile.moments.empty() || !profile.has_site_history ||
                     (profile.sites.empty() && profile.mappings.empty())
                 ? ""
                 : html_section("Sites over time", sites_chart(request),
                                "Those that grew most in the second half, or else the largest."),
             "</div>");
}

}  // namespace allocswap
