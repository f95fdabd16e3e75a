#include "profiler/export/page_stacks.h"

#include <algorithm>

#include "profiler/export/site_text.h"

namespace allocswap {
namespace {

bool is_in_verdict(const ReportRequest& request, const HotSpot& spot) {
  if (request.base != nullptr || request.diagnosis().causes.empty()) return false;
  const Cause& cause = request.diagnosis().causes[0];
  const HotSpot* blamed = !cause.shares.empty() ? &cause.shares[0].first
                          : cause.spot          ? &*cause.spot
                                                : nullptr;
  if (blamed == nullptr) return false;
  // Runs are diagnosed alone, and summed by name.
  return request.profile.runs > 1 ? blamed->title() == spot.title() && blamed->function == spot.function
                                  : site_name(*blamed) == site_name(spot) && blamed->members == spot.members;
}

void sort_by_frames(std::vector<PageStacks::Stack>& stacks) {
  std::stable_sort(stacks.begin(), stacks.end(),
                   [](const auto& left, const auto& right) { return left.frames < right.frames; });
}

auto amounts_to_rank_by(const SiteFigures& figures) {
  return std::array{figures.allocations.value, figures.bytes.value,     figures.peak.value,
                    figures.leaked.value,      figures.temporary.value, figures.lost.value,
                    figures.resident.value,    figures.census.pinned,   figures.census.copied};
}

}  // namespace

PageStacks::PageStacks(const ReportRequest& request) {
  const Profile& profile = request.profile;
  Steps& steps = request.all_spots().steps();
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::string_view>, uint32_t> by_names;
  std::vector<std::vector<uint32_t>> of_location(profile.locations.size());
  const auto frames_at = [&](uint32_t location) -> const std::vector<uint32_t>& {
    if (!of_location[location].empty()) return of_location[location];
    for (const Step& step : steps.at(location)) {
      const auto [known, is_new] = by_names.try_emplace(
          {step.line->function, step.line->file, profile.modules[step.location->module].path}, frames.size());
      if (is_new) frames.push_back(&step);
      of_location[location].push_back(known->second);
    }
    return of_location[location];
  };
  const auto add_stack = [&](std::vector<Profile::Site> Profile::*list, size_t index) {
    const Profile::Site& site = (profile.*list)[index];
    const size_t from_end = (profile.*list).size() - index;
    const size_t process = site.is_base
                               ? profile.summary.processes.size() +
                                     (request.base->*list).end()[-static_cast<ptrdiff_t>(from_end)].process
                               : site.process;
    Stack& stack = stacks.emplace_back(
        Stack{{}, static_cast<uint32_t>(spots.size()), site.holder, process, 0, site.figures});
    const Step* const own = steps.own_step(site);
    const Step* const title = own != nullptr ? own : steps.blame(site, 1)[0];
    for (const uint32_t location : site.stack) {
      if (stack.inner == 0 && title->location == &profile.locations[location])
        stack.inner = stack.frames.size() + (title - steps.at(location).data()) + 1;
      stack.frames.insert(stack.frames.end(), frames_at(location).begin(), frames_at(location).end());
    }
    std::reverse(stack.frames.begin(), stack.frames.end());
  };
  const HotSpots mappings = request.all_spots().of_mappings(profile);
  for (const bool is_mapping : {false, true}) {
    for (const HotSpot& spot : (is_mapping ? mappings : request.all_spots()).all()) {
      for (const uint32_t member : spot.members)
        add_stack(is_mapping ? &Profile::mappings : &Profile::sites, member);
      spots.push_back({spot.title(), after_title(spot), is_mapping, is_in_verdict(request, spot)});
    }
  }
  sort_by_frames(stacks);
}

// A stack is as large as its largest share of any figure.
void PageStacks::keep_largest(size_t count) {
  if (count >= stacks.size()) return;
  SiteFigures total;
  for (const Stack& stack : stacks) total += stack.figures;
  const auto totals = amounts_to_rank_by(total);
  std::vector<std::pair<double, size_t>> order;
  for (const Stack& stack : stacks) {
    double share = 0;
    for (size_t index = 0; const double amount : amounts_to_rank_by(stack.figures))
      share = std::max(share, amount / std::max(totals[index++], 1.0));
    order.emplace_back(stack.frames[0] == kSmallStacks ? 0 : -share, order.size());
  }
  std::sort(order.begin(), order.end());
  std::vector<Stack> kept;
  absl::flat_hash_map<std::pair<uint32_t, size_t>, size_t> sums;
  for (const auto& [share, index] : order) {
    Stack& stack = stacks[index];
    if (kept.size() >= count) {
      const auto [sum, is_new] = sums.try_emplace({stack.spot, stack.process}, kept.size());
      if (!is_new) {
        kept[sum->second].figures += stack.figures;
        continue;
      }
      // Only the title's frame is sure to be in them all.
      stack.frames = {kSmallStacks, stack.frames[stack.frames.size() - stack.inner]};
      stack.inner = 1;
    }
    kept.push_back(std::move(stack));
  }
  sort_by_frames(stacks = std::move(kept));
}

}  // namespace allocswap
