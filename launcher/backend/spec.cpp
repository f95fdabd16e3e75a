#include "launcher/backend/spec.h"

#include <algorithm>

#include "launcher/backend/description.h"
#include "launcher/system/search.h"
#include "support/error.h"
#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

Strings backend_names() {
  Strings names;
  for (const Description* backend : all_backends()) names.emplace_back(backend->name);
  names.emplace_back(Spec::kStock);
  return names;
}

// A path may have plus signs of its own: take the longest start that names a file.
size_t length_of_path(std::string_view text) {
  for (size_t end = text.size(); end != std::string_view::npos && end > 0; end = text.rfind('+', end - 1)) {
    if (is_regular_file(std::string(text.substr(0, end)))) return end;
  }
  const size_t slash = text.rfind('/');
  return std::min(text.find('+', slash == std::string_view::npos ? 0 : slash), text.size());
}

}  // namespace

void assign(Values& values, std::string_view key, std::string_view value) {
  const auto found =
      std::find_if(values.begin(), values.end(), [&](const auto& item) { return item.first == key; });
  if (found != values.end()) {
    found->second = value;
  } else {
    values.emplace_back(key, value);
  }
}

Spec Spec::parse(std::string_view text) {
  text = trimmed(text);
  size_t length = std::min(text.find('+'), text.size());
  std::string name = lower_case(text.substr(0, length));
  if (!contains(backend_names(), name)) {
    if (!contains(text, "/") && !contains(name, ".so")) {
      fail("unknown backend '", text.substr(0, length), "'; ", suggest(name, backend_names()));
    }
    length = length_of_path(text);
    name = text.substr(0, length);
    if (!contains(name, "/"))
      name = is_regular_file(name) ? cat("./", name) : find_library(name).value_or(cat("./", name));
  }
  if (text.ends_with('+') || contains(text.substr(length), "++")) {
    if (length < text.size())
      fail("'", text, "' has an empty modifier; write one such as +thp, or remove the +");
  }
  return of(name, split(text.substr(length), "+"));
}

Spec Spec::of(std::string_view backend, const Strings& modifiers) {
  Spec spec;
  spec.backend = backend;
  for (const std::string& modifier : modifiers) spec.add_modifier(modifier);
  return spec;
}

void Spec::add_modifier(std::string_view modifier) {
  const size_t equals = modifier.find('=');
  const std::string key = replace_all(lower_case(trimmed(modifier.substr(0, equals))), "-", "_");
  if (key == "trim") {
    trim_seconds = equals == std::string_view::npos ? kDefaultTrimSeconds
                                                    : parse_duration(modifier.substr(equals + 1), "+trim");
    if (*trim_seconds < 0.01) fail("+trim needs a period of at least 10ms");
  } else if (key == "direct") {
    if (equals != std::string_view::npos && lower_case(trimmed(modifier.substr(equals + 1))) != "all")
      fail("'+", modifier, "' is neither +direct nor +direct=all");
    direct = std::max(direct, equals == std::string_view::npos ? Direct::kWhereItPays : Direct::kEverywhere);
  } else if (equals != std::string_view::npos) {
    const std::string_view value = trimmed(modifier.substr(equals + 1));
    if (key.empty() || value.empty()) fail("'+", modifier, "' is incomplete; write +KEY=VALUE");
    assign(settings, key, value);
  } else if (key == "prefault" || (key == "nothp" && prefault)) {
    if (key == "nothp" || huge_pages == false) fail("+prefault needs huge pages; leave out +nothp");
    huge_pages = prefault = true;
  } else if (key == "thp" || key == "nothp") {
    if (huge_pages == (key != "thp")) fail("+thp and +nothp contradict each other; keep one");
    huge_pages = key == "thp";
  } else if (key == "keep" || key == "lean") {
    const Retention wanted = key == "keep" ? Retention::kKeep : Retention::kLean;
    if (retention != Retention::kDefault && retention != wanted)
      fail("+keep and +lean contradict each other; keep one");
    retention = wanted;
  } else if (key == "align16") {
    align16 = true;
  } else {
    fail("unknown modifier '+", modifier, "' (a setting is +KEY=VALUE); ",
         suggest(key, {"thp", "nothp", "keep", "lean", "trim", "prefault", "align16", "direct"}));
  }
}

Strings Spec::modifiers() const {
  Strings words;
  if (huge_pages) words.emplace_back(*huge_pages ? "thp" : "nothp");
  if (retention != Retention::kDefault) words.emplace_back(retention == Retention::kKeep ? "keep" : "lean");
  if (trim_seconds) {
    const std::string seconds = *trim_seconds < 1e5 ? cat(*trim_seconds) : format_fixed(*trim_seconds, 0);
    words.push_back(*trim_seconds == kDefaultTrimSeconds ? "trim" : cat("trim=", seconds));
  }
  for (const auto& [key, value] : settings) words.push_back(cat(key, "=", value));
  if (prefault) words.emplace_back("prefault");
  if (align16) words.emplace_back("align16");
  if (is_direct()) words.emplace_back(direct == Direct::kEverywhere ? "direct=all" : "direct");
  return words;
}

Strings Spec::steps() const {
  Strings words = modifiers();
  if (direct == Direct::kEverywhere) words.emplace_back("direct");
  return words;
}

std::string Spec::text() const {
  std::string text = backend;
  for (const std::string& modifier : modifiers()) text += cat("+", modifier);
  return text;
}

bool Spec::depends_on_timers() const {
  return trim_seconds || std::any_of(settings.begin(), settings.end(), [](const auto& setting) {
           return setting.first.ends_with("decay_ms") || setting.first.ends_with("purge_delay") ||
                  setting.first.ends_with("decommit_delay");
         });
}

size_t Spec::complexity() const {
  const size_t library = is_stock() ? 0 : backend == glibc_backend().name ? 1 : 2;
  return library + 2 * steps().size();
}

}  // namespace allocswap
