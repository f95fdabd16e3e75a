#include "profiler/analysis/changes.h"

#include <algorithm>

namespace allocswap {
namespace {

// Two builds are often in two folders, or have two names.
std::string_view arguments_of(std::string_view command) {
  return command.substr(std::min(command.find(' '), command.size()));
}

std::string_view program_of(std::string_view command) {
  return base_name(command.substr(0, command.find(' ')));
}

bool shares_no_site(const std::vector<HotSpot>& spots) {
  return std::none_of(spots.begin(), spots.end(), [](const HotSpot& spot) {
    return spot.figures.samples > 0 && spot.before.samples > 0;
  });
}

size_t gaps_in(const RunSummary& summary) {
  const Losses& lost = summary.losses;
  return lost.processes + lost.threads + lost.samples + lost.damaged_records + lost.sandboxed;
}

// A function with no name goes by its offset, which moves with each build.
std::optional<std::string> rebuilt_without_names(const Profile& newer, const Profile& base,
                                                 const std::vector<HotSpot>& spots) {
  const double all = newer.total().bytes.value + base.total().bytes.value;
  for (const HotSpot& spot : spots) {
    if (spot.named || spot.figures.bytes.value + spot.before.bytes.value < all / 100) continue;
    const auto id_in = [&](const Profile& profile) {
      const auto found = std::find_if(
          profile.modules.begin(), profile.modules.end(),
          [&](const ModuleFile& file) { return base_name(file.path) == base_name(spot.module); });
      return found != profile.modules.end() ? found->build_id : "";
    };
    if (id_in(newer) != id_in(base)) return spot.module;
  }
  return std::nullopt;
}

}  // namespace

Estimate total_of(const Profile& profile, const SiteMetric& metric) {
  if (metric.figure == &SiteFigures::peak) return profile.summed_peaks();
  if (metric.figure == &SiteFigures::leaked) return profile.leaked();
  if (profile.goes_by_sites() || metric.figure == &SiteFigures::temporary ||
      metric.figure == &SiteFigures::lost)
    return profile.total().*metric.figure;
  const Counts counts = total_counts(profile.summary.processes);
  return {static_cast<double>(metric.is_bytes ? counts.allocated_bytes() : counts.allocations())};
}

bool GrowthLimit::is_exceeded(const Profile& newer, const Profile& base) const {
  const Estimate before = total_of(base, *metric);
  const double factor = is_share ? 1 + amount : 1;
  const Estimate excess = total_of(newer, *metric) - Estimate{factor * before.value + (is_share ? 0 : amount),
                                                              factor * factor * before.variance};
  return excess.value > std::max(excess.margin(), 0.5);
}

std::vector<Mismatch> find_mismatches(const Profile& newer, const Profile& base,
                                      const std::vector<HotSpot>& spots) {
  const RunSummary &one = newer.summary, &other = base.summary;
  const auto was_cut = [](const RunSummary& summary) { return summary.was_stopped || !summary.exit_code; };
  // Two snapshots of one run are meant to differ in length.
  const bool is_same_run = !one.processes.empty() && !other.processes.empty() &&
                           one.processes[0].pid == other.processes[0].pid &&
                           std::abs(one.start_time - other.start_time) <= 2;
  std::vector<Mismatch> found;
  const auto add_if = [&](bool differs, Mismatch::Kind kind) {
    if (differs) found.push_back({kind});
  };
  add_if(arguments_of(one.command) != arguments_of(other.command) ||
             (program_of(one.command) != program_of(other.command) && shares_no_site(spots)),
         Mismatch::kCommand);
  add_if(one.spec != other.spec, Mismatch::kBackend);
  add_if(!is_same_run && one.exit_code != other.exit_code, Mismatch::kEnding);
  add_if(!is_same_run && (was_cut(one) || was_cut(other)) &&
             std::abs(one.use.seconds - other.use.seconds) > 0.1 * other.use.seconds,
         Mismatch::kDuration);
  add_if(newer.runs != base.runs, Mismatch::kRuns);
  add_if(gaps_in(one) + gaps_in(other) > 0 || one.left_out.size() != other.left_out.size() ||
             one.processes.empty() != other.processes.empty(),
         Mismatch::kCoverage);
  if (const auto module = rebuilt_without_names(newer, base, spots))
    found.push_back({Mismatch::kUnnamedCode, *module});
  return found;
}

}  // namespace allocswap
