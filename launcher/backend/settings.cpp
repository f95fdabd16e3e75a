#include "launcher/backend/settings.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// These separate the items of an allocator's list, so a key cannot hold them. Only jemalloc has values
// that are text, and those may hold the colon.
constexpr std::string_view kSeparators = ":,= \t\n";

std::string whole_number(const Setting& setting, const std::string& text, const std::string& what) {
  int64_t number = 0;
  if (setting.kind == Setting::kBytes) {
    number = parse_bytes(text, what);
  } else if (setting.kind == Setting::kMilliseconds && !text.starts_with('-')) {
    number = std::llround(parse_duration(text, what, 1e-3) * 1e3);
  } else if (const auto flag = to_boolean(text); flag && setting.most == 2) {
    number = *flag ? 1 : 0;
  } else {
    number = parse_integer(text, what, setting.least, std::min<int64_t>(setting.most, INT32_MAX));
  }
  if (number < setting.least) fail(what, ": '", text, "' is below the least value, ", setting.least);
  if (number > setting.most) fail(what, ": '", text, "' is over the greatest value, ", setting.most);
  return cat(std::min(number, setting.highest_heeded));
}

std::string translate_value(const Setting& setting, const std::string& text, const Description& description,
                            const std::string& what) {
  switch (setting.kind) {
    case Setting::kBoolean:
      if (const auto flag = to_boolean(text))
        return std::string(*flag ? description.true_word : description.false_word);
      fail(what, ": '", text, "' is neither true nor false");
    case Setting::kNumber:
      if (const auto number = to_number(text); number && *number >= 0) return cat(*number);
      fail(what, ": '", text, "' is not a number of 0 or more");
    case Setting::kChoice:
      if (contains(split(setting.choices, " "), lower_case(text))) return lower_case(text);
      fail(what, ": '", text, "' is not allowed; ", suggest(text, split(setting.choices, " ")));
    case Setting::kText:
      if (text.find_first_of(kSeparators.substr(1)) == std::string::npos) return text;
      fail(what, ": the value cannot hold a comma, an equals sign or a space");
    default:
      return whole_number(setting, text, what);
  }
}

// Its name in this version. Empty if this version lacks it.
std::string_view name_in(const Setting& setting, Version version) {
  if (version >= setting.until) return "";
  return version >= setting.since ? setting.name : setting.earlier_name;
}

}  // namespace

Values translate_settings(const Values& values, const Description& description, Version version,
                          Notices& notices) {
  const std::string title = cat(description.name, " ", version.text());
  const bool unfamiliar = !version.is_known() || version > description.newest_known;
  if (!version.is_known()) version = description.newest_known;
  Values translated;
  for (const auto& [spelled, value] : values) {
    const std::string key = spelled.substr(
        spelled.starts_with(description.setting_prefix) ? description.setting_prefix.size() : 0);
    const std::string what = cat(description.name, "+", key);
    const auto is_named = [&](const Setting& setting) {
      return !key.empty() && (setting.name == key || setting.earlier_name == key);
    };
    const auto found = std::find_if(
        description.settings.begin(), description.settings.end(),
        [&](const Setting& setting) { return is_named(setting) && !name_in(setting, version).empty(); });
    if (found != description.settings.end()) {
      Setting setting = *found;
      if (version < setting.since)
        setting.least = std::max<int64_t>(setting.least, 0);  // -1 came with the name.
      const std::string checked = translate_value(setting, value, description, what);
      if (version >= setting.heeded_since && version < setting.heeded_until) {
        assign(translated, name_in(setting, version), checked);
      } else {
        notices.push_back({Notice::kSettingIgnored, key, title});
      }
      continue;
    }
    if (description.settings.empty())
      fail("+", key, ": no settings are known for this library; set its own variables instead");
    if (unfamiliar && (key + value).find_first_of(kSeparators) == std::string::npos) {
      notices.push_back({Notice::kSettingUnchecked, key, title});
      assign(translated, key, translate_value({key, Setting::kText}, value, description, what));
      continue;
    }
    Strings known;
    for (const Setting& setting : description.settings) {
      if (!name_in(setting, version).empty()) known.emplace_back(name_in(setting, version));
    }
    const bool in_other_versions =
        std::any_of(description.settings.begin(), description.settings.end(), is_named);
    fail(title, " has no setting '", key, "'", in_other_versions ? " (other versions do); " : "; ",
         suggest(key, known));
  }
  return translated;
}

}  // namespace allocswap
