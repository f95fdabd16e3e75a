// The one set of whole stacks that a page shows, those of mappings among them.
#pragma once

#include "profiler/analysis/steps.h"
#include "profiler/export/report.h"

namespace allocswap {

struct PageStacks {
  struct Spot {
    std::string title, place;
    bool is_mapping, is_in_verdict;
  };
  struct Stack {
    std::vector<uint32_t> frames;  // Outermost first.
    uint32_t spot, holder;
    size_t process;  // Those of a diff's base come after the others.
    size_t inner;    // How many frames its spot's title and those within it take.
    SiteFigures figures;
  };

  explicit PageStacks(const ReportRequest& request);
  // Keeps so many whole. Each of the others joins those of its spot and process under the frame kSmallStacks.
  void keep_largest(size_t count);

  static constexpr uint32_t kSmallStacks = 0;
  // One step for each function of each file, whatever its line. The first, kSmallStacks, is null.
  std::vector<const Step*> frames{nullptr};
  std::vector<Spot> spots;
  std::vector<Stack> stacks;  // Sorted by their frames.
};

}  // namespace allocswap
