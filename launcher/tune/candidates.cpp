#include "launcher/tune/candidates.h"

#include <algorithm>

#include "support/error.h"

namespace allocswap {
namespace {

bool applies(const Knob& knob, Knob::Aim aim, const AllocationPattern& pattern) {
  return knob.aim == aim && (knob.needs == nullptr || pattern.*knob.needs);
}

}  // namespace

std::vector<Spec> SearchSpace::openings(Knob::Aim aim, const AllocationPattern& pattern) const {
  // "thp" and "nothp" stand for the side with and without huge pages, whatever a backend calls that side.
  std::vector<Strings> variations{{"lean"}, {"trim=1"}, {"nothp"}};
  if (aim == Knob::kSpeed) variations = {{"thp"}, {huge_page_mode == "always" ? "" : "nothp"}};
  std::vector<Spec> specs;
  for (const Strings& variation : variations) {
    for (const Backend& backend : backends) {
      Strings modifiers = variation;
      if (aim == Knob::kSpeed && pattern.large_blocks) modifiers.emplace_back("keep");
      const Strings pages = backend.description->page_modifiers(backend.version, huge_page_mode);
      std::erase_if(modifiers, [&](const std::string& modifier) {
        if (modifier == "keep" || modifier == "lean") return !backend.description->has_keep_and_lean;
        return modifier.ends_with("thp") && !contains(pages, modifier);
      });
      for (const Knob& knob : backend.knobs) {
        if (knob.opens && applies(knob, aim, pattern)) modifiers.emplace_back(knob.modifiers);
      }
      if (prefault && backend.description->maps_ahead && variation == Strings{"thp"})
        modifiers.emplace_back("prefault");
      if (direct && aim == Knob::kSpeed) modifiers.emplace_back("direct");
      specs.push_back(backend.start);
      // Where the user's own modifiers disagree with ours, theirs stand.
      for (const std::string& modifier : modifiers) {
        if (auto longer = backend.extend(specs.back(), modifier)) specs.back() = *longer;
      }
    }
  }
  return specs;
}

bool SearchSpace::Backend::covers(const Spec& spec) const {
  const Strings kept = start.modifiers();
  return spec.backend == start.backend &&
         std::all_of(kept.begin(), kept.end(),
                     [&](const std::string& modifier) { return contains(spec.steps(), modifier); });
}

std::optional<Spec> SearchSpace::Backend::extend(Spec spec, std::string_view modifiers) const {
  const std::string before = spec.text();
  try {
    for (const std::string& modifier : split(modifiers, "+")) spec.add_modifier(modifier);
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto has = [](const Values& values, const auto& setting) {
    return std::find(values.begin(), values.end(), setting) != values.end();
  };
  const Values implied = description->presets(spec, version).values;
  std::erase_if(spec.settings,
                [&](const auto& setting) { return has(implied, setting) && !has(start.settings, setting); });
  return spec.text() != before && covers(spec) ? std::optional(spec) : std::nullopt;
}

std::vector<Spec> SearchSpace::steps_from(const Spec& spec, Knob::Aim aim,
                                          const AllocationPattern& pattern) const {
  std::vector<Spec> specs;
  for (const Backend& backend : backends) {
    if (!backend.covers(spec)) continue;
    std::vector<std::string_view> steps;
    if (direct && aim == Knob::kSpeed)
      steps.emplace_back(spec.is_direct() && may_widen_direct ? "direct=all" : "direct");
    if (prefault && backend.description->maps_ahead && aim == Knob::kSpeed) steps.emplace_back("prefault");
    for (const Knob& knob : backend.knobs) {
      if (applies(knob, aim, pattern)) steps.push_back(knob.modifiers);
    }
    const Strings pages = backend.description->page_modifiers(backend.version, huge_page_mode);
    for (const std::string& modifier : pages) {
      if (aim == Knob::kSpeed || modifier == "nothp") steps.emplace_back(modifier);
    }
    for (const std::string_view step : steps) {
      if (auto longer = backend.extend(spec, step)) specs.push_back(std::move(*longer));
    }
  }
  return specs;
}

std::vector<Spec> SearchSpace::simplifications(const Spec& spec) const {
  std::vector<Spec> specs;
  for (const std::string& modifier : spec.modifiers()) {
    Strings rest = spec.steps();
    std::erase(rest, modifier);
    const Spec shorter = Spec::of(spec.backend, rest);
    if (shorter.text() != spec.text() &&
        std::any_of(backends.begin(), backends.end(),
                    [&](const Backend& backend) { return backend.covers(shorter); }))
      specs.push_back(shorter);
  }
  return specs;
}

}  // namespace allocswap
