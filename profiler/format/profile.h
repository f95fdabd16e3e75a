// A profile with its names resolved. It needs no binary to be read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/format/summary.h"
#include "support/text.h"

namespace allocswap {

struct SourceLine {
  std::string function;
  std::string file;  // Empty if unknown.
  int line = 0;
};

// One return address.
struct Location {
  size_t module = 0;
  uint64_t offset = 0;
  uint64_t function_size = 0;
  bool named = false;             // Otherwise the function is called MODULE+OFFSET.
  std::vector<SourceLine> lines;  // Innermost first, and never empty. All but the last were inlined.
};

inline constexpr std::string_view kCutName = "[frames missing]";

struct Profile {
  struct Site {
    size_t process = 0;
    std::vector<uint32_t> stack;  // Locations, innermost first, and never empty.
    SiteFigures figures;
    bool is_base = false;  // Of the older run, in a comparison of two.
  };

  RunSummary summary;
  bool exact = false;
  std::vector<ModuleFile> modules;
  std::vector<Location> locations;
  std::vector<Site> sites;
  // Calls of mmap. Their histories hold resident bytes.
  std::vector<Site> mappings;
  std::vector<TimelinePoint> timeline;
  std::vector<MemorySample> moments;
  std::string largest_file;
  // These are not saved.
  bool has_site_history = true;  // Without it, the moments have only what the timeline has.
  size_t runs = 1;
  bool is_filtered = false;
  double kept_by_runtime = 0;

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
};

}  // namespace allocswap
