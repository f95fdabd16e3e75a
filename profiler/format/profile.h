// A profile with its names resolved. It needs no binary to be read.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/format/summary.h"
#include "support/text.h"

namespace allocswap {

// One return address, or a place in interpreted code.
struct Location {
  size_t module = 0;
  uint64_t offset = 0;
  uint64_t function_size = 0;
  bool named = false;             // Otherwise the function is called MODULE+OFFSET.
  std::vector<SourceLine> lines;  // Innermost first, and never empty. All but the last were inlined.

  [[nodiscard]] bool is_interpreted() const { return module == 0 && !lines[0].file.empty(); }
};

inline constexpr std::string_view kCutName = "[frames missing]";

struct Profile {
  struct Site {
    size_t process = 0;
    std::vector<uint32_t> stack;  // Locations, innermost first, and never empty.
    SiteFigures figures;
    uint32_t holder = 0;   // Into `holders`: the root that reached most of its blocks.
    bool is_base = false;  // Of the older run, in a comparison of two.
  };

  // Part of a run. Its times count from `from`.
  struct Window {
    double from = 0, seconds = 0;
    bool ends_early = false;
  };

  RunSummary summary;
  bool exact = false, checks_leaks = false;
  std::vector<ModuleFile> modules;
  std::vector<Location> locations;
  std::vector<Site> sites;
  // Calls of mmap. Their histories hold resident bytes.
  std::vector<Site> mappings;
  std::vector<TimelinePoint> timeline;
  std::vector<MemorySample> moments;
  LargestFile largest_file;
  Strings holders{""};
  double memory_limit = 0;  // What the tree could grow to in its control group, or 0.
  // These are not saved.
  bool has_site_history = true;  // Without it, the moments have only what the timeline has.
  bool has_allocation_history = true;
  size_t runs = 1;
  bool lacks_sites = false, lacks_processes = false;
  std::optional<Window> window;
  double kept_by_runtime = 0;
  std::set<std::string>
      known_wrappers;  // Found before sites were left out, so that the others keep their names.

  [[nodiscard]] bool is_filtered() const { return lacks_sites || lacks_processes; }
  // The totals of its processes then count more than is left.
  [[nodiscard]] bool goes_by_sites() const { return lacks_sites || window; }
  [[nodiscard]] double start() const { return window ? window->from : 0; }
  // Summed, with the best outcome of any process.
  [[nodiscard]] CensusOfProcess census() const;

  // The most that was live at one time. For several processes it is polled, and so may be too low.
  // For several runs, or for some sites only, it is `summed_peaks`.
  [[nodiscard]] Estimate peak() const;
  [[nodiscard]] Estimate summed_peaks() const;
  [[nodiscard]] Estimate leaked() const;
  [[nodiscard]] SiteFigures total(bool of_base = false) const;
  [[nodiscard]] bool is_sampled() const;
};

// The index of the first that is no earlier.
size_t moment_at(const std::vector<MemorySample>& moments, double seconds);

struct SiteMetric {
  std::string_view name, title;
  Estimate SiteFigures::*figure;
  bool is_bytes;
};

inline constexpr std::array kSiteMetrics{
    SiteMetric{"allocations", "allocations", &SiteFigures::allocations, false},
    SiteMetric{"bytes", "bytes allocated", &SiteFigures::bytes, true},
    SiteMetric{"peak", "bytes live at the peak", &SiteFigures::peak, true},
    SiteMetric{"leaked", "bytes never freed", &SiteFigures::leaked, true},
    SiteMetric{"temporary", "temporary allocations", &SiteFigures::temporary, false},
    SiteMetric{"lost", "bytes lost", &SiteFigures::lost, true},
};

// Mappings have it too.
inline constexpr SiteMetric kResident{"resident", "bytes resident at the end", &SiteFigures::resident, true};

// Without `lost`, unless a census has examined a process of each.
std::span<const SiteMetric> metrics_of(const Profile& profile, const Profile* base = nullptr);

}  // namespace allocswap
